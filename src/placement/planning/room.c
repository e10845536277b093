/* A plan for a request: room is cleared for one instance after the other. */
#include "placement/batch/batch.h"
#include "placement/planning/planner.h"

enum {
    MOST_INSTANCES_BLAMED =
        16,               /* beyond, the search is long and few of the pinned could be named */
    ROOM_FOR_A_COUNT = 48 /* in a detail, of the pinned that it does not name */
};

/* For several instances, a destination may take the room that a later instance needs, and waiting
 * may leave a mover nowhere to go. So these are tried in turn. */
enum approach {
    DESTINATIONS_LAST,
    DESTINATIONS_AT_ONCE,
    DESTINATIONS_LAST_OR_EVICT
};

struct progress {
    struct planner *planner;
    const struct request *request;
    enum approach approach;
    struct placement *placements; /* charged */
    size_t placed;
    struct tenants_of_host *cleared; /* the leavers are lifted and their destinations charged */
    size_t cleared_count;
    bool depends_on_order;
    bool proven; /* that nothing cheaper would have placed the last instance */
};

static void enter(struct progress *progress, const struct vacancy *vacancy)
{
    struct planner *planner = progress->planner;
    planner_close_host(planner, vacancy->host);
    progress->cleared[progress->cleared_count++] = vacancy->tenants;
    for (size_t i = 0; i < vacancy->tenants.count; i++) {
        struct tenant *tenant = &vacancy->tenants.items[i];
        if (tenant->fate == FATE_EVICTED)
            tenant_evict(planner, tenant);
        if (tenant->fate == FATE_MOVES) {
            tenant_close_hosts(planner, tenant);
            tenant_lift(planner, tenant);
        }
        if (progress->approach != DESTINATIONS_AT_ONCE)
            tenant->to.count = 0;
        tenant_charge_destination(planner, tenant, true);
    }
}

static bool send_off(struct progress *progress, struct tenant *tenant)
{
    if (tenant->fate != FATE_MOVES)
        return true;
    if (relocate(progress->planner, tenant, 1) == FOUND) {
        tenant_charge_destination(progress->planner, tenant, true);
        return true;
    }
    tenant->fate = FATE_EVICTED;
    return progress->approach == DESTINATIONS_LAST_OR_EVICT &&
           can_be_evicted(progress->planner->terms, tenant->allocation, progress->request);
}

static bool send_off_movers(struct progress *progress)
{
    for (size_t i = 0; i < progress->cleared_count; i++)
        for (size_t j = 0; j < progress->cleared[i].count; j++)
            if (!send_off(progress, &progress->cleared[i].items[j]))
                return false;
    return true;
}

static bool place_next(struct progress *progress)
{
    struct planner *planner = progress->planner;
    struct placement *placement = &progress->placements[progress->placed];
    if (planner_place(planner, progress->request, false, placement) != FOUND) {
        struct vacancy vacancy = vacancy_find(planner, progress->request);
        progress->proven = cost_compare(vacancy.cost, vacancy.undecided) <= 0;
        if (!vacancy.host || planner->arena.failed)
            return false;
        enter(progress, &vacancy);
        *placement = vacancy.placement;
    }
    placement->instance = (int32_t)progress->placed++;
    placement->comes_later = true;
    fleet_charge(planner->placer->fleet, placement);
    /* Moves are booked before the request is. */
    if (progress->depends_on_order)
        planner_close_host(planner, placement->host);
    return true;
}

/* Whether each instance may still have its cards, though a tenant that a rule needed beside it may
 * have left for a later one. */
static bool still_holds(struct progress *progress)
{
    struct placer *placer = progress->planner->placer;
    for (size_t i = 0; i < progress->placed; i++)
        fleet_uncharge(placer->fleet, &progress->placements[i]);
    struct status status = {0};
    bool holds = true;
    for (size_t i = 0; i < progress->placed; i++) {
        holds = holds && placer_check(placer, progress->request, &progress->placements[i],
                                      (struct entitlement){0}, NULL, NULL, &status);
        fleet_charge(placer->fleet, &progress->placements[i]);
    }
    progress->planner->out_of_memory |= status.code == STATUS_NO_MEMORY;
    return holds;
}

static void restore_fleet(struct progress *progress)
{
    struct planner *planner = progress->planner;
    for (size_t i = 0; i < progress->placed; i++)
        fleet_uncharge(planner->placer->fleet, &progress->placements[i]);
    for (size_t i = 0; i < progress->cleared_count; i++) {
        for (size_t j = 0; j < progress->cleared[i].count; j++) {
            tenant_charge_destination(planner, &progress->cleared[i].items[j], false);
            tenant_restore(planner, &progress->cleared[i].items[j]);
        }
    }
}

/* Only the tenants of the chosen host and its scopes are asked to leave. That is all that can help,
 * unless a group or a quota ties the request to other hosts. */
static bool is_local(const struct placer *placer, const struct request *request)
{
    const struct group *group = &request->group;
    return !fleet_find_quota(placer->fleet, request->project) &&
           (!fleet_first_member(placer->fleet, request) ||
            (group->rule == GROUP_APART && strcmp(group->over, "host") == 0));
}

static void write_plan(const struct progress *progress, struct plan *plan)
{
    tenants_write_plan(progress->planner, progress->cleared, progress->cleared_count, plan);
    plan->placements =
        placements_copy(&plan->arena, &(struct placements){progress->placements, progress->placed});
    plan_link_devices(progress->planner->placer->fleet, plan);
    plan->minimal = (plan->move_count == 1 && plan->eviction_count == 0) ||
                    (progress->proven && !progress->planner->proves_nothing &&
                     progress->request->instances == 1 &&
                     is_local(progress->planner->placer, progress->request));
}

static bool attempt(struct progress *progress, enum approach approach)
{
    size_t instances = (size_t)progress->request->instances;
    progress->approach = approach;
    progress->placed = progress->cleared_count = 0;
    progress->planner->closed = (struct names){0};
    bool found = progress->placements && progress->cleared;
    while (found && progress->placed < instances)
        found = place_next(progress);
    found = found && (approach == DESTINATIONS_AT_ONCE || send_off_movers(progress));
    found = found && (!progress->planner->proves_nothing || still_holds(progress));
    restore_fleet(progress);
    return found;
}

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
        tenant->can_move &= !planner->terms;
        bool is_victim = can_be_evicted(planner->terms, tenant->allocation, request);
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
    bool opened = query_open(&query, planner->placer, request,
                             (struct terms){.overlooks_reserve = true}, &status);
    bool fits = opened && placements && batch_place(&batch);
    query_close(&query);
    return !fits && status.code == STATUS_NO_FIT;
}

/* True only if no moves and evictions at all would let the request fit. It is for a batch, when
 * clearing room instance by instance has found none. */
static bool has_no_plan(struct planner *planner, const struct request *request)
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
    bool is_proven = exceeds_fleet(fleet, &demand) || has_no_fit(planner, request);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < all[i].count; j++)
            tenant_restore(planner, &all[i].items[j]);
    return is_proven;
}

/* No move makes another domain, so a group that is kept apart cannot outnumber them. */
static bool lacks_domains(const struct fleet *fleet, const struct request *request)
{
    if (!request->group.name || request->group.rule != GROUP_APART)
        return false;
    struct digest_map *seen = NULL;
    int32_t lacking = request->instances;
    for (const struct host *host = fleet_host_after(fleet, NULL); host && lacking;
         host = fleet_next_host(host)) {
        const char *domain = host_domain(host, request->group.over);
        if (domain && !digest_map_find(seen, domain_key(domain)))
            lacking = digest_map_enter(&seen, domain_key(domain), 0) ? lacking - 1 : 0;
    }
    digest_map_clear(&seen);
    return lacking > 0;
}

static bool refuse(bool proven, struct status *status)
{
    if (proven)
        return status_fail(status, STATUS_NO_FIT,
                           "moving what is movable and evicting what has a lower priority would "
                           "not make room");
    return status_fail(status, STATUS_SEARCH_LIMIT,
                       "no plan was found within the search's limit, though one may exist; ask "
                       "for fewer instances at once, or name the hosts to consider");
}

static bool clear_room(struct placer *placer, const struct request *request,
                       const struct eviction_terms *terms, bool overlooks_pins, struct plan *plan,
                       struct status *status)
{
    if (lacks_domains(placer->fleet, request) || sharers_cannot_free(placer->fleet, request, terms))
        return refuse(true, status);

    size_t instances = (size_t)request->instances;
    struct planner planner = planner_start(placer);
    planner.terms = terms;
    planner.overlooks_pins = overlooks_pins;
    struct progress progress = {
        .planner = &planner,
        .request = request,
        .depends_on_order = planner_needs_of(&planner, request).depends_on_order,
        .placements = arena_array(&planner.arena, instances, sizeof *progress.placements),
        .cleared = arena_array(&planner.arena, instances, sizeof *progress.cleared)};
    bool found = (instances > 1 && attempt(&progress, DESTINATIONS_LAST)) ||
                 attempt(&progress, DESTINATIONS_AT_ONCE) ||
                 (instances > 1 && attempt(&progress, DESTINATIONS_LAST_OR_EVICT));
    if (found)
        write_plan(&progress, plan);
    bool proven = !found && !planner.proves_nothing &&
                  ((progress.placed == 0 && progress.proven) || has_no_plan(&planner, request));
    planner.out_of_memory |= plan->arena.failed;
    return planner_finish(&planner, status) && (found || refuse(proven, status));
}

static bool keeps_room_for_another(const struct fleet *fleet)
{
    const struct promise *promise = TAILQ_FIRST(&fleet->promises);
    while (promise && promise->is_suspended)
        promise = TAILQ_NEXT(promise, in_fleet);
    return promise != NULL;
}

static bool find_plan(struct placer *placer, const struct request *request,
                      const struct eviction_terms *terms, struct plan *plan, struct status *status)
{
    plan->minimal = true;
    if (placer_decide(placer, request, &plan->arena, &plan->placements, status)) {
        plan_link_devices(placer->fleet, plan);
        return true;
    }
    if (status->code != STATUS_NO_FIT)
        return false;
    const struct fleet *fleet = placer->fleet;
    struct request later = *request;
    later.starts_later = true;
    bool found = clear_room(placer, &later, terms, false, plan, status);
    for (size_t i = 0; found && i < plan->placements.count; i++)
        plan->placements.items[i].request = request;
    if (!found && status->code == STATUS_NO_FIT &&
        (fleet->window_count || keeps_room_for_another(fleet)))
        text_append(status->detail, sizeof status->detail,
                    "; a plan starts at no fixed time, so it takes nothing that is kept for "
                    "another or has maintenance ahead");
    return found;
}

bool plan_request(struct placer *placer, const struct request *request, struct plan *plan,
                  struct status *status)
{
    placer_begin_request(placer);
    bool found = find_plan(placer, request, NULL, plan, status);
    placer_end_request(placer);
    return found;
}

/* Which of its pins keep it from that move. */
static unsigned pins_against_move(struct placer *placer, const struct allocation *mover,
                                  const struct move *move, struct arena *arena)
{
    const struct placements *held = &mover->placements;
    const char *source = placements_find(held, move->to.items->instance)->host_name;
    const struct request onward = request_to_leave(mover, source, arena);
    const unsigned all = pins_of(mover->request);
    for (size_t i = 0; i < held->count; i++)
        if (text_equal(held->items[i].host_name, source))
            fleet_uncharge(placer->fleet, &held->items[i]);
    unsigned pins = pins_firm(placer->fleet, &onward, all) | pins_in_the_way(placer, &onward, all);
    for (size_t i = 0; i < held->count; i++)
        if (text_equal(held->items[i].host_name, source))
            fleet_charge(placer->fleet, &held->items[i]);
    return pins;
}

void plan_blame_pins(struct placer *placer, const struct request *request, struct status *status)
{
    struct request later = *request;
    later.starts_later = true;
    struct plan plan = {0};
    struct status why;
    placer_begin_request(placer);
    bool found = !placer->is_discreet && request->instances <= MOST_INSTANCES_BLAMED &&
                 clear_room(placer, &later, NULL, true, &plan, &why);
    int64_t said = 0, unsaid = 0;
    for (size_t i = 0; found && i < plan.move_count; i++) {
        const struct allocation *mover = fleet_find_allocation(placer->fleet, plan.moves[i].id);
        unsigned pins = pins_against_move(placer, mover, &plan.moves[i], &plan.arena);
        if (!pins || plan.arena.failed)
            continue;
        char sentence[STATUS_DETAIL_SIZE] = "";
        text_append(sentence, sizeof sentence,
                    said ? ". So would %s, but it " : ". %s would have to move, but it ",
                    mover->id);
        pins_say(sentence, mover, pins);
        bool fits =
            strlen(status->detail) + strlen(sentence) + ROOM_FOR_A_COUNT < STATUS_DETAIL_SIZE;
        text_append(status->detail, sizeof status->detail, "%s", fits ? sentence : "");
        said += fits;
        unsaid += !fits;
    }
    if (unsaid)
        text_append(status->detail, sizeof status->detail, ". %s%s in the way %s pinned",
                    text_grouped(unsaid).text, said ? " more" : "", unsaid == 1 ? "is" : "are");
    placer_end_request(placer);
    arena_clear(&plan.arena);
}

static bool add_certain(const struct fleet *fleet, const struct request *request,
                        const struct eviction_terms *terms, struct plan *plan,
                        struct status *status)
{
    for (size_t i = 0; i < terms->certain.count; i++) {
        const struct allocation *victim = fleet_find_allocation(fleet, terms->certain.items[i]);
        if (!victim || !can_be_evicted(terms, victim, request))
            return status_fail(status, STATUS_NO_FIT, "%s cannot be evicted",
                               terms->certain.items[i]);
        plan->evictions = arena_grow(&plan->arena, plan->evictions, i, sizeof *plan->evictions);
        if (!plan->evictions)
            return status_no_memory(status);
        plan->evictions[plan->eviction_count++] =
            (struct eviction){arena_text(&plan->arena, victim->id), victim->generation};
    }
    return !plan->arena.failed || status_no_memory(status);
}

static void charge_certain(struct fleet *fleet, const struct names *ids, bool charge)
{
    for (size_t i = 0; i < ids->count; i++) {
        const struct placements *held = &fleet_find_allocation(fleet, ids->items[i])->placements;
        for (size_t j = 0; j < held->count; j++)
            (charge ? fleet_charge : fleet_uncharge)(fleet, &held->items[j]);
    }
}

bool plan_evictions(struct placer *placer, const struct request *request,
                    const struct eviction_terms *terms, struct plan *plan, struct status *status)
{
    if (!add_certain(placer->fleet, request, terms, plan, status))
        return false;
    struct request asked = *request;
    asked.starts_later = terms->certain.count > 0;
    placer_begin_request(placer);
    charge_certain(placer->fleet, &terms->certain, false);
    bool found = find_plan(placer, &asked, terms, plan, status);
    charge_certain(placer->fleet, &terms->certain, true);
    placer_end_request(placer);
    for (size_t i = 0; found && i < plan->placements.count; i++)
        plan->placements.items[i].request = request;
    return found;
}
