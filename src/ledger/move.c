/* Moving, confirming and aborting. Both ends of a move are held until it is settled. */
#include "ledger/move.h"

#include "ledger/allocations.h"
#include "ledger/health.h"
#include "ledger/lifecycle.h"
#include "ledger/trial.h"
#include "ledger/waiting.h"
#include "model/text.h"

bool move_is_possible(const struct allocation *allocation, struct status *status)
{
    if (!lifecycle_allows(STEP_MOVE, allocation, status))
        return false;
    for (size_t i = 0; i < allocation->request->entry_count; i++)
        if (allocation->request->entries[i].ids.count)
            return status_fail(status, STATUS_NO_FIT,
                               "%s asks for cards by id, so it cannot move; amend it first",
                               allocation->id);
    return true;
}

/* Names the hosts at one end of a move. */
static void describe_end(const struct allocation *moving, const char *word,
                         const struct placements *end, char *note)
{
    const char *last = NULL;
    for (size_t i = 0; i < moving->destination.count; i++) {
        const char *name = placements_find(end, moving->destination.items[i].instance)->host_name;
        if (!text_equal(name, last))
            text_append(note, STATUS_DETAIL_SIZE, "%s %s", last ? "," : word, name);
        last = name;
    }
}

bool move_start(struct operation *op, struct allocation *before, struct allocation *after)
{
    char note[STATUS_DETAIL_SIZE] = "";
    describe_end(after, "from", &after->placements, note);
    return lifecycle_apply(
        op, (struct transition){STEP_MOVE, before, after, &after->destination, note});
}

static bool is_ordered(const struct placement *source, const struct move_order *order)
{
    return !order->from || text_equal(source->host_name, order->from);
}

/* Whether the move under way is one that the order could have started, as it is on a retry. */
static bool is_under_way(const struct allocation *allocation, const struct move_order *order)
{
    for (size_t i = 0; i < allocation->placements.count; i++) {
        const struct placement *source = &allocation->placements.items[i];
        const struct placement *to = placements_find(&allocation->destination, source->instance);
        if (is_ordered(source, order) != (to != NULL))
            return false;
        if (to && order->hosts.count && !names_contain_unsettled(&order->hosts, to->host_name))
            return false;
    }
    return allocation->state == ALLOCATION_MOVING;
}

/* The allocation's request, for the instances that move and for hosts other than theirs. */
static struct request *onward_request(const struct allocation *allocation,
                                      const struct move_order *order, struct status *status)
{
    struct request *request = request_clone(allocation->request);
    if (!request)
        return trial_prepare(NULL, status);
    if (order->hosts.count)
        request->hosts = names_copy(&request->arena, &order->hosts);
    request->instances = 0;
    for (size_t i = 0; i < allocation->placements.count; i++) {
        const struct placement *source = &allocation->placements.items[i];
        if (is_ordered(source, order)) {
            request->instances++;
            names_add(&request->exclude_hosts, &request->arena, source->host_name);
            names_add(&request->source_hosts, &request->arena, source->host_name);
        }
    }
    return trial_prepare(request, status);
}

/* The instances are lifted meanwhile, so that their quota and their group do not count them. */
static bool find_destination(struct operation *op, struct allocation *before,
                             struct allocation *after, const struct move_order *order,
                             struct report *report)
{
    struct request *request = onward_request(before, order, op->status);
    if (!request)
        return false;
    const struct placements *sources = &before->placements;
    for (size_t i = 0; i < sources->count; i++)
        if (is_ordered(&sources->items[i], order))
            fleet_uncharge(op->fleet, &sources->items[i]);
    bool found = trial_decide(op, request, &after->arena, &after->destination, report);
    trial_restore(op->fleet, before);
    request_free(request);
    for (size_t i = 0, moved = 0; found && i < sources->count; i++)
        if (is_ordered(&sources->items[i], order))
            after->destination.items[moved++].instance = sources->items[i].instance;
    return found;
}

static bool move(struct operation *op, const char *id, const struct move_order *order,
                 struct report *report)
{
    struct allocation *before = lifecycle_find(op, id);
    if (!before || !text_check_name(order->from, "from", op->status))
        return false;
    if (order->from && !placements_use_host(&before->placements, order->from))
        return status_fail(op->status, STATUS_INVALID, "from: %s has no instance on %s", id,
                           order->from);
    if (is_under_way(before, order))
        return true;
    if (!move_is_possible(before, op->status))
        return false;
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(op->status);
    if (find_destination(op, before, after, order, report))
        return move_start(op, before, after);
    allocation_free(after);
    return false;
}

const struct allocation *ledger_move(struct ledger *ledger, const struct call *call, const char *id,
                                     const struct move_order *order, struct report *report,
                                     struct status *status)
{
    struct operation op;
    if (!health_retry(ledger, call->now, status) || !operation_begin(&op, ledger, call, status))
        return NULL;
    return lifecycle_end(&op, id, move(&op, id, order, report));
}

/* Each destination changes places with its source, and the sources are then what is freed. */
static bool arrive(struct operation *op, struct allocation *before)
{
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(op->status);
    struct placements freed = after->destination;
    after->destination = (struct placements){0};
    for (size_t i = 0; i < freed.count; i++) {
        struct placement *home = placements_find(&after->placements, freed.items[i].instance);
        struct placement source = *home;
        *home = freed.items[i];
        freed.items[i] = source;
    }
    char note[STATUS_DETAIL_SIZE] = "";
    describe_end(before, "left for", &before->destination, note);
    return lifecycle_apply(op, (struct transition){STEP_CONFIRM, before, after, &freed, note});
}

static bool confirm(struct operation *op, const char *id)
{
    struct allocation *before = lifecycle_find(op, id);
    if (!before || before->state == ALLOCATION_ACTIVE)
        return before != NULL;
    if (before->state == ALLOCATION_MOVING)
        return arrive(op, before);
    return lifecycle_allows(STEP_CONFIRM, before, op->status) &&
           lifecycle_apply(op, (struct transition){STEP_CONFIRM, .before = before,
                                                   .after = allocation_clone(before)});
}

const struct allocation *ledger_confirm(struct ledger *ledger, const struct call *call,
                                        const char *id, struct status *status)
{
    struct operation op;
    if (!operation_begin(&op, ledger, call, status))
        return NULL;
    return lifecycle_end(&op, id, confirm(&op, id));
}

static bool abort_move(struct operation *op, const char *id)
{
    struct allocation *before = lifecycle_find(op, id);
    if (!before || !lifecycle_allows(STEP_ABORT, before, op->status))
        return false;
    struct allocation *after = allocation_clone(before);
    if (after)
        after->destination = (struct placements){0};
    return lifecycle_apply(op, (struct transition){STEP_ABORT, before, after,
                                                   .subject = &before->destination}) &&
           waiting_cancel_after(op, before);
}

const struct allocation *ledger_abort(struct ledger *ledger, const struct call *call,
                                      const char *id, struct status *status)
{
    struct operation op;
    if (!operation_begin(&op, ledger, call, status))
        return NULL;
    return lifecycle_end(&op, id, abort_move(&op, id));
}
