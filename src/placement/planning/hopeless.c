/* Proofs that a batch has no plan, for when clearing room instance by instance has found none. */
#include "placement/batch/batch.h"
#include "placement/planning/planner.h"

/* What an instance takes wherever it runs. */
struct totals {
    int64_t exclusive_cards, share_mib, cpu_milli, memory_mib;
};

static void add_demand(struct totals *totals, const struct request *request, int64_t instances)
{
    totals->cpu_milli += instances * request->cpu_milli;
    totals->memory_mib += instances * request->memory_mib;
    for (size_t i = 0; i < request->entry_count; i++) {
        const struct entry *entry = &request->entries[i];
        totals->exclusive_cards +=
            entry->sharing == SHARING_EXCLUSIVE ? instances * entry->count : 0;
        totals->share_mib += instances * entry->count * entry->memory_mib;
    }
}

static int64_t at_least_zero(int64_t amount)
{
    return amount > 0 ? amount : 0;
}

static void add_supply(struct totals *totals, const struct host *host)
{
    totals->cpu_milli += at_least_zero(host->cpu_milli_free);
    totals->memory_mib += at_least_zero(host->memory_mib_free);
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        totals->exclusive_cards += device->sharing == SHARING_EXCLUSIVE && !device->use.holders;
        if (device->sharing == SHARING_HAMI)
            totals->share_mib += at_least_zero(device_share_mib(device) - device->use.memory_mib);
    }
}

/* The movers are lifted, but they must go somewhere, so they count with the request. */
static bool exceeds_fleet(const struct fleet *fleet, const struct totals *demand)
{
    struct totals supply = {0};
    for (const struct host *host = fleet_host_after(fleet, NULL); host;
         host = fleet_next_host(host))
        add_supply(&supply, host);
    return demand->exclusive_cards > supply.exclusive_cards ||
           demand->share_mib > supply.share_mib || demand->cpu_milli > supply.cpu_milli ||
           demand->memory_mib > supply.memory_mib;
}

/* On a host that has shrunk or changed, a mover frees less than it would take elsewhere. */
static bool frees_what_it_takes(const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        if (device->illegal_holders ||
            (device->sharing == SHARING_EXCLUSIVE && device->use.holders > 1) ||
            (device->sharing == SHARING_HAMI && device->use.memory_mib > device_share_mib(device)))
            return false;
    }
    return host->cpu_milli_free >= 0 && host->memory_mib_free >= 0;
}

static void lift_leavers(struct planner *planner, const struct request *request,
                         struct tenants_of_host tenants, struct totals *demand)
{
    bool counts = tenants.count && frees_what_it_takes(fleet_find_host(planner->placer->fleet,
                                                                       tenants.items->host_name));
    for (size_t i = 0; i < tenants.count; i++) {
        struct tenant *tenant = &tenants.items[i];
        bool is_victim = can_be_evicted(tenant->allocation, request);
        if (counts && tenant->can_move && !is_victim)
            add_demand(demand, tenant->allocation->request, tenant->instances);
        if (tenant->can_move || is_victim)
            tenant_lift(planner, tenant);
    }
}

static bool has_no_fit(struct planner *planner, const struct request *request)
{
    struct placement *placements =
        arena_array(&planner->arena, (size_t)request->instances, sizeof *placements);
    struct query query;
    struct status status = {.code = STATUS_SEARCH_LIMIT};
    struct batch_job batch = {&query, &planner->arena, placements, 0, &status};
    bool opened = query_open(&query, planner->placer, request, NULL, &status);
    query.overlooks_reserve = true;
    bool fits = opened && placements && batch_place(&batch);
    query_close(&query);
    return !fits && status.code == STATUS_NO_FIT;
}

bool is_beyond_any_plan(struct planner *planner, const struct request *request)
{
    const struct fleet *fleet = planner->placer->fleet;
    struct tenants_of_host *all = arena_array(&planner->arena, fleet->host_count, sizeof *all);
    size_t count = 0;
    const struct host *host = fleet_host_after(fleet, NULL);
    for (; all && host && planner_spend(planner, 1); host = fleet_next_host(host))
        all[count++] = tenants_list(planner, host, &planner->arena);
    if (host)
        return false;
    struct totals demand = {0};
    add_demand(&demand, request, request->instances);
    for (size_t i = 0; i < count; i++)
        lift_leavers(planner, request, all[i], &demand);
    bool hopeless = exceeds_fleet(fleet, &demand) || has_no_fit(planner, request);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < all[i].count; j++)
            tenant_restore(planner, &all[i].items[j]);
    return hopeless;
}
