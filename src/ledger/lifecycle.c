#include "ledger/lifecycle.h"

#include <assert.h>
#include <inttypes.h>

#include "ledger/allocations.h"
#include "ledger/history_book.h"
#include "ledger/host_edit.h"
#include "ledger/waiting.h"
#include "model/text.h"

enum stage {
    RESERVED = ALLOCATION_RESERVED,
    ACTIVE = ALLOCATION_ACTIVE,
    MOVING = ALLOCATION_MOVING,
    WAITING = ALLOCATION_WAITING,
    ABSENT = ALLOCATION_STATE_COUNT,
    NO
};

static const struct {
    enum stage from[ABSENT + 1];
    bool frees; /* it can give room back */
    const char *action;
    const char *participle;
} steps[STEP_COUNT] = {
    // clang-format off
    /*                       from: reserved  active  moving  waiting   absent */
    [STEP_PLACE]               = {{NO,       NO,     NO,     NO,       ACTIVE},   false, "place",   "placed"},
    [STEP_RESERVE]             = {{NO,       NO,     NO,     NO,       RESERVED}, false, "place",   "placed"},
    [STEP_WAIT]                = {{NO,       NO,     NO,     NO,       WAITING},  false, "wait",    "placed"},
    [STEP_ADOPT]               = {{ACTIVE,   ACTIVE, NO,     NO,       ACTIVE},   true,  "adopt",   "adopted"},
    [STEP_CONFIRM]             = {{ACTIVE,   NO,     ACTIVE, NO,       NO},       true,  "confirm", "confirmed"},
    [STEP_LAPSE]               = {{ABSENT,   NO,     NO,     NO,       NO},       true,  "lapse",   "lapsed"},
    [STEP_AMEND]               = {{RESERVED, ACTIVE, NO,     NO,       NO},       true,  "amend",   "amended"},
    [STEP_RETERM]              = {{RESERVED, ACTIVE, MOVING, WAITING,  NO},       false, "amend",   "amended"},
    [STEP_MOVE]                = {{NO,       MOVING, NO,     NO,       NO},       false, "move",    "moved"},
    [STEP_ABORT]               = {{NO,       NO,     ACTIVE, NO,       NO},       true,  "abort",   "aborted"},
    [STEP_PROMOTE]             = {{NO,       NO,     NO,     ACTIVE,   NO},       false, "promote", "promoted"},
    [STEP_PROMOTE_TO_RESERVED] = {{NO,       NO,     NO,     RESERVED, NO},       false, "promote", "promoted"},
    [STEP_CANCEL]              = {{NO,       NO,     NO,     ABSENT,   NO},       true,  "cancel",  "cancelled"},
    [STEP_EVICT]               = {{RESERVED, ACTIVE, NO,     NO,       NO},       false, "evict",   "evicted"},
    [STEP_SPARE]               = {{RESERVED, ACTIVE, MOVING, NO,       NO},       false, "spare",   "spared"},
    [STEP_REPLACE]             = {{RESERVED, ACTIVE, MOVING, WAITING,  NO},       false, "replace", "repaired"},
    [STEP_RELEASE_INSTANCE]    = {{RESERVED, ACTIVE, NO,     NO,       NO},       true,  "release", "released in part"},
    [STEP_RELEASE]             = {{ABSENT,   ABSENT, ABSENT, ABSENT,   NO},       true,  "release", "released"},
    // clang-format on
};

static enum stage next_stage(enum step step, const struct allocation *before)
{
    return steps[step].from[before ? (enum stage)before->state : ABSENT];
}

const char *lifecycle_action(enum step step)
{
    return steps[step].action;
}

bool lifecycle_allows(enum step step, const struct allocation *allocation, struct status *status)
{
    if (next_stage(step, allocation) != NO)
        return true;
    return status_fail(status, STATUS_WRONG_STATE, "%s is %s, so it cannot be %s", allocation->id,
                       allocation_state_names[allocation->state], steps[step].participle);
}

void lifecycle_stamp(struct operation *op, enum step step, const struct allocation *before,
                     struct allocation *after)
{
    enum stage stage = next_stage(step, before);
    assert(stage < ABSENT && (stage == MOVING) == (after->destination.count > 0));
    int64_t now_ms = op->call->now.wall_ms;
    after->state = (enum allocation_state)stage;
    after->generation = ++op->ledger->serial;
    after->created_ms = before ? before->created_ms : now_ms;
    /* When the wall clock is set back, no time is booked twice. */
    after->held_since_ms =
        before && before->held_since_ms > now_ms ? before->held_since_ms : now_ms;
    bool keeps_deadline = before && before->state == ALLOCATION_RESERVED &&
                          before->request->ttl_seconds == after->request->ttl_seconds;
    if (keeps_deadline)
        after->deadline_ms = before->deadline_ms;
    else
        deadlines_renew(&op->ledger->deadlines, after);
}

static bool log_transition(struct operation *op, const struct transition *transition)
{
    const struct allocation *allocation =
        transition->after ? transition->after : transition->before;
    const struct placements *subject =
        transition->subject ? transition->subject : &allocation->placements;
    for (size_t i = 0; i < subject->count; i++) {
        const struct placement *placement = &subject->items[i];
        char detail[STATUS_DETAIL_SIZE] = "";
        if (placement->instance > 0 || allocation->placements.count > 1)
            text_append(detail, sizeof detail, "instance %d", placement->instance);
        for (size_t j = 0; j < placement->grant_count; j++)
            text_append(detail, sizeof detail, "%s%s",
                        j         ? ", "
                        : *detail ? ": "
                                  : "",
                        placement->grants[j].device_id);
        if (transition->note)
            text_append(detail, sizeof detail, "%s%s", *detail ? "; " : "", transition->note);
        struct log_event event = {.action = steps[transition->step].action,
                                  .allocation = allocation->id,
                                  .host = placement->host_name,
                                  .project = allocation->request->project,
                                  .detail = *detail ? detail : NULL};
        if (!operation_log(op, event))
            return false;
    }
    return true;
}

static bool prune_hosts(struct operation *op, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++)
        if (!host_edit_prune(op, placements->items[i].host_name))
            return false;
    return true;
}

static bool follow_up(struct operation *op, enum step step, const struct allocation *before)
{
    if (before->state == ALLOCATION_WAITING && next_stage(step, before) != WAITING &&
        !waiting_spare_victims(op, before))
        return false;
    return !steps[step].frees ||
           (prune_hosts(op, &before->placements) && prune_hosts(op, &before->destination) &&
            waiting_promote_after(op, before));
}

bool lifecycle_apply(struct operation *op, struct transition transition)
{
    struct allocation *before = transition.before, *after = transition.after;
    enum stage stage = next_stage(transition.step, before);
    assert(stage != NO && (stage != ABSENT || !after));
    bool is_whole = stage == ABSENT || (after && !after->arena.failed);
    if (!(is_whole || status_no_memory(op->status)) ||
        (before && !history_book_usage(op, before))) {
        allocation_free(after);
        return false;
    }
    if (after) {
        lifecycle_stamp(op, transition.step, before, after);
        if (after->evicted_by && !waiting_wants_out(op->fleet, after))
            after->evicted_by = NULL;
    }
    return journal_swap(op->ledger, CHANGE_ALLOCATION, before, after, op->status) &&
           log_transition(op, &transition) && (!before || follow_up(op, transition.step, before));
}

static bool is_within_reach(const struct call *call, const struct allocation *allocation,
                            struct status *status)
{
    if (call->project && !text_equal(call->project, allocation->request->project))
        return status_fail(status, STATUS_FORBIDDEN, "%s is not an allocation of project %s",
                           allocation->id, call->project);
    if (call->generation && call->generation != allocation->generation)
        return status_fail(status, STATUS_STALE_GENERATION,
                           "%s has generation %" PRId64 ", not %" PRId64, allocation->id,
                           allocation->generation, call->generation);
    return true;
}

const struct allocation *ledger_find(const struct ledger *ledger, const struct call *call,
                                     const char *id, struct status *status)
{
    const struct allocation *allocation = fleet_find_allocation(ledger->fleet, id);
    if (!allocation)
        status_set(status, STATUS_NOT_FOUND, "there is no allocation %s", id);
    return allocation && is_within_reach(call, allocation, status) ? allocation : NULL;
}

struct allocation *lifecycle_find(const struct operation *op, const char *id)
{
    return (struct allocation *)ledger_find(op->ledger, op->call, id, op->status);
}

/* Naming the server's default policy is the same as naming none. */
static bool is_repeat(const struct ledger *ledger, const struct request *old,
                      const struct request *request)
{
    enum policy usual = ledger->options.policies.default_policy;
    struct request respelt = *request;
    if (old->policy == POLICY_DEFAULT && request->policy == usual)
        respelt.policy = POLICY_DEFAULT;
    else if (old->policy == usual && request->policy == POLICY_DEFAULT)
        respelt.policy = usual;
    return request_equal(old, &respelt);
}

bool lifecycle_check_id(const struct operation *op, const char *id, const struct request *request,
                        bool *is_new)
{
    if (!text_require_name(id, "id", op->status))
        return false;
    const struct allocation *existing = fleet_find_allocation(op->fleet, id);
    *is_new = !existing;
    if (!existing)
        return !op->call->generation ||
               status_fail(op->status, STATUS_STALE_GENERATION, "there is no allocation %s", id);
    if (!is_within_reach(op->call, existing, op->status))
        return false;
    return is_repeat(op->ledger, existing->request, request) ||
           status_fail(op->status, STATUS_ID_CONFLICT,
                       "%s is allocated for another request; amend or release it", id);
}

struct allocation *lifecycle_clone(const struct allocation *allocation, struct request *request)
{
    struct allocation *copy = allocation_clone(allocation);
    if (copy) {
        request_free(copy->request);
        copy->request = request_retain(request);
    }
    return copy;
}

const struct allocation *lifecycle_end(struct operation *op, const char *id, bool keep)
{
    return operation_end(op, keep) ? fleet_find_allocation(op->fleet, id) : NULL;
}
