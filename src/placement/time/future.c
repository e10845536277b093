#include "placement/time/future.h"

#include "model/resource.h"
#include "placement/time/kept.h"

enum {
    MINUTE_MS = 60000,
    MOST_MINUTES = 1000000,
    COST_OF_A_HOLDER = 1000 /* that is open-ended; a full card costs twice as much */
};

static bool note(struct future *future, struct future_change change)
{
    struct future_change *changes =
        arena_grow(&future->arena, future->changes, future->count, sizeof *changes);
    if (!changes)
        return false;
    future->changes = changes;
    changes[future->count++] = change;
    return true;
}

static bool has_left(const struct future *future, const struct placement *tenant)
{
    const struct promise *own = future->own;
    return (tenant->allocation || tenant->promise) &&
           (tenant_end(future->placer->fleet, tenant) <= future->at_ms ||
            (own &&
             (tenant->promise == own || promise_is_drawn_by(own, tenant) ||
              (tenant->allocation && names_contain(&own->blockers, tenant->allocation->id)))));
}

static void lift(struct future *future, struct placement *tenant)
{
    if (note(future, (struct future_change){tenant->host, tenant, .is_lifted = true}))
        fleet_uncharge(future->placer->fleet, tenant);
}

/* At a known time, a card that is busy until then is better than one that is idle now. Without one,
 * a card is the better the less must leave it. The lowest bit is left to the caller. */
static void rate_cards(const struct future *future, const struct placement *holder, int64_t end_ms)
{
    int64_t minutes = (end_ms - future->placer->fleet->now_ms) / MINUTE_MS;
    for (size_t i = 0; i < holder->grant_count; i++) {
        struct device *card = holder->grants[i].device;
        if (!card)
            continue;
        int64_t appeal;
        if (future->at_ms != TIME_NEVER)
            appeal = amount_max(card->appeal, 2 * (1 + amount_min(minutes, MOST_MINUTES)));
        else if (end_ms == TIME_NEVER)
            appeal = -2 * (COST_OF_A_HOLDER + device_fill(card, &card->use, COST_OF_A_HOLDER));
        else
            appeal = amount_min(card->appeal, minutes > 60 ? -2 : 0);
        card->appeal = (int32_t)appeal;
    }
}

static void reopen(struct future *future, struct host *host, bool *cordoned, struct span window)
{
    if (*cordoned && span_covers(window, future->placer->fleet->now_ms) &&
        window.until_ms <= future->at_ms && future->at_ms != TIME_NEVER &&
        note(future, (struct future_change){host, .cordoned = cordoned}))
        *cordoned = false;
}

static bool is_drawn_on(const struct host *host, const struct placement *part)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (!tenant->allocation || !promise_is_drawn_by(part->promise, tenant))
            continue;
        bool meets = !part->grant_count || !tenant->grant_count;
        for (size_t i = 0; i < part->grant_count; i++)
            meets |= placement_is_on(tenant, part->grants[i].device);
        if (meets)
            return true;
    }
    return false;
}

/* The rule `kept` counts all promises. These are charged too, so that a site's rules see them as
 * holders, unless one who draws on the part is there in its place. */
static bool will_hold(const struct future *future, const struct host *host,
                      const struct placement *part)
{
    const struct fleet *fleet = future->placer->fleet;
    const struct promise *promise = part->promise;
    struct status status;
    return !part->host && !promise->is_vague && future->at_ms != TIME_NEVER &&
           kept_binds(fleet, promise, future->terms, future->request,
                      (struct span){future->at_ms, future->at_ms + 1}) &&
           fleet_knows(fleet, part, &status) && !(promise->is_booking && is_drawn_on(host, part));
}

void future_enter(struct future *future, struct host *host)
{
    struct fleet *fleet = future->placer->fleet;
    size_t count_before = future->count;
    reopen(future, host, &host->cordoned, host->window);
    for (struct device *card = host->devices; card < host->devices + host->device_count; card++) {
        card->appeal = 0;
        reopen(future, host, &card->cordoned, card->window);
    }
    struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (has_left(future, tenant))
            rate_cards(future, tenant, tenant_end(fleet, tenant));
    }
    fleet->muted = host;
    for (struct placement *next = LIST_FIRST(&host->tenants); (tenant = next);) {
        next = LIST_NEXT(tenant, on_host);
        if (has_left(future, tenant))
            lift(future, tenant);
    }
    for (struct placement *part = host->promised; part; part = part->next_promised) {
        if (will_hold(future, host, part) &&
            note(future, (struct future_change){host, part, NULL, false}))
            fleet_charge(fleet, part);
        else if (part->until_ms <= future->at_ms && future->at_ms != TIME_NEVER)
            rate_cards(future, part, part->until_ms);
    }
    fleet->muted = NULL;
    if (future->count > count_before)
        fleet_refresh_host(fleet, host);
}

bool future_has_relatives(const struct fleet *fleet, const struct request *request, bool by_quota)
{
    return request->use_count || request->group.name ||
           (by_quota && fleet_find_quota(fleet, request->project));
}

static struct digest scope_key(const struct resource *resource, const struct host *host)
{
    const char *name = resource_scope_name(resource, host);
    struct digest key = address_key(resource);
    digest_text(&key, name);
    return key;
}

static bool is_kin(const struct request *request, const struct request *other, bool by_quota)
{
    return (by_quota ||
            (request->group.name && text_equal(request->group.name, other->group.name))) &&
           text_equal(request->project, other->project);
}

static bool shares_scope(const struct future *future, struct digest_map *scopes,
                         const struct placement *other)
{
    for (size_t i = 0; scopes && i < other->request->use_count; i++) {
        const struct resource *resource =
            fleet_find_resource(future->placer->fleet, other->request->uses[i].resource);
        if (resource && digest_map_find(scopes, scope_key(resource, other->host)))
            return true;
    }
    return false;
}

static int64_t next_promise_end(const struct future *future)
{
    int64_t next_ms = TIME_NEVER;
    const struct promise *promise;
    TAILQ_FOREACH(promise, &future->placer->fleet->promises, in_fleet) {
        if (!promise->is_vague && promise->span.until_ms > future->at_ms &&
            (is_kin(future->request, promise->request, true) || promise->request->use_count))
            next_ms = amount_min(next_ms, promise->span.until_ms);
    }
    return next_ms;
}

int64_t future_enter_relatives(struct future *future, struct host_set hosts, bool by_quota)
{
    const struct fleet *fleet = future->placer->fleet;
    const struct request *request = future->request;
    struct digest_map *scopes = NULL;
    for (size_t i = 0; i < request->use_count; i++) {
        const struct resource *resource = fleet_find_resource(fleet, request->uses[i].resource);
        for (size_t j = 0; resource && j < hosts.count; j++)
            future->arena.failed |=
                !digest_map_enter(&scopes, scope_key(resource, hosts.items[j]), 0);
    }
    by_quota = by_quota && fleet_find_quota(fleet, request->project);
    int64_t next_ms = next_promise_end(future);
    for (struct allocation *holder = fleet_allocation_after(fleet, NULL); holder;
         holder = fleet_next_allocation(holder)) {
        bool is_relative = is_kin(request, holder->request, by_quota);
        struct placement *tenant;
        for (size_t i = 0; (tenant = allocation_part(holder, i)); i++) {
            if (!tenant->host || !(is_relative || shares_scope(future, scopes, tenant)))
                continue;
            if (has_left(future, tenant))
                lift(future, tenant);
            else
                next_ms = amount_min(next_ms, tenant_end(fleet, tenant));
        }
    }
    digest_map_clear(&scopes);
    return next_ms;
}

bool future_leave(struct future *future, struct status *status)
{
    struct fleet *fleet = future->placer->fleet;
    while (future->count > 0) {
        const struct future_change *change = &future->changes[--future->count];
        fleet->muted = change->host;
        if (change->cordoned)
            *change->cordoned = true;
        else if (!change->is_lifted)
            fleet_uncharge(fleet, change->placement);
        else if (!change->placement->host)
            fleet_charge(fleet, change->placement);
        fleet->muted = NULL;
        if (future->count == 0 || change[-1].host != change->host)
            fleet_refresh_host(fleet, change->host);
    }
    bool is_whole = !future->arena.failed;
    arena_clear(&future->arena);
    future->changes = NULL;
    return is_whole || status_no_memory(status);
}

bool future_has_room(struct placer *placer, struct promise *promise, const struct host *host,
                     struct terms terms, struct status *status)
{
    struct placement *parts = promise->placements.items;
    size_t count = promise->placements.count, done = 0;
    bool has_room = true;
    for (; has_room && done < count; done++) {
        if (host && !text_equal(parts[done].host_name, host->name))
            continue;
        has_room =
            placer_check_terms(placer, promise->request, &parts[done], terms, NULL, NULL, status);
        if (has_room && done + 1 < count)
            fleet_charge(placer->fleet, &parts[done]);
    }
    while (done-- > 0)
        if (parts[done].host && (!host || parts[done].host == host))
            fleet_uncharge(placer->fleet, &parts[done]);
    return has_room;
}
