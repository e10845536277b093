/* A plan that empties a host. */
#include "placement/planning/planner.h"

static void add_obstacle(struct plan *plan, const struct tenant *tenant, const char *reason)
{
    struct obstacle *obstacles =
        arena_grow(&plan->arena, plan->obstacles, plan->obstacle_count, sizeof *obstacles);
    if (!obstacles)
        return;
    plan->obstacles = obstacles;
    obstacles[plan->obstacle_count++] = (struct obstacle){
        arena_text(&plan->arena, tenant->allocation->id), arena_text(&plan->arena, reason)};
}

static void add_unsettled(const struct tenant *tenant, struct plan *plan)
{
    const struct allocation *allocation = tenant->allocation;
    const bool is_released = allocation->evicted_by || allocation->state == ALLOCATION_WAITING;
    char reason[STATUS_DETAIL_SIZE] = "";
    text_append(reason, sizeof reason, "%s, run `",
                allocation->evicted_by ? "it is being evicted; once its workload has stopped"
                : allocation->state == ALLOCATION_MOVING
                    ? "it is already moving; once its workload has moved"
                : is_released ? "it is waiting for room on this host; to give that up"
                              : "it is reserved, and only what is active can move; to activate it");
    text_append_command(reason, sizeof reason, is_released ? "release" : "confirm", allocation->id,
                        "");
    text_append(reason, sizeof reason, "`");
    add_obstacle(plan, tenant, reason);
}

static void add_pinned(const struct tenant *tenant, const char *lead, unsigned pins,
                       struct plan *plan)
{
    char reason[STATUS_DETAIL_SIZE] = "";
    text_append(reason, sizeof reason, "%s", lead);
    pins_say(reason, tenant->allocation, pins);
    add_obstacle(plan, tenant, reason);
}

/* The tenant may not move, or it is lifted and fits nowhere else. */
static void add_stranded(struct planner *planner, const struct tenant *tenant, struct plan *plan)
{
    struct placer *placer = planner->placer;
    const struct request elsewhere =
        request_to_leave(tenant->allocation, tenant->host_name, &planner->arena);
    const unsigned all = pins_of(tenant->allocation->request);
    unsigned pins = pins_firm(placer->fleet, &elsewhere, all);
    if (pins) {
        add_pinned(tenant, "it is pinned here, since it ", pins, plan);
        return;
    }
    bool may_search = planner_spend(planner, 4 * (int64_t)placer->fleet->host_count);
    if (may_search && (pins = pins_in_the_way(placer, &elsewhere, all))) {
        add_pinned(tenant, "another host has room, but it ", pins, plan);
        return;
    }
    struct status status = {.code = STATUS_SEARCH_LIMIT};
    struct report report = {0};
    if (may_search)
        placer_explain(placer, &elsewhere, &report, &status);
    if (status.code == STATUS_NO_FIT && placer->fleet->host_count > 1)
        status_prefix(&status, "no other host has room; nearest is ");
    else
        status_set(&status, status.code, "no other host has room");
    add_obstacle(plan, tenant, status.detail);
    arena_clear(&report.arena);
}

/* Marks and lifts the tenants that could move if no other did. Returns whether each of the others
 * is proven unable to. */
static bool sort_out(struct planner *planner, struct tenants_of_host tenants, struct plan *plan)
{
    bool proven = true;
    for (size_t i = 0; i < tenants.count; i++)
        if (tenants.items[i].can_move)
            tenant_lift(planner, &tenants.items[i]);
    for (size_t i = 0; i < tenants.count; i++) {
        struct tenant *tenant = &tenants.items[i];
        if (!tenant->can_move) {
            if (is_settled(tenant->allocation))
                add_stranded(planner, tenant, plan);
            else
                add_unsettled(tenant, plan);
            continue;
        }
        tenant->fate = FATE_MOVES;
        enum finding finding = relocate(planner, tenant, 1);
        if (finding == FOUND)
            continue;
        proven &= finding == IMPOSSIBLE;
        if (finding == IMPOSSIBLE)
            add_stranded(planner, tenant, plan);
        else
            add_obstacle(plan, tenant, "the search reached its limit; drain again for the rest");
        tenant->fate = FATE_STAYS;
        tenant_restore(planner, tenant);
    }
    return proven;
}

/* For when not all can move. The smallest go first, which leaves few behind. Returns how many. */
static size_t move_some(struct planner *planner, struct tenants_of_host tenants, struct plan *plan)
{
    size_t left = 0;
    for (size_t i = 0; i < tenants.count; i++)
        tenant_restore(planner, &tenants.items[i]);
    for (size_t i = tenants.count; i-- > 0;) {
        struct tenant *tenant = &tenants.items[i];
        if (tenant->fate != FATE_MOVES)
            continue;
        tenant_lift(planner, tenant);
        if (relocate(planner, tenant, 1) == FOUND) {
            tenant_charge_destination(planner, tenant, true);
            continue;
        }
        tenant->fate = FATE_STAYS;
        tenant_restore(planner, tenant);
        add_obstacle(plan, tenant, "no room is left once the others have moved");
        left++;
    }
    for (size_t i = 0; i < tenants.count; i++)
        tenant_charge_destination(planner, &tenants.items[i], false);
    return left;
}

bool plan_drain(struct placer *placer, const struct host *host, struct plan *plan,
                struct status *status)
{
    struct planner planner = planner_start(placer);
    struct tenants_of_host tenants = tenants_list(&planner, host, &planner.arena);
    planner_close_host(&planner, host);
    plan->minimal = sort_out(&planner, tenants, plan);
    enum finding together = relocate(&planner, tenants.items, tenants.count);
    if (together != FOUND)
        plan->minimal &= move_some(&planner, tenants, plan) <= (together == IMPOSSIBLE);
    for (size_t i = 0; i < tenants.count; i++)
        tenant_restore(&planner, &tenants.items[i]);
    plan->minimal &= !planner.proves_nothing || plan->obstacle_count == 0;
    tenants_write_plan(&planner, &tenants, 1, plan);
    plan_link_devices(placer->fleet, plan);
    planner.out_of_memory |= plan->arena.failed;
    return planner_finish(&planner, status);
}
