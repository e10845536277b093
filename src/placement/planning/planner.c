#include "placement/planning/planner.h"

#include "placement/batch/batch.h"

enum {
    PLAN_STEP_LIMIT = 2000000,
    STEPS_OF_A_QUERY = 24
};

struct planner planner_start(struct placer *placer)
{
    return (struct planner){.placer = placer, .work_left = PLAN_STEP_LIMIT};
}

bool planner_finish(struct planner *planner, struct status *status)
{
    bool out_of_memory = planner->out_of_memory || planner->arena.failed;
    arena_clear(&planner->arena);
    return !out_of_memory || status_no_memory(status);
}

bool planner_spend(struct planner *planner, int64_t steps)
{
    planner->work_left -= steps;
    return planner->work_left > 0 && !planner->out_of_memory && !planner->arena.failed;
}

bool planner_open_query(struct planner *planner, struct query *query, const struct request *request)
{
    struct status status;
    planner->out_of_memory |= !query_open(query, planner->placer, request, NULL, &status);
    return planner_spend(planner, STEPS_OF_A_QUERY);
}

enum finding planner_close_query(struct planner *planner, struct query *query, bool yes)
{
    struct status status;
    bool sound = search_is_sound(query->search, &status);
    planner->out_of_memory |= !sound && status.code == STATUS_NO_MEMORY;
    sound &= planner_spend(planner, search_steps_taken(query->search));
    query_close(query);
    return yes ? FOUND : sound ? IMPOSSIBLE : UNDECIDED;
}

enum finding planner_place(struct planner *planner, const struct request *request,
                           bool avoids_closed, struct placement *placement)
{
    const struct request one = request_for_one(request);
    struct query query;
    struct status status;
    struct batch_job batch = {&query, &planner->arena, placement, 0, &status};
    bool placed = false;
    if (planner_open_query(planner, &query, &one)) {
        if (avoids_closed)
            query_close_hosts(&query, &planner->closed);
        placed = batch_place(&batch);
        planner->out_of_memory |= !placed && status.code == STATUS_NO_MEMORY;
    }
    placement->request = request;
    return planner_close_query(planner, &query, placed);
}

static void link_devices(const struct fleet *fleet, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++) {
        const struct placement *placement = &placements->items[i];
        const struct host *host = fleet_find_host(fleet, placement->host_name);
        for (size_t j = 0; j < placement->grant_count; j++) {
            struct grant *grant = &placement->grants[j];
            grant->device = host_find_device(host, grant->device_id);
            grant->mig_place = grant_find_place(grant, grant->device);
        }
    }
}

void plan_link_devices(const struct fleet *fleet, struct plan *plan)
{
    if (plan->arena.failed)
        return;
    link_devices(fleet, &plan->placements);
    for (size_t i = 0; i < plan->move_count; i++)
        link_devices(fleet, &plan->moves[i].to);
}

struct names planner_close_host(struct planner *planner, const struct host *host)
{
    const struct names before = planner->closed;
    struct status status;
    planner->closed = names_copy(&planner->arena, &before);
    names_add(&planner->closed, &planner->arena, host->name);
    names_settle(&planner->closed, SIZE_MAX, "hosts", &status);
    return before;
}
