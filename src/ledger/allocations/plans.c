/* A plan comes back from a client, so none of it is trusted. The placer is asked for each placement
 * again, with the plan's cards as the only choice, in the state that the earlier steps leave. */

#include "ledger/allocations.h"
#include "ledger/allocations/charges.h"
#include "ledger/allocations/lifecycle.h"
#include "ledger/allocations/move.h"
#include "ledger/allocations/waiting.h"
#include "ledger/hosts.h"
#include "ledger/queue.h"
#include "model/text.h"
#include "placement/plan.h"

/* Fills an empty list of the allocation's, and leaves it uncharged. */
static bool place_all(struct transaction *tx, struct allocation *allocation, struct request asked,
                      const struct placements *planned, struct placements *placements)
{
    placements->items = arena_array(&allocation->arena, planned->count, sizeof *placements->items);
    bool fits = transaction_got_memory(tx, &allocation->arena);
    for (size_t i = 0; fits && i < planned->count; i++) {
        fits = placer_check(tx->ledger->placer, &asked, &planned->items[i],
                            (struct entitlement){.is_move = placements == &allocation->destination},
                            &allocation->arena, &placements->items[i], tx->status);
        if (fits) {
            placements->items[i].request = allocation->request;
            fleet_charge(tx->fleet, &placements->items[placements->count++]);
        }
    }
    charges_lift(tx->fleet, placements);
    return fits;
}

static struct allocation *find_unchanged(const struct transaction *tx, const char *id,
                                         int64_t generation)
{
    struct allocation *allocation = lifecycle_find(tx, id);
    if (!allocation || allocation->generation == generation)
        return allocation;
    status_set(tx->status, STATUS_STATE_CHANGED, "%s has changed since", id);
    return NULL;
}

static bool check_route(const struct allocation *mover, const struct placements *to,
                        struct status *status)
{
    if (!mover->request->movable)
        return status_fail(status, STATUS_STATE_CHANGED, "%s is not movable", mover->id);
    if (to->count == 0)
        return status_fail(status, STATUS_INVALID, "plan.moves: %s has no destination", mover->id);
    for (size_t i = 0; i < to->count; i++) {
        const struct placement *source = placements_find(&mover->placements, to->items[i].instance);
        if (!source || placements_find(to, source->instance) != &to->items[i])
            return status_fail(status, STATUS_INVALID,
                               "plan.moves: %s has no instance %d left to move", mover->id,
                               to->items[i].instance);
        if (placements_use_host(to, source->host_name))
            return status_fail(status, STATUS_INVALID, "plan.moves: %s cannot move from and to %s",
                               mover->id, source->host_name);
    }
    return true;
}

static bool is_to_leave(const struct plan *plan, const struct placement *member)
{
    const char *id = member->allocation->id;
    for (size_t i = 0; i < plan->eviction_count; i++)
        if (text_equal(plan->evictions[i].id, id))
            return true;
    for (size_t i = 0; !member->is_destination && i < plan->move_count; i++)
        if (text_equal(plan->moves[i].id, id) &&
            placements_find(&plan->moves[i].to, member->instance))
            return true;
    return false;
}

/* A mover's group is judged without the members that the plan takes away, or the first of a group
 * that is kept together could never go. Those on a destination stay, since their cards are not free
 * yet. */
static bool place_mover(struct transaction *tx, const struct plan *plan, const struct move *move,
                        struct allocation *mover)
{
    struct arena arena = {0};
    struct placement **lifted = NULL;
    size_t count = 0;
    for (struct placement *member = fleet_first_member(tx->fleet, mover->request); member;
         member = fleet_next_member(member)) {
        if (!is_to_leave(plan, member) || placements_use_host(&move->to, member->host_name))
            continue;
        lifted = arena_grow(&arena, lifted, count, sizeof(struct placement *));
        if (!lifted) {
            arena_clear(&arena);
            return status_no_memory(tx->status);
        }
        lifted[count++] = member;
    }
    for (size_t i = 0; i < count; i++)
        fleet_uncharge(tx->fleet, lifted[i]);
    bool fits =
        place_all(tx, mover, allocation_onward_request(mover), &move->to, &mover->destination);
    for (size_t i = 0; i < count; i++)
        fleet_charge(tx->fleet, lifted[i]);
    arena_clear(&arena);
    return fits;
}

static bool start_move(struct transaction *tx, const struct plan *plan, const struct move *move)
{
    struct allocation *before = find_unchanged(tx, move->id, move->generation);
    if (!before || !move_is_possible(before, tx->status) ||
        !check_route(before, &move->to, tx->status))
        return false;
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(tx->status);
    for (size_t i = 0; i < move->to.count; i++)
        fleet_uncharge(tx->fleet, placements_find(&before->placements, move->to.items[i].instance));
    bool fits = place_mover(tx, plan, move, after);
    charges_restore(tx->fleet, before);
    if (fits)
        return move_start(tx, before, after);
    allocation_free(after);
    status_prefix(tx->status, "%s cannot move: ", move->id);
    return false;
}

static bool check_victim(const struct transaction *tx, const struct eviction *eviction,
                         const struct request *request, const struct eviction_terms *terms)
{
    const struct allocation *victim = find_unchanged(tx, eviction->id, eviction->generation);
    if (!victim || !transition_allows(STEP_EVICT, victim, tx->status))
        return false;
    if (victim->evicted_by)
        return status_fail(tx->status, STATUS_STATE_CHANGED, "%s is already to leave for %s",
                           victim->id, victim->evicted_by);
    if (plan_rank(terms, victim, request) == RANK_IMMUNE)
        return status_fail(tx->status, STATUS_STATE_CHANGED, "%s has no lower priority",
                           victim->id);
    return true;
}

static bool mark_victim(struct transaction *tx, const char *id, const char *waiter_id)
{
    struct allocation *before = fleet_find_allocation(tx->fleet, id);
    struct allocation marked = *before;
    marked.evicted_by = waiter_id;
    if (!victim_must_leave(tx->fleet, &marked))
        return status_fail(
            tx->status, STATUS_INVALID,
            "plan.evictions: %s is on none of the plan's hosts, and frees no resource for it", id);
    char note[STATUS_DETAIL_SIZE] = "";
    text_append(note, sizeof note, "to make room for %s", waiter_id);
    return before->evicted_by ||
           lifecycle_apply(tx, (struct transition){STEP_EVICT, before, allocation_clone(&marked),
                                                   .note = note});
}

static bool place_in_vacated_room(struct transaction *tx, const struct plan *plan,
                                  struct allocation *waiter)
{
    struct fleet *fleet = tx->fleet;
    for (size_t i = 0; i < plan->move_count; i++)
        charges_vacate(fleet, fleet_find_allocation(fleet, plan->moves[i].id), false);
    for (size_t i = 0; i < plan->eviction_count; i++)
        charges_vacate(fleet, fleet_find_allocation(fleet, plan->evictions[i].id), true);
    struct request asked = *waiter->request;
    asked.starts_later = plan->move_count || plan->eviction_count;
    bool fits = place_all(tx, waiter, asked, &plan->placements, &waiter->placements);
    for (size_t i = 0; i < plan->move_count; i++)
        charges_restore(fleet, fleet_find_allocation(fleet, plan->moves[i].id));
    for (size_t i = 0; i < plan->eviction_count; i++)
        charges_restore(fleet, fleet_find_allocation(fleet, plan->evictions[i].id));
    for (size_t i = 0; i < waiter->placements.count; i++)
        waiter->placements.items[i].instance = (int32_t)i;
    return fits;
}

static bool book(struct transaction *tx, const struct plan_order *order, struct request *request)
{
    const struct plan *plan = order->plan;
    const char *id = order->id;
    if (plan->placements.count != (size_t)request->instances)
        return status_fail(
            tx->status, STATUS_INVALID, "plan.placements: has %zu, and the request %d instance%s",
            plan->placements.count, request->instances, text_plural(request->instances));
    for (size_t i = 0; i < plan->eviction_count; i++)
        if (!check_victim(tx, &plan->evictions[i], request, order->terms))
            return false;
    struct allocation *waiter = allocation_new(id, request);
    if (waiter && !place_in_vacated_room(tx, plan, waiter)) {
        allocation_free(waiter);
        return false;
    }
    struct allocation *queued = fleet_find_allocation(tx->fleet, id);
    bool done = lifecycle_apply(tx, (struct transition){STEP_WAIT, queued, .after = waiter});
    for (size_t i = 0; done && i < plan->eviction_count; i++)
        done = mark_victim(tx, plan->evictions[i].id, id);
    learning_add(&tx->ledger->to_learn, id, request);
    return done;
}

/* What held when the plan was made and does not now is one fault to the caller: plan again. */
static bool blame_change(struct status *status)
{
    enum status_code code = status->code;
    if (code == STATUS_NOT_FOUND || code == STATUS_NO_FIT || code == STATUS_IN_USE ||
        code == STATUS_WRONG_STATE || code == STATUS_STATE_CHANGED)
        status_set(status, STATUS_STATE_CHANGED, "the plan no longer holds: %s", status->detail);
    return false;
}

static bool apply(struct transaction *tx, const struct plan_order *order, struct request *request)
{
    const struct plan *plan = order->plan;
    if (!request && (order->id || plan->eviction_count || plan->placements.count))
        return status_fail(tx->status, STATUS_INVALID, "request: is required, except for a drain");
    bool is_new = !order->terms || !fleet_find_allocation(tx->fleet, order->id);
    if (request && is_new && !lifecycle_check_id(tx, order->id, request, &is_new))
        return false;
    if (!is_new && fleet_find_allocation(tx->fleet, order->id)->state != ALLOCATION_QUEUED)
        return true;
    if (order->cordon && tx->call->project)
        return status_fail(tx->status, STATUS_FORBIDDEN, "cordon: a project's token cannot");
    if (order->cordon && !ledger_cordon(tx->ledger, tx->call, order->cordon, NULL,
                                        (struct cordon_order){.kind = CORDON_SET}, tx->status))
        return false;
    bool holds = true;
    placer_begin_request(tx->ledger->placer);
    ledger_suspend_earmark(tx->ledger, order->id);
    if (request && order->terms)
        ledger_overtake(tx->ledger, order->id, request->priority, TIME_NEVER);
    for (size_t i = 0; holds && i < plan->move_count; i++)
        holds = start_move(tx, plan, &plan->moves[i]);
    holds = holds && (!request || book(tx, order, request));
    ledger_restore_earmarks(tx->ledger);
    placer_end_request(tx->ledger->placer);
    return (holds && (!request || waiting_promote(tx, plan->placements.items[0].host_name))) ||
           blame_change(tx->status);
}

bool ledger_apply_plan(struct ledger *ledger, const struct call *call,
                       const struct plan_order *order, const struct allocation **allocation,
                       struct status *status)
{
    struct call unconditional = *call;
    unconditional.generation = 0; /* the plan has one for each allocation */
    struct transaction tx;
    if (!transaction_begin_deciding(&tx, ledger, &unconditional, status))
        return false;
    struct request *request = order->request ? ledger_confine(call, order->request, status) : NULL;
    bool done = transaction_end(&tx, (request || !order->request) && apply(&tx, order, request));
    request_free(request);
    if (done)
        *allocation = order->request ? fleet_find_allocation(tx.fleet, order->id) : NULL;
    return done;
}
