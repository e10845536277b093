/* The tenants of other hosts that could make room by giving up a counted resource. */
#include "model/resource.h"
#include "placement/planning/planner.h"

enum {
    SPARE_SHARERS = 12 /* for one scope, the fewest among which the cheapest are sought */
};

/* One instance's part of a scope that has no room for the request. */
struct holding {
    const struct scope *scope;
    int64_t priority; /* INT64_MAX if it can only move */
    int64_t amount;
    const struct placement *placement;
};

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left;
    const struct holding *b = right;
    if (a->scope != b->scope)
        return (uintptr_t)a->scope < (uintptr_t)b->scope ? -1 : 1;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    if (a->amount != b->amount)
        return a->amount > b->amount ? -1 : 1;
    int order = strcmp(a->placement->allocation->id, b->placement->allocation->id);
    return order ? order : a->placement->instance - b->placement->instance;
}

static void add_holdings(struct sharers *sharers, const struct query *query,
                         const struct eviction_terms *terms, const struct allocation *allocation,
                         const struct claim *claim, struct arena *arena)
{
    int64_t amount = request_use(allocation->request, claim->resource->name);
    bool is_victim = sharers->may_evict && can_be_evicted(terms, allocation, query->request);
    bool is_mover = claim->is_scoped && !terms && may_be_moved(allocation);
    if (!amount || !(is_victim || is_mover) || is_leaving(allocation))
        return;
    int64_t priority = is_victim ? plan_rank(terms, allocation, query->request) : INT64_MAX;
    for (size_t i = 0; i < allocation->placements.count; i++) {
        const struct placement *placement = &allocation->placements.items[i];
        const struct scope *scope = resource_scope(claim->resource, placement->host);
        if (!scope || claim_room(query, claim, scope))
            continue;
        sharers->items = arena_grow(arena, sharers->items, sharers->count, sizeof *sharers->items);
        sharers->count = sharers->items ? sharers->count + 1 : 0;
        if (sharers->items)
            sharers->items[sharers->count - 1] =
                (struct holding){scope, priority, amount, placement};
    }
}

struct sharers sharers_list(struct planner *planner, const struct request *request, bool may_evict,
                            struct arena *arena)
{
    struct sharers sharers = {.may_evict = may_evict};
    if (!request->use_count)
        return sharers;
    const struct fleet *fleet = planner->placer->fleet;
    struct query query;
    if (planner_open_query(planner, &query, request, (struct terms){0})) {
        sharers.claim_count = query.claim_count;
        memcpy(sharers.claims, query.claims, query.claim_count * sizeof *query.claims);
        for (const struct allocation *allocation = fleet_allocation_after(fleet, NULL); allocation;
             allocation = fleet_next_allocation(allocation))
            for (size_t i = 0; allocation->request->use_count && i < query.claim_count; i++)
                add_holdings(&sharers, &query, planner->terms, allocation, &query.claims[i], arena);
    }
    planner_close_query(planner, &query, true);
    planner->out_of_memory |= arena->failed;
    if (sharers.count)
        qsort(sharers.items, sharers.count, sizeof *sharers.items, compare_holdings);
    planner_spend(planner, (int64_t)(fleet->allocation_count + sharers.count));
    return sharers;
}

/* The first holding in the host's scope, or NULL. */
static const struct holding *first_beside(const struct sharers *sharers, const struct claim *claim,
                                          const struct host *host)
{
    const struct scope *scope = resource_scope(claim->resource, host);
    size_t low = 0;
    for (size_t high = sharers->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)sharers->items[middle].scope < (uintptr_t)scope)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sharers->count && sharers->items[low].scope == scope ? &sharers->items[low] : NULL;
}

bool sharers_may_help(const struct sharers *sharers, const struct host *host, int64_t *low_priority)
{
    bool any = false;
    for (size_t i = 0; sharers->count && i < sharers->claim_count; i++) {
        const struct holding *first = first_beside(sharers, &sharers->claims[i], host);
        any |= first != NULL;
        if (first)
            *low_priority = amount_min(*low_priority, first->priority);
    }
    return any;
}

struct gathering {
    struct planner *planner;
    struct tenants_of_host *tenants;
    struct arena *arena;
    bool is_complete;
};

/* An allocation is one tenant here. If it has instances on several hosts, they are evicted
 * together, or else only those of one host move. Returns whether the holding leaves with it. */
static bool gather(struct gathering *gathering, const struct holding *holding, bool may_move)
{
    const struct placement *placement = holding->placement;
    struct tenants_of_host *tenants = gathering->tenants;
    struct tenant *tenant = tenants->items;
    while (tenant < tenants->items + tenants->count && tenant->allocation != placement->allocation)
        tenant++;
    planner_spend(gathering->planner, 1 + (int64_t)tenants->count / 8);
    if (tenant == tenants->items + tenants->count) {
        struct tenant *items =
            arena_grow(gathering->arena, tenants->items, tenants->count, sizeof *tenants->items);
        if (!items)
            return false;
        tenants->items = items;
        tenant = &items[tenants->count++];
        *tenant = tenant_of(placement);
        tenant->can_move = false;
    }
    if (tenant->is_whole || text_equal(tenant->host_name, placement->host_name)) {
        tenant->can_move |= may_move && !tenant->is_whole && may_be_moved(tenant->allocation);
        return true;
    }
    gathering->is_complete &= !may_be_moved(tenant->allocation);
    tenant->is_whole = holding->priority != INT64_MAX;
    tenant->can_move &= !tenant->is_whole;
    return tenant->is_whole;
}

bool sharers_add(struct planner *planner, const struct sharers *sharers, const struct host *host,
                 struct tenants_of_host *tenants, struct arena *arena)
{
    if (!sharers->count)
        return true;
    /* Only what arena_grow has made can grow. */
    struct tenants_of_host own = *tenants;
    *tenants = (struct tenants_of_host){0};
    for (size_t i = 0; i < own.count; i++) {
        struct tenant *items = arena_grow(arena, tenants->items, i, sizeof *items);
        if (!items)
            return false;
        items[i] = own.items[i];
        *tenants = (struct tenants_of_host){items, i + 1};
    }
    struct gathering gathering = {planner, tenants, arena, true};
    for (const struct claim *claim = sharers->claims;
         claim < sharers->claims + sharers->claim_count; claim++) {
        const struct holding *first = first_beside(sharers, claim, host), *at = first;
        if (!first)
            continue;
        int64_t lacking = first->scope->used + claim->amount - claim->resource->limit;
        for (; at < sharers->items + sharers->count && at->scope == first->scope; at++) {
            if ((lacking <= 0 && at - first >= SPARE_SHARERS) || !planner_spend(planner, 1)) {
                gathering.is_complete = false;
                break;
            }
            if (gather(&gathering, at, claim->is_scoped))
                lacking -= at->amount;
        }
    }
    return gathering.is_complete;
}

bool sharers_cannot_free(const struct fleet *fleet, const struct request *request,
                         const struct eviction_terms *terms)
{
    for (const struct use *use = request->uses; use < request->uses + request->use_count; use++) {
        const struct resource *resource = fleet_find_resource(fleet, use->resource);
        if (!resource || !use->amount || resource_is_scoped(resource))
            continue;
        int64_t total = use->amount * request->instances;
        for (const struct allocation *stays = fleet_allocation_after(fleet, NULL); stays;
             stays = fleet_next_allocation(stays))
            if (!is_leaving(stays) && !can_be_evicted(terms, stays, request))
                total +=
                    request_use(stays->request, use->resource) * (int64_t)stays->placements.count;
        if (total > resource->limit)
            return true;
    }
    return false;
}
