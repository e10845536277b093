/* Destinations for several instances at once. Each first takes the best that is left; if that
 * strands one, every host and set of cards is tried, beginning with the one that was stranded. */
#include "model/text.h"
#include "placement/planning/planner.h"
#include "placement/scan.h"

enum {
    STEPS_TO_BACKTRACK = 20000, /* for one set of tenants */
    WAYS_PER_HOST = 32
};

/* One instance on its way. */
struct mover {
    struct tenant *tenant;
    const struct request *request;
    int32_t instance;
    struct placement *to;
};

struct relocation {
    struct planner *planner;
    struct mover *movers;
    size_t count;
    bool hosts_differ;  /* some mover tells the members of a class apart */
    int64_t give_up_at; /* work left */
    struct arena arena;
};

static void add_movers(struct relocation *relocation, struct tenant *tenant)
{
    const struct placements *from = &tenant->allocation->placements;
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++)
        count += text_equal(from->items[i].host_name, tenant->host_name);
    tenant->to = (struct placements){
        arena_array(&relocation->planner->arena, count, sizeof(struct placement)), 0};
    struct request onward = allocation_onward_request(tenant->allocation);
    if (relocation->planner->overlooks_pins)
        pins_lift(&onward, pins_of(&onward), &relocation->arena);
    const struct request *request = arena_copy(&relocation->arena, &onward, 1, sizeof onward);
    for (size_t i = 0; request && tenant->to.items && i < from->count; i++) {
        if (!text_equal(from->items[i].host_name, tenant->host_name))
            continue;
        struct mover *movers =
            arena_grow(&relocation->arena, relocation->movers, relocation->count, sizeof *movers);
        if (!movers)
            return;
        relocation->movers = movers;
        movers[relocation->count++] = (struct mover){tenant, request, from->items[i].instance,
                                                     &tenant->to.items[tenant->to.count++]};
    }
}

/* Sets the number of movers that found a place. */
static enum finding go_greedily(struct relocation *relocation, size_t *placed)
{
    struct fleet *fleet = relocation->planner->placer->fleet;
    enum finding finding = FOUND;
    size_t charged = 0;
    for (*placed = 0; *placed < relocation->count; ++*placed) {
        const struct mover *mover = &relocation->movers[*placed];
        finding = planner_place(relocation->planner, mover->request, true, mover->to);
        if (finding != FOUND)
            break;
        if (*placed + 1 < relocation->count)
            fleet_charge(fleet, relocation->movers[charged++].to);
    }
    while (charged > 0)
        fleet_uncharge(fleet, relocation->movers[--charged].to);
    return finding;
}

static bool is_repeat(const struct relocation *relocation, const struct ranked *item)
{
    return !relocation->hosts_differ && item->host->member_of &&
           item->host->member_of == item[-1].host->member_of;
}

/* Lists every distinct placement of the mover. False if the list is not complete. */
static bool list_ways(struct relocation *relocation, const struct query *query,
                      struct placements *ways)
{
    struct arena *arena = &relocation->arena;
    size_t cards = (size_t)query->request->card_count;
    struct pick *picks = arena_array(arena, WAYS_PER_HOST * cards + 1, sizeof *picks);
    struct ranking hosts = {0};
    struct status status;
    bool scanned = picks && scan_hosts(query, &hosts, &status);
    bool complete = scanned;
    ranking_sort(&hosts);
    for (size_t i = 0; scanned && i < hosts.count; i++) {
        if (i > 0 && is_repeat(relocation, &hosts.items[i]))
            continue;
        size_t count = search_all(query, hosts.items[i].host, picks, WAYS_PER_HOST);
        complete &= count < WAYS_PER_HOST;
        for (size_t n = 0; scanned && n < count; n++) {
            ways->items = arena_grow(arena, ways->items, ways->count, sizeof *ways->items);
            scanned = ways->items &&
                      picks_to_placement(query->request, hosts.items[i].host, picks + n * cards,
                                         arena, &ways->items[ways->count], &status);
            ways->count = scanned ? ways->count + 1 : 0;
        }
    }
    ranking_clear(&hosts);
    return complete && scanned;
}

static enum finding go_exactly(struct relocation *relocation, size_t at)
{
    struct planner *planner = relocation->planner;
    const struct mover *mover = &relocation->movers[at];
    if (at + 1 == relocation->count)
        return planner_place(planner, mover->request, true, mover->to);

    struct placements ways = {0};
    struct query query;
    bool complete = planner_open_query(planner, &query, mover->request,
                                       (struct terms){.closed = &planner->closed});
    if (complete && query_passes_request(&query))
        complete = list_ways(relocation, &query, &ways);
    complete &= planner_close_query(planner, &query, false) == IMPOSSIBLE;

    for (size_t i = 0; i < ways.count; i++) {
        if (planner->work_left < relocation->give_up_at || !planner_spend(planner, 32))
            return UNDECIDED;
        fleet_charge(planner->placer->fleet, &ways.items[i]);
        enum finding rest = go_exactly(relocation, at + 1);
        fleet_uncharge(planner->placer->fleet, &ways.items[i]);
        if (rest == FOUND) {
            *mover->to = placement_copy(&planner->arena, &ways.items[i]);
            return FOUND;
        }
        complete &= rest == IMPOSSIBLE;
    }
    return complete ? IMPOSSIBLE : UNDECIDED;
}

/* go_exactly takes the movers in one order, and takes equal cards as one. That proves nothing for
 * one whose rules tell those apart, or that depends on what the movers before it have left. */
static enum finding backtrack(struct relocation *relocation, size_t stranded)
{
    const struct mover first = relocation->movers[stranded];
    memmove(relocation->movers + 1, relocation->movers, stranded * sizeof first);
    relocation->movers[0] = first;
    bool provable = true;
    for (size_t i = 0; i < relocation->count; i++) {
        struct request_needs needs =
            planner_needs_of(relocation->planner, relocation->movers[i].request);
        relocation->hosts_differ |= (needs.traits & TRAIT_ONE_HOST) != 0;
        provable &= !(needs.traits & TRAIT_ONE_CARD) && !needs.depends_on_order;
    }
    relocation->give_up_at = relocation->planner->work_left - STEPS_TO_BACKTRACK;
    enum finding finding = go_exactly(relocation, 0);
    return finding == IMPOSSIBLE && !provable ? UNDECIDED : finding;
}

enum finding relocate(struct planner *planner, struct tenant *tenants, size_t count)
{
    struct relocation relocation = {.planner = planner};
    for (size_t i = 0; i < count; i++)
        if (tenants[i].fate == FATE_MOVES)
            add_movers(&relocation, &tenants[i]);
    size_t placed = 0;
    enum finding finding = go_greedily(&relocation, &placed);
    if (finding == IMPOSSIBLE && placed > 0)
        finding = backtrack(&relocation, placed);
    for (size_t i = 0; i < relocation.count; i++) {
        const struct mover *mover = &relocation.movers[i];
        mover->to->instance = mover->instance;
        mover->to->request = mover->tenant->allocation->request;
        mover->tenant->turn = ++planner->turns;
    }
    planner->out_of_memory |= relocation.arena.failed;
    arena_clear(&relocation.arena);
    return planner->out_of_memory || planner->arena.failed ? UNDECIDED : finding;
}
