/* Destinations for several instances at once. Each first takes the best that is left; if that
 * strands one, every host and set of cards is tried, beginning with the one that was stranded. */
#include "model/text.h"
#include "placement/chain.h"
#include "placement/grants.h"
#include "placement/planning/planner.h"
#include "placement/scan.h"

enum {
    STEPS_TO_BACKTRACK = 20000, /* for one set of tenants */
    WAYS_PER_HOST = 32
};

/* One instance on its way. */
struct leg {
    struct tenant *tenant;
    const struct request *request;
    int32_t instance;
    struct placement *to;
};

struct journey {
    struct planner *planner;
    struct leg *legs;
    size_t count;
    bool hosts_differ;  /* some leg tells the members of a class apart */
    int64_t give_up_at; /* work left */
    struct arena arena;
};

static void add_legs(struct journey *journey, struct tenant *tenant)
{
    const struct placements *from = &tenant->allocation->placements;
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++)
        count += text_equal(from->items[i].host_name, tenant->host_name);
    tenant->to = (struct placements){
        arena_array(&journey->planner->arena, count, sizeof(struct placement)), 0};
    for (size_t i = 0; tenant->to.items && i < from->count; i++) {
        if (!text_equal(from->items[i].host_name, tenant->host_name))
            continue;
        struct leg *legs = arena_grow(&journey->arena, journey->legs, journey->count, sizeof *legs);
        if (!legs)
            return;
        journey->legs = legs;
        legs[journey->count++] =
            (struct leg){tenant, tenant->allocation->request, from->items[i].instance,
                         &tenant->to.items[tenant->to.count++]};
    }
}

/* Sets the number of legs that found a place. */
static enum finding go_greedily(struct journey *journey, size_t *placed)
{
    struct fleet *fleet = journey->planner->placer->fleet;
    enum finding finding = FOUND;
    size_t charged = 0;
    for (*placed = 0; *placed < journey->count; ++*placed) {
        const struct leg *leg = &journey->legs[*placed];
        finding = planner_place(journey->planner, leg->request, true, leg->to);
        if (finding != FOUND)
            break;
        if (*placed + 1 < journey->count)
            fleet_charge(fleet, journey->legs[charged++].to);
    }
    while (charged > 0)
        fleet_uncharge(fleet, journey->legs[--charged].to);
    return finding;
}

static bool is_repeat(const struct journey *journey, const struct contender *contender)
{
    return !journey->hosts_differ && contender->host->member_of &&
           contender->host->member_of == contender[-1].host->member_of;
}

/* Lists every distinct placement of the leg. False if the list is not complete. */
static bool list_ways(struct journey *journey, const struct query *query, struct placements *ways)
{
    struct arena *arena = &journey->arena;
    size_t cards = (size_t)query->request->card_count;
    struct pick *picks = arena_array(arena, WAYS_PER_HOST * cards + 1, sizeof *picks);
    struct contenders hosts = {0};
    struct status status;
    bool scanned = picks && scan_hosts(query, &hosts, &status);
    bool complete = scanned;
    contenders_sort(&hosts);
    for (size_t i = 0; scanned && i < hosts.count; i++) {
        if (i > 0 && is_repeat(journey, &hosts.items[i]))
            continue;
        size_t count = search_all(query, hosts.items[i].host, picks, WAYS_PER_HOST);
        complete &= count < WAYS_PER_HOST;
        for (size_t n = 0; scanned && n < count; n++) {
            ways->items = arena_grow(arena, ways->items, ways->count, sizeof *ways->items);
            scanned =
                ways->items && grants_make(query->request, hosts.items[i].host, picks + n * cards,
                                           arena, &ways->items[ways->count], &status);
            ways->count = scanned ? ways->count + 1 : 0;
        }
    }
    contenders_clear(&hosts);
    return complete && scanned;
}

static enum finding go_exactly(struct journey *journey, size_t at)
{
    struct planner *planner = journey->planner;
    const struct leg *leg = &journey->legs[at];
    if (at + 1 == journey->count)
        return planner_place(planner, leg->request, true, leg->to);

    const struct request one = request_for_one(leg->request);
    struct placements ways = {0};
    struct query query;
    bool complete = planner_open_query(planner, &query, &one);
    query_close_hosts(&query, &planner->closed);
    if (complete && chain_passes(&query, NULL, SCOPE_REQUEST))
        complete = list_ways(journey, &query, &ways);
    complete &= planner_close_query(planner, &query, false) == IMPOSSIBLE;

    for (size_t i = 0; i < ways.count; i++) {
        if (planner->work_left < journey->give_up_at || !planner_spend(planner, 32))
            return UNDECIDED;
        ways.items[i].request = leg->request;
        fleet_charge(planner->placer->fleet, &ways.items[i]);
        enum finding rest = go_exactly(journey, at + 1);
        fleet_uncharge(planner->placer->fleet, &ways.items[i]);
        if (rest == FOUND) {
            *leg->to = placement_copy(&planner->arena, &ways.items[i]);
            return FOUND;
        }
        complete &= rest == IMPOSSIBLE;
    }
    return complete ? IMPOSSIBLE : UNDECIDED;
}

/* go_exactly takes the legs in one order, and takes equal cards as one. That proves nothing for a
 * leg that names cards, or whose minimum is on what the legs before it have left. */
static bool allows_proof(const struct request *request)
{
    return !request->names_cards && !depends_on_order(request);
}

static enum finding backtrack(struct journey *journey, size_t stranded)
{
    const struct leg first = journey->legs[stranded];
    memmove(journey->legs + 1, journey->legs, stranded * sizeof first);
    journey->legs[0] = first;
    bool provable = true;
    for (size_t i = 0; i < journey->count; i++) {
        journey->hosts_differ |= request_filters_hosts(journey->legs[i].request);
        provable &= allows_proof(journey->legs[i].request);
    }
    journey->give_up_at = journey->planner->work_left - STEPS_TO_BACKTRACK;
    enum finding finding = go_exactly(journey, 0);
    return finding == IMPOSSIBLE && !provable ? UNDECIDED : finding;
}

enum finding relocate(struct planner *planner, struct tenant *tenants, size_t count)
{
    struct journey journey = {.planner = planner};
    for (size_t i = 0; i < count; i++)
        if (tenants[i].fate == FATE_MOVES)
            add_legs(&journey, &tenants[i]);
    size_t placed = 0;
    enum finding finding = go_greedily(&journey, &placed);
    if (finding == IMPOSSIBLE && placed > 0)
        finding = backtrack(&journey, placed);
    for (size_t i = 0; i < journey.count; i++) {
        journey.legs[i].to->instance = journey.legs[i].instance;
        journey.legs[i].tenant->turn = ++planner->turns;
    }
    planner->out_of_memory |= journey.arena.failed;
    arena_clear(&journey.arena);
    return planner->out_of_memory || planner->arena.failed ? UNDECIDED : finding;
}
