/* Chooses the hosts on which to try to clear room, most promising first. */
#include "model/limits.h"
#include "placement/chain.h"
#include "placement/planning/planner.h"
#include "placement/search/offer.h"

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

static struct prospect assess(const struct query *query, const struct host *host)
{
    const struct request *request = query->request;
    struct prospect prospect = {host, 1, query_preference(query, host), INT64_MAX, false, 0};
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
        if (theirs->priority < prospect.low_priority)
            prospect.low_priority = theirs->priority;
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

static struct prospects list_prospects(struct planner *planner, const struct request *request,
                                       struct arena *arena)
{
    const struct fleet *fleet = planner->placer->fleet;
    struct prospects prospects = {arena_array(arena, fleet->host_count, sizeof(struct prospect)),
                                  0};
    planner->out_of_memory |= arena->failed;
    const struct request one = request_for_one(request);
    struct query query;
    if (planner_open_query(planner, &query, &one) && prospects.items) {
        for (const struct host *host = fleet_host_after(fleet, NULL); host;
             host = fleet_next_host(host)) {
            if (LIST_EMPTY(&host->tenants) || chain_rules_out_for_good(&query, host))
                continue;
            prospects.items[prospects.count] = assess(&query, host);
            prospects.items[prospects.count].serial = prospects.count;
            prospects.count++;
        }
    }
    planner_close_query(planner, &query, true);
    planner_spend(planner, 8 * (int64_t)prospects.count);
    return prospects;
}

static void try_hosts(struct planner *planner, const struct request *request,
                      struct prospects prospects, bool may_evict, struct vacancy *best)
{
    if (prospects.count)
        qsort(prospects.items, prospects.count, sizeof *prospects.items,
              may_evict ? compare_for_evictions : compare_for_moves);
    for (size_t i = 0; i < prospects.count; i++) {
        const struct prospect *prospect = &prospects.items[i];
        if (may_evict ? prospect->low_priority >= request->priority : !prospect->has_movers)
            continue;
        struct cost least = may_evict ? (struct cost){prospect->low_priority, 1, 0, 0}
                                      : (struct cost){INT64_MIN, 0, 0, prospect->leavers};
        if (cost_compare(least, best->cost) >= 0)
            return;
        if (!planner_spend(planner, 1)) {
            best->undecided = cost_compare(least, best->undecided) < 0 ? least : best->undecided;
            return;
        }
        vacate_host(planner, request, prospect->host, may_evict, prospect->leavers, best);
    }
}

struct vacancy vacancy_find(struct planner *planner, const struct request *request)
{
    struct vacancy best = {.cost = COST_ENDLESS, .undecided = COST_ENDLESS};
    struct arena arena = {0};
    struct prospects prospects = list_prospects(planner, request, &arena);
    if (!planner_spend(planner, 0))
        best.undecided = COST_NOTHING;
    /* Part of the work is kept back, so that a vain search for moves leaves some for victims. */
    int64_t kept_back = planner->work_left / 3;
    planner->work_left -= kept_back;
    try_hosts(planner, request, prospects, false, &best);
    planner->work_left = amount_max(planner->work_left, 0) + kept_back;
    if (!best.host)
        try_hosts(planner, request, prospects, true, &best);
    arena_clear(&arena);
    return best;
}
