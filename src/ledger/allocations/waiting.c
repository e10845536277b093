/* A waiting allocation is charged on top of those that must leave, so nobody else can take its
 * room. It starts once the placer would give it those cards, with its own charge lifted. */
#include "ledger/allocations/waiting.h"

#include <string.h>

#include "ledger/allocations/charges.h"
#include "ledger/allocations/transition.h"
#include "model/text.h"

typedef bool tenant_filter(const struct placement *tenant, const void *context);

static void add_tenants(const struct host *host, tenant_filter *chosen, const void *context,
                        struct arena *arena, struct names *ids)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (chosen(tenant, context))
            names_add(ids, arena, tenant->allocation->id);
    }
}

static bool settle_ids(const struct transaction *tx, const struct arena *arena, struct names *ids)
{
    return transaction_got_memory(tx, arena) && names_settle(ids, SIZE_MAX, "id", tx->status);
}

bool tenants_collect(const struct transaction *tx, const struct host *host, tenant_filter *chosen,
                     const void *context, struct arena *arena, struct names *ids)
{
    add_tenants(host, chosen, context, arena, ids);
    return settle_ids(tx, arena, ids);
}

static void add_waiting_users(const struct transaction *tx, const char *resource,
                              struct arena *arena, struct names *ids)
{
    for (struct allocation *waiter = NULL;
         (waiter = deadlines_waiter_after(&tx->ledger->deadlines, waiter));)
        if (request_use(waiter->request, resource))
            names_add(ids, arena, waiter->id);
}

/* The same among all that can be in an allocation's way, or it in theirs: those on its hosts and
 * those of its group. It need not be in the fleet. */
static bool collect_beside(const struct transaction *tx, const struct allocation *allocation,
                           tenant_filter *chosen, struct arena *arena, struct names *ids)
{
    struct names hosts = {0};
    const struct placement *part;
    for (size_t i = 0; (part = allocation_part(allocation, i)); i++)
        names_add(&hosts, arena, part->host_name);
    if (!settle_ids(tx, arena, &hosts))
        return false;
    for (size_t i = 0; i < hosts.count; i++)
        add_tenants(fleet_find_host(tx->fleet, hosts.items[i]), chosen, allocation, arena, ids);
    for (const struct placement *member = fleet_first_member(tx->fleet, allocation->request);
         member; member = fleet_next_member(member))
        if (chosen(member, allocation))
            names_add(ids, arena, member->allocation->id);
    return settle_ids(tx, arena, ids);
}

/* The same with those on any host, if it uses a counted resource. */
static bool collect_in_its_way(const struct transaction *tx, const struct allocation *waiter,
                               tenant_filter *chosen, struct arena *arena, struct names *ids)
{
    for (const struct allocation *other =
             waiter->request->use_count ? fleet_allocation_after(tx->fleet, NULL) : NULL;
         other; other = fleet_next_allocation(other))
        if (other->request->use_count && other->placements.count &&
            chosen(other->placements.items, waiter))
            names_add(ids, arena, other->id);
    return collect_beside(tx, waiter, chosen, arena, ids);
}

static bool is_waiting(const struct placement *tenant, const void *context)
{
    (void)context;
    return tenant->allocation->state == ALLOCATION_WAITING;
}

static bool is_leaving(const struct placement *tenant, const void *context)
{
    (void)context;
    return tenant->allocation->state == ALLOCATION_MOVING || tenant->allocation->evicted_by;
}

static bool is_victim(const struct placement *tenant, const void *waiter)
{
    return text_equal(tenant->allocation->evicted_by, ((const struct allocation *)waiter)->id);
}

/* A victim may have been chosen to free the project's quota and no card. */
static bool awaits_quota(const struct fleet *fleet, const struct placement *placement)
{
    const char *project = placement->request->project;
    if (!charges_exceeds_quota(fleet, project))
        return false;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &placement->host->tenants, on_host) {
        if (is_victim(tenant, placement->allocation) &&
            text_equal(tenant->request->project, project))
            return true;
    }
    return false;
}

/* If not, `why` has the reason. */
static bool may_start(const struct transaction *tx, const struct allocation *waiter,
                      bool ignores_state, struct status *why)
{
    const struct placements *placements = &waiter->placements;
    const struct entitlement booked = {.is_booked = true, .ignores_state = ignores_state};
    bool may = true;
    /* The reason is kept for the waiter's project to read, whoever is calling now. */
    bool was_discreet = placer_set_discreet(tx->ledger->placer, waiter->request->project != NULL);
    charges_lift(tx->fleet, placements);
    for (size_t i = 0; i < placements->count; i++) {
        may = may && placer_check(tx->ledger->placer, waiter->request, &placements->items[i],
                                  booked, NULL, NULL, why);
        fleet_charge(tx->fleet, &placements->items[i]);
    }
    placer_set_discreet(tx->ledger->placer, was_discreet);
    for (size_t i = 0; may && i < placements->count; i++)
        if (awaits_quota(tx->fleet, &placements->items[i]))
            return status_fail(why, STATUS_NO_FIT,
                               "project %s is over its quota until a victim leaves",
                               waiter->request->project);
    return may;
}

/* transition_record takes the mark off, since the waiter no longer wants them out. */
bool waiting_spare_victims(struct transaction *tx, const struct allocation *waiter)
{
    struct arena arena = {0};
    struct names ids = {0};
    bool done = collect_in_its_way(tx, waiter, is_victim, &arena, &ids);
    for (size_t i = 0; done && i < ids.count; i++) {
        struct allocation *victim = fleet_find_allocation(tx->fleet, ids.items[i]);
        done = transition_record(tx, (struct transition){STEP_SPARE, .before = victim,
                                                         .after = allocation_clone(victim)});
    }
    arena_clear(&arena);
    return done;
}

/* The text has one place, since it may change with every change on the host. */
static bool note_reason(struct transaction *tx, struct allocation *waiter, const struct status *why)
{
    if (!waiter->waiting_reason)
        waiter->waiting_reason = arena_array(&waiter->arena, 1, sizeof why->detail);
    waiter->arena.failed = false; /* the allocation is whole without it */
    if (!waiter->waiting_reason || why->code == STATUS_NO_MEMORY)
        return status_no_memory(tx->status);
    memcpy(waiter->waiting_reason, why->detail, strlen(why->detail) + 1);
    return true;
}

bool waiting_try(struct transaction *tx, struct allocation *waiter)
{
    struct status why;
    if (!may_start(tx, waiter, false, &why)) {
        tx->met_slow_waiter |= why.code == STATUS_SEARCH_LIMIT;
        return note_reason(tx, waiter, &why);
    }
    /* A failed commit may have undone the news of a sick card. A tick writes that, and tries again.
     */
    if (!RB_EMPTY(&tx->ledger->unsaved))
        return true;
    enum step step = waiter->request->ttl_seconds ? STEP_PROMOTE_TO_RESERVED : STEP_PROMOTE;
    return transition_record(tx, (struct transition){step, .before = waiter,
                                                     .after = allocation_clone(waiter)}) &&
           waiting_spare_victims(tx, waiter);
}

static bool promote_all(struct transaction *tx, const struct names *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        if (!waiting_try(tx, fleet_find_allocation(tx->fleet, ids->items[i])))
            return false;
    return true;
}

bool waiting_promote(struct transaction *tx, const char *host_name)
{
    if (RB_EMPTY(&tx->ledger->deadlines.waiters))
        return true;
    struct arena arena = {0};
    struct names ids = {0};
    const struct host *host = fleet_find_host(tx->fleet, host_name);
    bool done = tenants_collect(tx, host, is_waiting, NULL, &arena, &ids) && promote_all(tx, &ids);
    arena_clear(&arena);
    return done;
}

bool waiting_promote_users(struct transaction *tx, const char *resource)
{
    struct arena arena = {0};
    struct names ids = {0};
    add_waiting_users(tx, resource, &arena, &ids);
    bool done = settle_ids(tx, &arena, &ids) && promote_all(tx, &ids);
    arena_clear(&arena);
    return done;
}

/* Adds the ids of those that an allocation may be holding up. It need not be in the fleet. */
static bool collect_waiters(const struct transaction *tx, const struct allocation *allocation,
                            struct arena *arena, struct names *ids)
{
    if (RB_EMPTY(&tx->ledger->deadlines.waiters))
        return true;
    for (size_t i = 0; i < allocation->request->use_count; i++)
        add_waiting_users(tx, allocation->request->uses[i].resource, arena, ids);
    return collect_beside(tx, allocation, is_waiting, arena, ids);
}

bool waiting_try_all(struct transaction *tx)
{
    struct arena arena = {0};
    struct names ids = {0};
    for (struct allocation *waiter = NULL;
         ids.count < WAITERS_PER_TICK &&
         (waiter = deadlines_waiter_after(&tx->ledger->deadlines, waiter));)
        names_add(&ids, &arena, waiter->id);
    placer_begin_request(tx->ledger->placer);
    bool done = settle_ids(tx, &arena, &ids) && promote_all(tx, &ids);
    placer_end_request(tx->ledger->placer);
    arena_clear(&arena);
    return done;
}

bool waiting_promote_after(struct transaction *tx, const struct allocation *changed)
{
    struct arena arena = {0};
    struct names ids = {0};
    bool done = collect_waiters(tx, changed, &arena, &ids) && promote_all(tx, &ids);
    arena_clear(&arena);
    return done;
}

bool waiting_foresee(struct transaction *tx, const struct allocation *waiter, bool *will_have_room)
{
    struct arena arena = {0};
    struct names leavers = {0};
    bool done = collect_in_its_way(tx, waiter, is_leaving, &arena, &leavers);
    for (size_t i = 0; done && i < leavers.count; i++) {
        struct allocation *leaver = fleet_find_allocation(tx->fleet, leavers.items[i]);
        charges_vacate(tx->fleet, leaver, leaver->evicted_by != NULL);
    }
    struct status why;
    *will_have_room = may_start(tx, waiter, true, &why);
    for (size_t i = 0; done && i < leavers.count; i++)
        charges_restore(tx->fleet, fleet_find_allocation(tx->fleet, leavers.items[i]));
    arena_clear(&arena);
    return done &&
           (*will_have_room || why.code != STATUS_NO_MEMORY || status_no_memory(tx->status));
}

static bool waits_for_card_of(const struct allocation *waiter, const struct allocation *moving)
{
    for (size_t i = 0; i < waiter->placements.count; i++) {
        const struct placement *wanted = &waiter->placements.items[i];
        for (size_t j = 0; j < moving->destination.count; j++) {
            const struct placement *source =
                placements_find(&moving->placements, moving->destination.items[j].instance);
            for (size_t k = 0; source->host == wanted->host && k < wanted->grant_count; k++)
                if (placement_holds(source, &wanted->grants[k]))
                    return true;
        }
    }
    return false;
}

/* A rule that no move can satisfy, such as a dedication, hides from the foresight whether this move
 * matters. The cards tell then. */
bool waiting_collect_dependents(struct transaction *tx, const struct allocation *moving,
                                struct arena *arena, struct names *ids)
{
    struct names beside = {0};
    bool done = collect_waiters(tx, moving, arena, &beside);
    for (size_t i = 0; done && i < beside.count; i++) {
        const struct allocation *waiter = fleet_find_allocation(tx->fleet, beside.items[i]);
        bool will_have_room;
        done = waiting_foresee(tx, waiter, &will_have_room);
        if (will_have_room || waits_for_card_of(waiter, moving))
            names_add(ids, arena, waiter->id);
    }
    return done && transaction_got_memory(tx, arena);
}
