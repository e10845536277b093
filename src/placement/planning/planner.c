#include "placement/planning/planner.h"

#include "model/text.h"
#include "placement/batch/batch.h"

enum {
    PLAN_STEP_LIMIT = 2000000,
    STEPS_OF_A_QUERY = 24,
    STEPS_OF_A_CHARGE = 4 /* and one for each device of the host */
};

struct planner planner_start(struct placer *placer)
{
    placer_begin_request(placer);
    search_extend(placer->search, PLAN_STEP_LIMIT);
    return (struct planner){.placer = placer, .work_left = PLAN_STEP_LIMIT};
}

bool planner_finish(struct planner *planner, struct status *status)
{
    bool out_of_memory = planner->out_of_memory || planner->arena.failed;
    arena_clear(&planner->arena);
    placer_end_request(planner->placer);
    return !out_of_memory || status_no_memory(status);
}

bool planner_spend(struct planner *planner, int64_t steps)
{
    planner->work_left -= steps;
    return planner->work_left > 0 && !planner->out_of_memory && !planner->arena.failed;
}

bool planner_open_query(struct planner *planner, struct query *query, const struct request *request,
                        struct terms terms)
{
    struct status status;
    terms.is_for_one = true;
    planner->out_of_memory |= !query_open(query, planner->placer, request, terms, &status);
    planner->proves_nothing |= query->release_may_harm;
    return planner_spend(planner, STEPS_OF_A_QUERY);
}

enum finding planner_close_query(struct planner *planner, struct query *query, bool yes)
{
    struct status status;
    bool sound = search_is_sound(query->search, &status);
    planner->out_of_memory |= !sound && status.code == STATUS_NO_MEMORY;
    int64_t taken = search_steps_taken(query->search);
    sound &= planner_spend(planner, sound ? taken - planner->steps_booked : PLAN_STEP_LIMIT);
    planner->steps_booked = taken;
    query_close(query);
    return yes ? FOUND : sound ? IMPOSSIBLE : UNDECIDED;
}

enum finding planner_place(struct planner *planner, const struct request *request,
                           bool avoids_closed, struct placement *placement)
{
    struct query query;
    struct status status;
    struct batch_job batch = {&query, &planner->arena, placement, 0, &status};
    bool placed = false;
    if (planner_open_query(planner, &query, request,
                           (struct terms){.closed = avoids_closed ? &planner->closed : NULL})) {
        placed = batch_place(&batch);
        planner->out_of_memory |= !placed && status.code == STATUS_NO_MEMORY;
    }
    return planner_close_query(planner, &query, placed);
}

static void link_devices(const struct fleet *fleet, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++)
        placement_link(&placements->items[i],
                       fleet_find_host(fleet, placements->items[i].host_name));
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

struct request_needs planner_needs_of(struct planner *planner, const struct request *request)
{
    struct query query;
    struct status status;
    planner->out_of_memory |=
        !query_open(&query, planner->placer, request, (struct terms){0}, &status);
    struct request_needs needs = {query.rule_traits, query.charged_traits != 0};
    query_close(&query);
    for (size_t i = 0; i < request->entry_count; i++)
        needs.depends_on_order |=
            request->entries[i].sharing == SHARING_HAMI &&
            request->entries[i].min_memory_mib > request->entries[i].memory_mib;
    return needs;
}

bool is_settled(const struct allocation *allocation)
{
    return allocation->state == ALLOCATION_ACTIVE && !allocation->evicted_by;
}

bool may_be_moved(const struct allocation *allocation)
{
    return is_settled(allocation) && !(pins_of(allocation->request) & (PIN_UNMOVABLE | PIN_CARDS));
}

struct request request_to_leave(const struct allocation *allocation, const char *host_name,
                                struct arena *arena)
{
    struct request onward = allocation_onward_request(allocation);
    struct status status; /* the names of hosts are valid */
    onward.instances = 0;
    for (size_t i = 0; i < allocation->placements.count; i++)
        onward.instances += text_equal(allocation->placements.items[i].host_name, host_name);
    onward.staying_instances = allocation->request->instances - onward.instances;
    onward.exclude_hosts = names_copy(arena, &onward.exclude_hosts);
    names_add(&onward.exclude_hosts, arena, host_name);
    names_add(&onward.source_hosts, arena, host_name);
    (void)names_settle(&onward.exclude_hosts, SIZE_MAX, "exclude_hosts", &status);
    return onward;
}

int64_t plan_priority(const struct allocation *holder)
{
    return holder->overdue ? PRIORITY_OVERDUE : holder->request->priority;
}

int64_t plan_rank(const struct eviction_terms *terms, const struct allocation *holder,
                  const struct request *by)
{
    if (holder->evicted_by ||
        (holder->state != ALLOCATION_ACTIVE && holder->state != ALLOCATION_RESERVED))
        return RANK_IMMUNE;
    if (terms)
        return terms->rank(terms->context, holder);
    return plan_priority(holder) < by->priority ? plan_priority(holder) : RANK_IMMUNE;
}

bool can_be_evicted(const struct eviction_terms *terms, const struct allocation *allocation,
                    const struct request *by)
{
    return plan_rank(terms, allocation, by) != RANK_IMMUNE;
}

static void add_instance(struct tenant *tenant, const struct placement *placement)
{
    tenant->cpu_milli += placement->request->cpu_milli;
    tenant->instances++;
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        const struct card_use alone = {.memory_mib = grant->memory_mib,
                                       .mig_mask = grant->mig_place ? grant->mig_place->mask : 0,
                                       .holders = 1};
        tenant->card_milli += device_fill(grant->device, &alone, 1000);
    }
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct tenant *a = left;
    const struct tenant *b = right;
    if (a->card_milli != b->card_milli)
        return a->card_milli > b->card_milli ? -1 : 1;
    if (a->cpu_milli != b->cpu_milli)
        return a->cpu_milli > b->cpu_milli ? -1 : 1;
    return strcmp(a->allocation->id, b->allocation->id);
}

static struct tenant *find_or_add(struct tenants_of_host *tenants,
                                  const struct placement *placement)
{
    struct allocation *allocation = placement->allocation;
    bool alone = allocation->placements.count + allocation->destination.count == 1;
    for (size_t i = 0; !alone && i < tenants->count; i++)
        if (tenants->items[i].allocation == allocation)
            return &tenants->items[i];
    tenants->items[tenants->count] = (struct tenant){.allocation = allocation,
                                                     .host_name = placement->host->name,
                                                     .can_move = may_be_moved(allocation)};
    return &tenants->items[tenants->count++];
}

struct tenant tenant_of(const struct placement *placement)
{
    struct tenant tenant;
    struct tenants_of_host alone = {&tenant, 0};
    const struct placements *all = &placement->allocation->placements;
    find_or_add(&alone, placement);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].host == placement->host)
            add_instance(&tenant, &all->items[i]);
    return tenant;
}

bool is_leaving(const struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->placements.count; i++)
        if (!allocation->placements.items[i].host)
            return true;
    return false;
}

struct tenants_of_host tenants_list(struct planner *planner, const struct host *host,
                                    struct arena *arena)
{
    size_t count = 0;
    const struct placement *placement;
    LIST_FOREACH(placement, &host->tenants, on_host)
        count++;
    struct tenants_of_host tenants = {arena_array(arena, count, sizeof *tenants.items), 0};
    planner->out_of_memory |= arena->failed;
    planner_spend(planner, 4 * (int64_t)count);
    if (!tenants.items)
        return tenants;
    LIST_FOREACH(placement, &host->tenants, on_host) {
        if (placement->allocation && !is_leaving(placement->allocation))
            add_instance(find_or_add(&tenants, placement), placement);
    }
    for (size_t i = 0; planner->overlooks_pins && i < tenants.count; i++)
        tenants.items[i].can_move = is_settled(tenants.items[i].allocation);
    qsort(tenants.items, tenants.count, sizeof *tenants.items, compare_largest_first);
    return tenants;
}

static void set_charge(struct planner *planner, struct placement *placement, bool charge)
{
    if (charge)
        fleet_charge(planner->placer->fleet, placement);
    planner_spend(planner, STEPS_OF_A_CHARGE + (int64_t)placement->host->device_count);
    if (!charge)
        fleet_uncharge(planner->placer->fleet, placement);
}

static void set_lifted(struct planner *planner, struct tenant *tenant, bool lifted)
{
    if (tenant->is_lifted == lifted)
        return;
    tenant->is_lifted = lifted;
    const struct placements *placements = &tenant->allocation->placements;
    for (size_t i = 0; i < placements->count; i++)
        if (tenant->is_whole || text_equal(placements->items[i].host_name, tenant->host_name))
            set_charge(planner, &placements->items[i], !lifted);
}

void tenant_lift(struct planner *planner, struct tenant *tenant)
{
    set_lifted(planner, tenant, true);
}

void tenant_close_hosts(struct planner *planner, const struct tenant *tenant)
{
    const struct placements *placements = &tenant->allocation->placements;
    struct status status;
    planner->closed = names_copy(&planner->arena, &planner->closed);
    for (size_t i = 0; i < placements->count; i++)
        if (tenant->is_whole || text_equal(placements->items[i].host_name, tenant->host_name))
            names_add(&planner->closed, &planner->arena, placements->items[i].host_name);
    names_settle(&planner->closed, SIZE_MAX, "hosts", &status);
}

void tenant_evict(struct planner *planner, struct tenant *tenant)
{
    tenant->is_whole = true;
    tenant_close_hosts(planner, tenant);
    tenant_lift(planner, tenant);
}

void tenant_restore(struct planner *planner, struct tenant *tenant)
{
    set_lifted(planner, tenant, false);
}

void tenant_charge_destination(struct planner *planner, const struct tenant *tenant, bool charge)
{
    for (size_t i = 0; tenant->fate == FATE_MOVES && i < tenant->to.count; i++)
        set_charge(planner, &tenant->to.items[i], charge);
}

static void add_to_plan(const struct tenant *tenant, struct plan *plan)
{
    struct arena *arena = &plan->arena;
    const struct allocation *allocation = tenant->allocation;
    if (tenant->fate == FATE_MOVES) {
        struct move *moves = arena_grow(arena, plan->moves, plan->move_count, sizeof *moves);
        if (!moves)
            return;
        plan->moves = moves;
        moves[plan->move_count++] =
            (struct move){arena_text(arena, allocation->id), allocation->generation,
                          placements_copy(arena, &tenant->to)};
    } else if (tenant->fate == FATE_EVICTED) {
        struct eviction *evictions =
            arena_grow(arena, plan->evictions, plan->eviction_count, sizeof *evictions);
        if (!evictions)
            return;
        plan->evictions = evictions;
        evictions[plan->eviction_count++] =
            (struct eviction){arena_text(arena, allocation->id), allocation->generation};
    }
}

static int compare_turns(const void *left, const void *right)
{
    const struct tenant *a = left;
    const struct tenant *b = right;
    if (a->fate != b->fate)
        return a->fate == FATE_MOVES ? -1 : 1;
    if (a->fate == FATE_MOVES && a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return strcmp(a->allocation->id, b->allocation->id);
}

void tenants_write_plan(struct planner *planner, const struct tenants_of_host *hosts, size_t count,
                        struct plan *plan)
{
    struct tenants_of_host leavers = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < hosts[i].count; j++) {
            if (hosts[i].items[j].fate == FATE_STAYS)
                continue;
            leavers.items =
                arena_grow(&planner->arena, leavers.items, leavers.count, sizeof *leavers.items);
            if (!leavers.items)
                return;
            leavers.items[leavers.count++] = hosts[i].items[j];
        }
    }
    if (leavers.items)
        qsort(leavers.items, leavers.count, sizeof *leavers.items, compare_turns);
    for (size_t i = 0; i < leavers.count; i++)
        add_to_plan(&leavers.items[i], plan);
}
