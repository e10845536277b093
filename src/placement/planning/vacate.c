/* The cheapest way to clear room for one instance on one host, by branch and bound.
 *
 * It begins with every tenant lifted that could leave, and then decides, for each in turn, whether
 * it stays, moves or is evicted. A tenant may stay only if the request still fits, so every branch
 * ends in room; what remains to be seen there is whether the movers all have somewhere to go. */
#include "model/text.h"
#include "placement/chain.h"
#include "placement/grants.h"
#include "placement/planning/planner.h"
#include "placement/search/search.h"

struct clearing {
    struct planner *planner;
    const struct request *request;
    const struct host *host;
    struct tenants_of_host tenants;
    bool *must_leave;
    int64_t least_leavers;
    struct vacancy *best;
};

int cost_compare(struct cost a, struct cost b)
{
    const int64_t x[] = {a.top_priority, a.victims, a.victim_card_milli, a.moves};
    const int64_t y[] = {b.top_priority, b.victims, b.victim_card_milli, b.moves};
    for (size_t i = 0; i < COUNT_OF(x); i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

static struct cost cost_with(struct cost cost, const struct tenant *tenant, enum fate fate)
{
    int64_t priority = tenant->allocation->request->priority;
    cost.moves += fate == FATE_MOVES;
    if (fate == FATE_EVICTED) {
        cost.top_priority = priority > cost.top_priority ? priority : cost.top_priority;
        cost.victims++;
        /* It loses its instances on other hosts too. */
        cost.victim_card_milli +=
            tenant->card_milli * (int64_t)tenant->allocation->placements.count / tenant->instances;
    }
    return cost;
}

static void note_undecided(struct clearing *clearing, struct cost cost)
{
    if (cost_compare(cost, clearing->best->undecided) < 0)
        clearing->best->undecided = cost;
}

/* With a placement to fill in, it also chooses the cards. Without, it overlooks what is kept for
 * free GPUs, which is the one rule that a tenant's leaving can make harder to meet. */
static bool fits(struct clearing *clearing, struct placement *placement)
{
    struct planner *planner = clearing->planner;
    const struct host *host = clearing->host;
    const struct request one = request_for_one(clearing->request);
    struct query query;
    struct assignment best;
    struct status status;
    bool opened = planner_open_query(planner, &query, &one);
    query.overlooks_reserve = !placement;
    bool yes = opened && chain_passes(&query, host, SCOPE_REQUEST) &&
               chain_passes(&query, host, SCOPE_HOST) && chain_passes(&query, host, SCOPE_CLASS) &&
               (placement ? search_best(&query, host, &best) &&
                                grants_make(clearing->request, host, best.picks, &planner->arena,
                                            placement, &status)
                          : search_exists(&query, host, RULES_ALL));
    enum finding finding = planner_close_query(planner, &query, yes);
    if (finding == UNDECIDED)
        note_undecided(clearing, COST_NOTHING);
    return finding == FOUND;
}

static void try_fates(struct clearing *clearing, struct cost cost)
{
    struct planner *planner = clearing->planner;
    struct tenants_of_host tenants = clearing->tenants;
    struct placement placement;
    if (!fits(clearing, &placement))
        return;
    fleet_charge(planner->placer->fleet, &placement);
    enum finding finding = relocate(planner, tenants.items, tenants.count);
    fleet_uncharge(planner->placer->fleet, &placement);
    if (finding == UNDECIDED)
        note_undecided(clearing, cost);
    if (finding != FOUND)
        return;
    tenants.items =
        arena_copy(&planner->arena, tenants.items, tenants.count, sizeof *tenants.items);
    if (!tenants.items)
        return;
    for (size_t i = 0; i < tenants.count; i++)
        tenants.items[i].is_lifted = false;
    *clearing->best =
        (struct vacancy){cost, clearing->best->undecided, clearing->host, tenants, placement};
}

/* The least that the first `undecided` tenants can bring the cost to. */
static struct cost least_cost(const struct clearing *clearing, size_t undecided, struct cost cost)
{
    for (size_t i = 0; i < undecided; i++) {
        const struct tenant *tenant = &clearing->tenants.items[i];
        if (clearing->must_leave[i])
            cost = cost_with(cost, tenant, tenant->can_move ? FATE_MOVES : FATE_EVICTED);
    }
    if (cost.moves + cost.victims < clearing->least_leavers)
        cost.moves = clearing->least_leavers - cost.victims;
    return cost;
}

/* The smallest tenants are decided first, so the first way found moves few and large ones. */
static void decide(struct clearing *clearing, size_t undecided, struct cost cost)
{
    struct cost least = least_cost(clearing, undecided, cost);
    if (cost_compare(least, clearing->best->cost) >= 0)
        return;
    if (!planner_spend(clearing->planner, 1 + (int64_t)undecided / 4)) {
        note_undecided(clearing, least);
        return;
    }
    if (undecided == 0) {
        try_fates(clearing, cost);
        return;
    }
    struct tenant *tenant = &clearing->tenants.items[--undecided];
    if (!tenant->is_lifted) {
        decide(clearing, undecided, cost);
        return;
    }
    if (!clearing->must_leave[undecided]) {
        tenant_restore(clearing->planner, tenant);
        if (fits(clearing, NULL))
            decide(clearing, undecided, cost);
        tenant_lift(clearing->planner, tenant);
    }
    for (enum fate fate = FATE_MOVES; fate <= FATE_EVICTED; fate++) {
        tenant->fate = fate;
        if (fate == FATE_MOVES ? tenant->can_move : tenant->can_be_evicted)
            decide(clearing, undecided, cost_with(cost, tenant, fate));
    }
    tenant->fate = FATE_STAYS;
}

/* Puts back the tenants that have nowhere to go even alone, and cannot be evicted. */
static bool keep_the_stranded(struct clearing *clearing)
{
    for (size_t i = 0; i < clearing->tenants.count; i++) {
        struct tenant *tenant = &clearing->tenants.items[i];
        if (!tenant->can_move)
            continue;
        tenant->fate = FATE_MOVES;
        tenant->can_move = relocate(clearing->planner, tenant, 1) != IMPOSSIBLE;
        tenant->fate = FATE_STAYS;
        if (tenant->can_move || tenant->can_be_evicted)
            continue;
        tenant_restore(clearing->planner, tenant);
        if (!fits(clearing, NULL))
            return false;
    }
    return true;
}

static void find_who_must_leave(struct clearing *clearing)
{
    for (size_t i = 0; i < clearing->tenants.count; i++) {
        struct tenant *tenant = &clearing->tenants.items[i];
        if (!tenant->is_lifted)
            continue;
        tenant_restore(clearing->planner, tenant);
        clearing->must_leave[i] = !fits(clearing, NULL);
        tenant_lift(clearing->planner, tenant);
    }
}

void vacate_host(struct planner *planner, const struct request *request, const struct host *host,
                 bool may_evict, int64_t leavers, struct vacancy *best)
{
    struct arena arena = {0};
    struct clearing clearing = {planner, request, host, tenants_list(planner, host, &arena),
                                NULL,    leavers, best};
    struct tenants_of_host tenants = clearing.tenants;
    clearing.must_leave = arena_array(&arena, tenants.count, sizeof *clearing.must_leave);
    planner->out_of_memory |= arena.failed;
    for (size_t i = 0; i < tenants.count; i++) {
        struct tenant *tenant = &tenants.items[i];
        tenant->can_be_evicted = may_evict && can_be_evicted(tenant->allocation, request);
        if (tenant->can_move || tenant->can_be_evicted)
            tenant_lift(planner, tenant);
    }
    const struct names closed_before = planner_close_host(planner, host);
    if (clearing.must_leave && fits(&clearing, NULL) && keep_the_stranded(&clearing)) {
        find_who_must_leave(&clearing);
        decide(&clearing, tenants.count, COST_NOTHING);
    }
    planner->closed = closed_before;
    for (size_t i = 0; i < tenants.count; i++)
        tenant_restore(planner, &tenants.items[i]);
    arena_clear(&arena);
}
