/* Allocating and releasing. */
#include "ledger/allocations.h"

#include <string.h>

#include "ledger/health.h"
#include "ledger/host_edit.h"
#include "ledger/lifecycle.h"
#include "ledger/trial.h"
#include "model/text.h"

struct request *ledger_confine(const struct call *call, struct request *request,
                               struct status *status)
{
    if (!call->project || text_equal(call->project, request->project))
        return request_retain(request);
    if (request->project) {
        status_set(status, STATUS_FORBIDDEN, "project: this token is for %s only", call->project);
        return NULL;
    }
    struct request *copy = request_clone(request);
    if (copy)
        copy->project = arena_text(&copy->arena, call->project);
    return trial_prepare(copy, status);
}

static bool place(struct operation *op, const char *id, struct request *request,
                  struct report *report)
{
    request = recent_share(&op->ledger->recent, request);
    struct allocation *allocation = allocation_new(id, request);
    if (!allocation)
        return status_no_memory(op->status);
    if (!trial_decide(op, request, &allocation->arena, &allocation->placements, report)) {
        allocation_free(allocation);
        return false;
    }
    enum step step = request->ttl_seconds ? STEP_RESERVE : STEP_PLACE;
    return lifecycle_apply(op, (struct transition){step, .after = allocation});
}

static void learn(struct ledger *ledger, const char *id, struct request *request)
{
    if (ledger_has_pending(ledger))
        lessons_add(&ledger->lessons, id, request);
    else
        placer_learn(ledger->placer, id, request);
}

const struct allocation *ledger_allocate(struct ledger *ledger, const struct call *call,
                                         const char *id, struct request *request, bool *created,
                                         struct report *report, struct status *status)
{
    struct operation op;
    if (!health_retry(ledger, call->now, status) || !operation_begin(&op, ledger, call, status))
        return NULL;
    request = ledger_confine(call, request, status);
    bool is_new = false;
    bool done = request && lifecycle_check_id(&op, id, request, &is_new) &&
                (!is_new || place(&op, id, request, report));
    const struct allocation *allocation = lifecycle_end(&op, id, done);
    if (is_new && (done || status->code == STATUS_NO_FIT))
        learn(ledger, id, request);
    request_free(request);
    *created = done && is_new;
    return allocation;
}

static bool cordon_cards(struct operation *op, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++) {
        const struct placement *placement = &placements->items[i];
        char reason[LIMIT_TEXT_BYTES] = "";
        text_append(reason, sizeof reason, "cordoned on the release of %s",
                    placement->allocation->id);
        struct host *copy = host_edit_begin(op, placement->host);
        bool marked = copy != NULL;
        for (size_t j = 0; marked && j < placement->grant_count; j++)
            marked =
                host_edit_cordon(op, copy, host_find_device(copy, placement->grants[j].device_id),
                                 op->call->reason ? op->call->reason : reason);
        if (!host_edit_end(op, copy, marked))
            return false;
    }
    return true;
}

/* The request goes on describing the allocation, so that it can be sent back as an amendment. */
static bool release_instance(struct operation *op, struct allocation *allocation,
                             const struct placements *freed)
{
    struct request *fewer = request_clone(allocation->request);
    if (fewer)
        fewer->instances = (int32_t)allocation->placements.count - 1;
    fewer = trial_prepare(fewer, op->status);
    if (!fewer)
        return false;
    struct allocation *after = lifecycle_clone(allocation, fewer);
    request_free(fewer);
    if (after) {
        size_t index = (size_t)(freed->items - allocation->placements.items);
        struct placement *gap = &after->placements.items[index];
        memmove(gap, gap + 1, (--after->placements.count - index) * sizeof *gap);
    }
    return lifecycle_apply(
        op, (struct transition){STEP_RELEASE_INSTANCE, allocation, after, .subject = freed});
}

static bool release(struct operation *op, const char *id, const struct release *options)
{
    struct allocation *allocation = lifecycle_find(op, id);
    if (!allocation)
        return false;
    struct placements freed = allocation->placements;
    if (options->instance.known)
        freed = (struct placements){placements_find(&freed, options->instance.value), 1};
    if (!freed.items)
        return status_fail(op->status, STATUS_NOT_FOUND, "%s has no instance %d", id,
                           options->instance.value);
    if (freed.count < allocation->placements.count)
        return lifecycle_allows(STEP_RELEASE_INSTANCE, allocation, op->status) &&
               (!options->cordon || cordon_cards(op, &freed)) &&
               release_instance(op, allocation, &freed);
    if (options->cordon &&
        !(cordon_cards(op, &freed) && cordon_cards(op, &allocation->destination)))
        return false;
    return lifecycle_apply(op, (struct transition){STEP_RELEASE, .before = allocation});
}

bool ledger_release(struct ledger *ledger, const struct call *call, const char *id,
                    const struct release *options, struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, release(&op, id, options ? options : &(struct release){0}));
}
