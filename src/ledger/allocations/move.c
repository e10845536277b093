/* Moving, confirming and aborting. Both ends of a move are held until it is settled. */
#include "ledger/allocations/move.h"

#include "ledger/allocations.h"
#include "ledger/allocations/charges.h"
#include "ledger/allocations/lifecycle.h"
#include "ledger/allocations/waiting.h"
#include "model/text.h"
#include "placement/pins.h"

static bool fail_as_pinned(const struct allocation *allocation, const char *lead, unsigned pins,
                           struct status *status)
{
    status_set(status, STATUS_NO_FIT, "%s cannot move: %s", allocation->id, lead);
    pins_say(status->detail, allocation, pins);
    return false;
}

bool move_is_possible(const struct allocation *allocation, struct status *status)
{
    return transition_allows(STEP_MOVE, allocation, status) &&
           (!(pins_of(allocation->request) & PIN_CARDS) ||
            fail_as_pinned(allocation, "it ", PIN_CARDS, status));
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

bool move_start(struct transaction *tx, struct allocation *before, struct allocation *after)
{
    char note[STATUS_DETAIL_SIZE] = "";
    describe_end(after, "from", &after->placements, note);
    return lifecycle_apply(
        tx, (struct transition){STEP_MOVE, before, after, &after->destination, note});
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
    const struct request onward = allocation_onward_request(allocation);
    struct request *request = request_clone(&onward);
    if (!request)
        return prepare_or_free(NULL, status);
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
    request->staying_instances = allocation->request->instances - request->instances;
    return prepare_or_free(request, status);
}

/* The hosts of an order take the place of the request's. */
static unsigned pins_under(const struct allocation *allocation, const struct move_order *order)
{
    return pins_of(allocation->request) & ~(PIN_UNMOVABLE | (order->hosts.count ? PIN_HOSTS : 0U));
}

static bool decide(struct transaction *tx, const struct request *onward, unsigned pins,
                   struct allocation *after, struct report *report)
{
    if (!(pins & PIN_CARDS)) {
        bool found = transaction_decide(tx, onward, &after->arena, &after->destination, report);
        if (found || tx->status->code != STATUS_NO_FIT)
            return found;
    }
    const unsigned firm = pins_firm(tx->fleet, onward, pins);
    if (firm)
        return fail_as_pinned(after, "it is pinned, since it ", firm, tx->status);
    pins = pins_in_the_way(tx->ledger->placer, onward, pins);
    return pins && fail_as_pinned(after, "another host has room, but it ", pins, tx->status);
}

/* The instances are lifted meanwhile, so that their quota and their group do not count them. */
static bool find_destination(struct transaction *tx, struct allocation *before,
                             struct allocation *after, const struct move_order *order,
                             struct report *report)
{
    struct request *request = onward_request(before, order, tx->status);
    if (!request)
        return false;
    const struct placements *sources = &before->placements;
    for (size_t i = 0; i < sources->count; i++)
        if (is_ordered(&sources->items[i], order))
            fleet_uncharge(tx->fleet, &sources->items[i]);
    bool found = decide(tx, request, pins_under(before, order), after, report);
    charges_restore(tx->fleet, before);
    request_free(request);
    for (size_t i = 0, moved = 0; found && i < sources->count; i++)
        if (is_ordered(&sources->items[i], order))
            after->destination.items[moved++].instance = sources->items[i].instance;
    return found;
}

static bool move(struct transaction *tx, const char *id, const struct move_order *order,
                 struct report *report)
{
    struct allocation *before = lifecycle_find(tx, id);
    if (!before || !text_check_name(order->from, "from", tx->status))
        return false;
    if (order->from && !placements_use_host(&before->placements, order->from))
        return status_fail(tx->status, STATUS_INVALID, "from: %s has no instance on %s", id,
                           order->from);
    if (is_under_way(before, order))
        return true;
    if (!transition_allows(STEP_MOVE, before, tx->status))
        return false;
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(tx->status);
    if (find_destination(tx, before, after, order, report))
        return move_start(tx, before, after);
    allocation_free(after);
    return false;
}

const struct allocation *ledger_move(struct ledger *ledger, const struct call *call, const char *id,
                                     const struct move_order *order, struct report *report,
                                     struct status *status)
{
    struct transaction tx;
    if (!transaction_begin_deciding(&tx, ledger, call, status))
        return NULL;
    return lifecycle_end(&tx, id, move(&tx, id, order, report));
}

/* Each destination changes places with its source, and the sources are then what is freed. */
static bool arrive(struct transaction *tx, struct allocation *before)
{
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(tx->status);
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
    return lifecycle_apply(tx, (struct transition){STEP_CONFIRM, before, after, &freed, note});
}

static bool confirm(struct transaction *tx, const char *id)
{
    struct allocation *before = lifecycle_find(tx, id);
    if (!before || before->state == ALLOCATION_ACTIVE)
        return before != NULL;
    if (before->state == ALLOCATION_MOVING)
        return arrive(tx, before);
    return transition_allows(STEP_CONFIRM, before, tx->status) &&
           lifecycle_apply(tx, (struct transition){STEP_CONFIRM, .before = before,
                                                   .after = allocation_clone(before)});
}

const struct allocation *ledger_confirm(struct ledger *ledger, const struct call *call,
                                        const char *id, struct status *status)
{
    struct transaction tx;
    if (!transaction_begin(&tx, ledger, call, status))
        return NULL;
    return lifecycle_end(&tx, id, confirm(&tx, id));
}

/* Cancels those that a move was to make room for. One that is cancelled may let the next start. */
static bool cancel_waiters(struct transaction *tx, const char *aborted, const struct names *ids)
{
    char note[STATUS_DETAIL_SIZE] = "";
    text_append(note, sizeof note, "the move of %s was aborted", aborted);
    bool done = true;
    for (size_t i = 0; done && i < ids->count; i++) {
        struct allocation *waiter = fleet_find_allocation(tx->fleet, ids->items[i]);
        bool will_have_room;
        if (waiter->state == ALLOCATION_WAITING)
            done = waiting_foresee(tx, waiter, &will_have_room) &&
                   (will_have_room ||
                    lifecycle_apply(tx, (struct transition){STEP_CANCEL, waiter, .note = note}));
    }
    return done;
}

static bool drop_destination(struct transaction *tx, struct allocation *before)
{
    struct allocation *after = allocation_clone(before);
    if (after)
        after->destination = (struct placements){0};
    return lifecycle_apply(
        tx, (struct transition){STEP_ABORT, before, after, .subject = &before->destination});
}

static bool abort_move(struct transaction *tx, const char *id)
{
    struct allocation *before = lifecycle_find(tx, id);
    struct arena arena = {0};
    struct names dependents = {0};
    bool done = before && transition_allows(STEP_ABORT, before, tx->status) &&
                waiting_collect_dependents(tx, before, &arena, &dependents) &&
                drop_destination(tx, before) && cancel_waiters(tx, id, &dependents);
    arena_clear(&arena);
    return done;
}

const struct allocation *ledger_abort(struct ledger *ledger, const struct call *call,
                                      const char *id, struct status *status)
{
    struct transaction tx;
    if (!transaction_begin(&tx, ledger, call, status))
        return NULL;
    return lifecycle_end(&tx, id, abort_move(&tx, id));
}
