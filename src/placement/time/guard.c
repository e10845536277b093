#include "placement/time/guard.h"

#include "placement/search/search.h"
#include "placement/time/future.h"
#include "placement/time/kept.h"

struct trial {
    const struct query *query;
    struct host *host;
    struct promise *promise;
};

/* What reaches beyond the host has been counted by `kept`. */
static bool stands_beside(const struct trial *trial, struct placement *newcomers, size_t count)
{
    struct placer *placer = trial->query->placer;
    for (size_t i = 0; i < count; i++)
        if (text_equal(newcomers[i].host_name, trial->host->name))
            fleet_charge(placer->fleet, &newcomers[i]);
    struct status status;
    const struct terms terms = {.overlooks_promises = true,
                                .overlooks_quota = true,
                                .overlooks_resources = true,
                                .overlooks_group = true,
                                .overlooks_state = true};
    bool stands = future_has_room(placer, trial->promise, trial->host, terms, &status);
    if (!stands && status.code == STATUS_NO_MEMORY)
        search_fail(placer->search, STATUS_NO_MEMORY, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!newcomers[i].host)
            continue;
        fleet_uncharge(placer->fleet, &newcomers[i]);
        placement_link(&newcomers[i], trial->host);
    }
    return stands;
}

/* Returns whether it closed any. An amendment or a check has no other cards to turn to. */
static bool close_cards(const struct trial *trial, const struct placement *newcomer)
{
    struct placement part = *newcomer;
    part.grant_count = 0;
    const struct terms *terms = &trial->query->terms;
    if (terms->kept || terms->wanted || !stands_beside(trial, &part, 1))
        return false;
    bool any = false;
    for (part.grant_count = 1; part.grants < newcomer->grants + newcomer->grant_count;
         part.grants++) {
        if (stands_beside(trial, &part, 1))
            continue;
        part.grants->device->spared_for = trial->query->serial;
        any = true;
    }
    return any;
}

static void close_what_is_at_fault(const struct trial *trial, struct placement *newcomers,
                                   size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++)
        if (text_equal(newcomers[i].host_name, trial->host->name))
            any |= close_cards(trial, &newcomers[i]);
    trial->host->spared_by = trial->promise;
    if (!any)
        trial->host->spared_for = trial->query->serial;
}

static bool is_harmless(const struct trial *trial, struct placement *newcomers, size_t count)
{
    const struct query *query = trial->query;
    const struct placement *kept = query->terms.kept;
    if (kept && kept->allocation && names_contain(&trial->promise->blockers, kept->allocation->id))
        return true;
    struct future future = {query->placer, kept_moment(query, trial->promise), query->request,
                            &query->terms, .own = trial->promise};
    trial->promise->is_suspended = true;
    future_enter(&future, trial->host);
    bool harmless = future.arena.failed || stands_beside(trial, newcomers, count) ||
                    !stands_beside(trial, NULL, 0);
    if (!harmless)
        close_what_is_at_fault(trial, newcomers, count);
    trial->promise->is_suspended = false;
    struct status status;
    if (!future_leave(&future, &status))
        search_fail(query->search, STATUS_NO_MEMORY, NULL);
    return harmless && search_is_sound(query->search, &status);
}

/* Those who draw on a booking may come at any time, and of two that begin together either may be
 * the second. */
static bool may_come_after(const struct query *query, const struct placement *part)
{
    return !part->host || part->promise->is_booking ||
           part->promise->span.from_ms >= query->span.from_ms;
}

static bool accepts_on(const struct query *query, struct host *host, struct placement *newcomers,
                       size_t count)
{
    struct trial trial = {query, host, NULL};
    for (const struct placement *part = host->promised; part; part = part->next_promised) {
        if (part->promise == trial.promise || !may_come_after(query, part) ||
            !kept_binds_query(query, part->promise))
            continue;
        trial.promise = part->promise;
        if (!is_harmless(&trial, newcomers, count))
            return false;
    }
    return true;
}

bool guard_accepts(const struct query *query, struct placement *placements, size_t count)
{
    if (!query->is_timed)
        return true;
    bool accepts = true;
    placer_begin_request(query->placer);
    for (size_t i = 0; accepts && i < count; i++) {
        struct host *host = fleet_find_host(query->placer->fleet, placements[i].host_name);
        if (host->promised && placements_begin_host(&(struct placements){placements, count}, i))
            accepts = accepts_on(query, host, placements, count);
    }
    placer_end_request(query->placer);
    return accepts;
}

void guard_screen(const struct query *query)
{
    struct arena arena = {0};
    struct host *host;
    for (host = query->is_timed ? LIST_FIRST(&query->placer->fleet->spoken_for) : NULL; host;
         host = LIST_NEXT(host, among_spoken_for)) {
        struct assignment best;
        struct placement placement;
        struct status status;
        while (host->promised && query_passes_host(query, host) &&
               search_best(query, host, &best) &&
               picks_to_placement(query->request, host, best.picks, &arena, &placement, &status) &&
               !guard_accepts(query, &placement, 1))
            continue;
    }
    if (arena.failed)
        search_fail(query->search, STATUS_NO_MEMORY, NULL);
    arena_clear(&arena);
}

const struct promise *guard_reopen(struct query *query)
{
    if (!query->is_timed)
        return NULL;
    const struct host *host = LIST_FIRST(&query->placer->fleet->spoken_for);
    while (host && host->spared_for != query->serial)
        host = LIST_NEXT(host, among_spoken_for);
    const struct promise *kept_for = host ? host->spared_by : NULL;
    query->serial = ++query->placer->queries;
    guard_screen(query);
    return kept_for;
}
