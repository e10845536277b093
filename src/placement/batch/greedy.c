/* Each instance takes the best host that the ones before it have left. They are charged to the
 * fleet meanwhile, so that every predicate and scorer sees them. */
#include "placement/batch/batch.h"
#include "placement/engine.h"
#include "placement/grants.h"
#include "placement/index.h"

struct run {
    struct batch_job *batch;
    int32_t placed, charged;
    struct budget budget_before;
    struct domains taken; /* by this run, for a group that is kept apart */
};

static bool is_complete(const struct run *run)
{
    return run->placed == run->batch->query->request->instances;
}

static void spend(struct query *query, const struct placement *placement)
{
    struct budget *budget = &query->budget;
    const struct budget before = *budget;
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        budget_spend(budget, budget_lines_of(query->quota, grant->device),
                     sharing_counts_memory(grant->sharing) ? grant->memory_mib : 0, 1);
    }
    for (int i = 0; i < BUDGET_LINES; i++)
        if (before.lines[i] == BUDGET_AMPLE)
            budget->lines[i] = BUDGET_AMPLE;
}

static bool place_next(struct run *run, const struct host *host)
{
    struct batch_job *batch = run->batch;
    struct query *query = batch->query;
    struct placement *placement = &batch->placements[run->placed];
    struct assignment best;
    if (!search_best(query, host, &best))
        return batch_no_fit(batch, run->placed);
    if (!grants_make(query->request, host, best.picks, batch->arena, placement, batch->status))
        return false;
    placement->instance = run->placed++;
    if (is_complete(run))
        return true;
    fleet_charge(query->placer->fleet, placement);
    run->charged++;
    if (query->budgeted)
        spend(query, placement);
    return true;
}

static void begin(struct run *run, struct batch_job *batch)
{
    run->batch = batch;
    run->placed = run->charged = 0;
    run->taken = (struct domains){0};
    if (batch->query->budgeted)
        run->budget_before = batch->query->budget;
}

static bool finish(struct run *run, bool sound)
{
    struct query *query = run->batch->query;
    while (run->charged > 0)
        fleet_uncharge(query->placer->fleet, &run->batch->placements[--run->charged]);
    if (query->budgeted)
        query->budget = run->budget_before;
    domains_clear(&run->taken);
    return sound && (is_complete(run) || batch_no_fit(run->batch, run->placed));
}

bool batch_greedy_by_index(struct batch_job *batch)
{
    struct run run;
    begin(&run, batch);
    bool sound = true;
    while (sound && !is_complete(&run)) {
        struct host *host = NULL;
        if (!classes_complete(&batch->query->placer->classes))
            sound = status_no_memory(batch->status);
        else
            sound = index_best(batch->query, &host, batch->status);
        if (!host)
            break;
        sound = place_next(&run, host);
    }
    return finish(&run, sound);
}

/* Judges the top again, and moves or drops it. Returns whether it is as good as it was. */
static bool confirm_top(const struct query *query, struct contenders *heap)
{
    struct contender *top = heap->items;
    const struct contender before = *top;
    if (!contender_judge(top, query, top->host)) {
        contenders_pop(heap);
        return false;
    }
    top->rank.tiers[TIER_PREFERENCE] = before.rank.tiers[TIER_PREFERENCE];
    if (contender_compare(top, &before) == 0)
        return true;
    contenders_settle_top(heap);
    return false;
}

static bool take_from_heap(struct run *run, struct contenders *heap)
{
    const struct query *query = run->batch->query;
    const struct group *group = &query->request->group;
    bool apart = group->name && group->rule == GROUP_APART;
    while (heap->count && !is_complete(run)) {
        const struct host *host = heap->items->host;
        if (apart && domains_contain(&run->taken, host_domain(host, group->over))) {
            contenders_pop(heap);
            continue;
        }
        /* A host changes when it takes an instance, and every host as the budget shrinks. */
        if (run->placed > 0 && !confirm_top(query, heap))
            continue;
        if (!place_next(run, host))
            return false;
        if (apart && !domains_add(&run->taken, host_domain(host, group->over)))
            return status_no_memory(run->batch->status);
    }
    return true;
}

bool batch_greedy(struct batch_job *batch, const struct contenders *contenders)
{
    /* A copy, since the ranks change on the way and the exact attempt needs the first ones. */
    struct arena arena = {0};
    struct contenders heap = {
        arena_copy(&arena, contenders->items, contenders->count, sizeof *heap.items),
        contenders->count, 0};
    if (arena.failed)
        return status_no_memory(batch->status);
    contenders_make_heap(&heap);
    struct run run;
    begin(&run, batch);
    bool placed = finish(&run, take_from_heap(&run, &heap));
    arena_clear(&arena);
    return placed;
}
