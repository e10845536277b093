/* The cheapest way to clear room for one instance on any host, by branch and bound.
 *
 * On a host it begins with every tenant lifted that could leave, and then decides, for each in
 * turn, whether it stays, moves or is evicted. A tenant may stay only if the request still fits, so
 * every branch ends in room; what remains to be seen there is whether the movers all have somewhere
 * to go. Where a counted resource is short, its holders on other hosts are among the tenants. */
#include "model/limits.h"
#include "placement/planning/planner.h"
#include "placement/rule.h"
#include "placement/search/offer.h"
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
    const int64_t x[] = {a.top_priority, a.rightful, a.victims, a.victim_card_milli, a.moves};
    const int64_t y[] = {b.top_priority, b.rightful, b.victims, b.victim_card_milli, b.moves};
    for (size_t i = 0; i < COUNT_OF(x); i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

static struct cost cost_with(const struct clearing *clearing, struct cost cost,
                             const struct tenant *tenant, enum fate fate)
{
    cost.moves += fate == FATE_MOVES;
    if (fate == FATE_EVICTED) {
        int64_t priority =
            plan_rank(clearing->planner->terms, tenant->allocation, clearing->request);
        cost.top_priority = priority > cost.top_priority ? priority : cost.top_priority;
        cost.rightful += priority > PRIORITY_OVERDUE;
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
    struct query query;
    struct assignment best;
    struct status status;
    bool opened = planner_open_query(planner, &query, clearing->request,
                                     (struct terms){.overlooks_reserve = !placement});
    bool yes = opened && query_passes_request(&query) && query_passes_host(&query, host) &&
               (placement ? search_best(&query, host, &best) &&
                                picks_to_placement(clearing->request, host, best.picks,
                                                   &planner->arena, placement, &status)
                          : search_exists(&query, host, NULL));
    enum finding finding = planner_close_query(planner, &query, yes);
    if (finding == UNDECIDED)
        note_undecided(clearing, COST_NOTHING);
    return finding == FOUND;
}

/* The room that a tenant leaves on another host is not free yet. Returns whether there is any. */
static bool close_other_hosts(struct clearing *clearing)
{
    bool any = false;
    for (size_t i = 0; i < clearing->tenants.count; i++) {
        const struct tenant *tenant = &clearing->tenants.items[i];
        if (tenant->fate != FATE_STAYS &&
            (tenant->is_whole || !text_equal(tenant->host_name, clearing->host->name))) {
            tenant_close_hosts(clearing->planner, tenant);
            any = true;
        }
    }
    return any;
}

/* Whether the request's choice of cards changes what its quota leaves to the movers. */
static bool cards_matter_to_quota(const struct clearing *clearing)
{
    const struct quota *quota =
        fleet_find_quota(clearing->planner->placer->fleet, clearing->request->project);
    return quota && (quota->model_count || quota->share_memory_mib.limited);
}

static void try_fates(struct clearing *clearing, struct cost cost)
{
    struct planner *planner = clearing->planner;
    struct tenants_of_host tenants = clearing->tenants;
    struct placement placement;
    if (!fits(clearing, &placement))
        return;
    const struct names closed_before = planner->closed;
    bool closes_more = close_other_hosts(clearing);
    placement.comes_later = true;
    fleet_charge(planner->placer->fleet, &placement);
    enum finding finding = relocate(planner, tenants.items, tenants.count);
    fleet_uncharge(planner->placer->fleet, &placement);
    /* Only the best cards were tried, so it proves nothing if they alone are in the movers' way. */
    if (finding == IMPOSSIBLE && cards_matter_to_quota(clearing) &&
        relocate(planner, tenants.items, tenants.count) != IMPOSSIBLE)
        finding = UNDECIDED;
    planner->closed = closed_before;
    if (finding == UNDECIDED || (finding == IMPOSSIBLE && closes_more))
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
            cost = cost_with(clearing, cost, tenant, tenant->can_move ? FATE_MOVES : FATE_EVICTED);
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
            decide(clearing, undecided, cost_with(clearing, cost, tenant, fate));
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

/* Improves on `best` if the host can. `leavers` is the least number of tenants that must go. */
static void vacate_host(struct planner *planner, const struct request *request,
                        const struct host *host, const struct sharers *sharers, int64_t leavers,
                        struct vacancy *best)
{
    struct arena arena = {0};
    struct clearing clearing = {planner, request, host, tenants_list(planner, host, &arena),
                                NULL,    leavers, best};
    if (!sharers_add(planner, sharers, host, &clearing.tenants, &arena))
        note_undecided(&clearing, COST_NOTHING);
    struct tenants_of_host tenants = clearing.tenants;
    clearing.must_leave = arena_array(&arena, tenants.count, sizeof *clearing.must_leave);
    planner->out_of_memory |= arena.failed;
    for (size_t i = 0; i < tenants.count; i++) {
        struct tenant *tenant = &tenants.items[i];
        tenant->can_move &= !planner->terms;
        tenant->can_be_evicted =
            sharers->may_evict && can_be_evicted(planner->terms, tenant->allocation, request);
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

/* A host on which to try. The most promising go first. */
struct prospect {
    const struct host *host;
    int64_t leavers; /* at least */
    int64_t preference;
    int64_t low_priority; /* of its tenants */
    bool has_movers;
    size_t serial;
};

struct prospects {
    struct prospect *items;
    size_t count;
};

/* How many tenants it takes to free what is lacking, if none frees more than `each`. */
static int64_t tenants_for(int64_t asked, int64_t free, int64_t each)
{
    return asked > 0 && asked > free && each > 0 ? (asked - free + each - 1) / each : 0;
}

static int64_t cards_with_room(const struct entry *entry, const struct host *host)
{
    int64_t count = 0;
    for (size_t i = 0; i < host->device_count; i++)
        count += offer_exists(entry, &host->devices[i], false);
    return count;
}

static struct prospect assess(const struct query *query, const struct eviction_terms *terms,
                              const struct host *host)
{
    const struct request *request = query->request;
    int64_t preference = query_preference(query, host) + query_site_preference(query, host);
    struct prospect prospect = {host, 1, preference, INT64_MAX, false, 0};
    int64_t cpu_milli = 0, memory_mib = 0, grants = 0;
    const struct placement *placement;
    LIST_FOREACH(placement, &host->tenants, on_host) {
        if (!placement->allocation)
            continue;
        const struct request *theirs = placement->request;
        int64_t instances = (int64_t)placement->allocation->placements.count;
        cpu_milli = amount_max(cpu_milli, theirs->cpu_milli * instances);
        memory_mib = amount_max(memory_mib, theirs->memory_mib * instances);
        grants = amount_max(grants, (int64_t)placement->grant_count * instances);
        prospect.has_movers |= theirs->movable;
        prospect.low_priority =
            amount_min(prospect.low_priority, plan_rank(terms, placement->allocation, request));
    }
    prospect.leavers =
        amount_max(amount_max(1, tenants_for(request->cpu_milli, host->cpu_milli_free, cpu_milli)),
                   tenants_for(request->memory_mib, host->memory_mib_free, memory_mib));
    for (size_t i = 0; i < request->entry_count; i++) {
        const struct entry *entry = &request->entries[i];
        prospect.leavers = amount_max(
            prospect.leavers, tenants_for(entry->count, cards_with_room(entry, host), grants));
    }
    return prospect;
}

static int compare_for_moves(const void *left, const void *right)
{
    const struct prospect *a = left;
    const struct prospect *b = right;
    if (a->leavers != b->leavers)
        return a->leavers < b->leavers ? -1 : 1;
    if (a->preference != b->preference)
        return a->preference > b->preference ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static int compare_for_evictions(const void *left, const void *right)
{
    const struct prospect *a = left;
    const struct prospect *b = right;
    if (a->low_priority != b->low_priority)
        return a->low_priority < b->low_priority ? -1 : 1;
    return compare_for_moves(left, right);
}

static bool is_ruled_out_for_good(const struct query *query, const struct host *host)
{
    for (enum rule_group group = RULES_OF_CLASS; group <= RULES_OF_CARD; group++) {
        for (size_t i = 0; i < query->rules[group].count; i++) {
            const struct rule *rule = query->chain->rules[query->rules[group].positions[i]];
            const struct question asked = question_for(rule, query, host);
            int64_t (*shortfall)(const struct question *) =
                rule->host ? rule->host : rule->shortfall;
            if (rule->is_lasting && shortfall && shortfall(&asked))
                return true;
        }
    }
    return false;
}

static struct prospects list_prospects(struct planner *planner, const struct request *request,
                                       const struct sharers *movers, const struct sharers *victims,
                                       struct arena *arena)
{
    const struct fleet *fleet = planner->placer->fleet;
    struct prospects prospects = {arena_array(arena, fleet->host_count, sizeof(struct prospect)),
                                  0};
    planner->out_of_memory |= arena->failed;
    struct query query;
    if (planner_open_query(planner, &query, request, (struct terms){0}) && prospects.items) {
        for (const struct host *host = fleet_host_after(fleet, NULL); host;
             host = fleet_next_host(host)) {
            int64_t low_priority = INT64_MAX;
            bool has_sharers = sharers_may_help(victims, host, &low_priority);
            if ((LIST_EMPTY(&host->tenants) && !has_sharers) || is_ruled_out_for_good(&query, host))
                continue;
            struct prospect *prospect = &prospects.items[prospects.count];
            *prospect = assess(&query, planner->terms, host);
            prospect->has_movers |=
                sharers_may_help(movers, host, &low_priority) || planner->overlooks_pins;
            prospect->low_priority = amount_min(prospect->low_priority, low_priority);
            prospect->serial = prospects.count++;
        }
    }
    planner_close_query(planner, &query, true);
    planner_spend(planner, 8 * (int64_t)prospects.count);
    return prospects;
}

static void try_hosts(struct planner *planner, const struct request *request,
                      struct prospects prospects, const struct sharers *sharers,
                      struct vacancy *best)
{
    const bool may_evict = sharers->may_evict;
    if (prospects.count)
        qsort(prospects.items, prospects.count, sizeof *prospects.items,
              may_evict ? compare_for_evictions : compare_for_moves);
    for (size_t i = 0; i < prospects.count; i++) {
        const struct prospect *prospect = &prospects.items[i];
        if (may_evict ? prospect->low_priority == RANK_IMMUNE : !prospect->has_movers)
            continue;
        struct cost least =
            may_evict ? (struct cost){prospect->low_priority,
                                      prospect->low_priority > PRIORITY_OVERDUE, .victims = 1}
                      : (struct cost){INT64_MIN, .moves = prospect->leavers};
        if (cost_compare(least, best->cost) >= 0)
            return;
        if (!planner_spend(planner, 1)) {
            best->undecided = cost_compare(least, best->undecided) < 0 ? least : best->undecided;
            return;
        }
        vacate_host(planner, request, prospect->host, sharers, prospect->leavers, best);
    }
}

struct vacancy vacancy_find(struct planner *planner, const struct request *request)
{
    struct vacancy best = {.cost = COST_ENDLESS, .undecided = COST_ENDLESS};
    struct arena arena = {0};
    const struct sharers movers = sharers_list(planner, request, false, &arena);
    const struct sharers victims = sharers_list(planner, request, true, &arena);
    struct prospects prospects = list_prospects(planner, request, &movers, &victims, &arena);
    if (!planner_spend(planner, 0))
        best.undecided = COST_NOTHING;
    /* Part of the work is kept back, so that a vain search for moves leaves some for victims. */
    int64_t kept_back = planner->work_left / 3;
    planner->work_left -= kept_back;
    if (!planner->terms)
        try_hosts(planner, request, prospects, &movers, &best);
    planner->work_left = amount_max(planner->work_left, 0) + kept_back;
    if (!best.host)
        try_hosts(planner, request, prospects, &victims, &best);
    arena_clear(&arena);
    return best;
}
