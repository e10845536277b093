#include "placement/time/soonest.h"

#include <stdlib.h>

#include "placement/explain.h"
#include "placement/rules/rules.h"
#include "placement/search/search.h"
#include "placement/time/future.h"
#include "placement/time/outlook.h"

enum {
    SPARE_HOSTS = 16, /* among which the nearest to free is chosen, beyond those needed */
    ALLOCATIONS_PER_VISIT = 256, /* a walk over so many takes as long */
    HOSTS_EXPLAINED = 16
};

/* What a walk over the hosts has found so far. */
struct sweep {
    struct seeking *seeking;
    const struct request *request;
    struct fleet *fleet;
    struct outlook *outlook;
    struct query idle;           /* for what no release changes */
    struct digest_map *hardware; /* whether an idle host of that kind can take an instance */
    struct host_set samples;     /* that cannot */
    struct host_set hosts;       /* that had room when they were last visited */
    struct digest_map *rooms;    /* of each of them, for so many instances */
    int64_t room;                /* in all */
    int64_t floor_ms;            /* before which the request is refused wherever it goes */
    int64_t relatives_ms;        /* when one leaves after the last attempt, or TIME_NEVER */
    bool is_late;                /* a place without a time comes after all promises that end */
    bool has_failed;             /* for another cause than a lack of room */
    struct arena arena;
};

static bool run_out_of_memory(struct sweep *sweep)
{
    sweep->has_failed = true;
    return status_no_memory(sweep->seeking->status);
}

static void add_host(struct sweep *sweep, struct host_set *set, struct host *host)
{
    struct host **items = (struct host **)arena_grow(&sweep->arena, (void *)set->items, set->count,
                                                     sizeof(struct host *));
    if (!items) {
        run_out_of_memory(sweep);
        return;
    }
    items[set->count] = host;
    *set = (struct host_set){items, set->count + 1};
}

static struct span span_from(const struct sweep *sweep, int64_t at_ms)
{
    const struct seeking *seeking = sweep->seeking;
    if (at_ms == TIME_NEVER && sweep->is_late)
        return (struct span){TIME_VAGUE, TIME_NEVER};
    if (at_ms == TIME_NEVER)
        at_ms = amount_max(seeking->from_ms, sweep->fleet->now_ms + seeking->loan_ms);
    if (seeking->length_ms == TIME_NEVER)
        return (struct span){at_ms, TIME_NEVER};
    return (struct span){at_ms, seeking->length_ms
                                    ? at_ms + seeking->length_ms
                                    : lease_end(sweep->fleet, sweep->request, at_ms)};
}

static struct future future_at(const struct sweep *sweep, int64_t at_ms)
{
    return (struct future){sweep->seeking->placer, at_ms, sweep->request, &sweep->seeking->terms,
                           .own = NULL};
}

/* Ends a question that was put to a future, and returns its answer if that can be trusted. */
static bool conclude(struct sweep *sweep, struct future *future, bool yes)
{
    struct status *status = sweep->seeking->status;
    bool is_sound = search_is_sound(sweep->seeking->placer->search, status);
    sweep->has_failed |= !future_leave(future, status) || !is_sound;
    return yes && !sweep->has_failed;
}

static bool is_refused_for_good(const struct sweep *sweep, const struct host *host)
{
    const struct query *query = &sweep->idle;
    for (enum rule_group group = RULES_OF_CLASS; group <= RULES_OF_CARD; group++) {
        for (size_t i = 0; i < query->rules[group].count; i++) {
            const struct rule *rule = query->chain->rules[query->rules[group].positions[i]];
            const struct question asked = question_for(rule, query, host);
            if (rule->is_lasting &&
                (rule->host ? rule->host(&asked) : rule->shortfall && rule->shortfall(&asked)))
                return true;
        }
    }
    return false;
}

static bool may_open(const struct sweep *sweep, const struct host *host)
{
    return host_is_open(host) || sweep->seeking->terms.overlooks_state ||
           span_covers(host->window, sweep->fleet->now_ms);
}

/* Whether it could take an instance if it were idle. Without bars, and by the built-in rules, that
 * holds for all hosts with its hardware. */
static bool is_hopeful(struct sweep *sweep, const struct outlook_row *row)
{
    const struct query *idle = &sweep->idle;
    const struct digest key = {.low = row->hardware};
    const int64_t *known = digest_map_find(sweep->hardware, key);
    struct host *host = row->host;
    search_renew(idle->search, sweep->fleet->host_count);
    if ((known && !*known) || !may_open(sweep, host) || is_refused_for_good(sweep, host))
        return false;
    if (known || idle->card_by_card || idle->is_timed)
        return true;
    struct future future = future_at(sweep, TIME_NEVER);
    struct assignment best;
    future_enter(&future, host);
    bool is_typical = !host->bars;
    bool fits = query_passes_plainly(idle, host) && search_best_plainly(idle, host, &best);
    sweep->seeking->visits--;
    if (!conclude(sweep, &future, true) || !is_typical)
        return !sweep->has_failed;
    if (!fits && sweep->samples.count < HOSTS_EXPLAINED)
        add_host(sweep, &sweep->samples, host);
    return digest_map_enter(&sweep->hardware, key, fits) ? fits : run_out_of_memory(sweep);
}

/* For how many instances the host may have room, without regard to other hosts. */
static int32_t visit(struct sweep *sweep, struct host *host, int64_t at_ms)
{
    struct seeking *seeking = sweep->seeking;
    const struct span span = span_from(sweep, at_ms);
    struct terms terms = seeking->terms;
    terms.span = &span;
    terms.is_for_one = terms.overlooks_resources = terms.overlooks_group = true;
    terms.overlooks_quota = true;
    struct future future = future_at(sweep, at_ms);
    future_enter(&future, host);
    struct query query;
    sweep->has_failed |=
        !query_open(&query, seeking->placer, sweep->request, terms, seeking->status);
    int32_t room =
        !sweep->has_failed && query_passes_host(&query, host) && search_exists(&query, host, NULL);
    const struct group *group = &sweep->request->group;
    if (room && sweep->request->instances > 1 && !(group->name && group->rule == GROUP_APART))
        room = search_capacity_bound(
            &query, host, host_room_for_instances(&query, host, sweep->request->instances));
    query_close(&query);
    seeking->visits--;
    return conclude(sweep, &future, true) ? room : 0;
}

static void note_room(struct sweep *sweep, struct host *host, int32_t room)
{
    int64_t *known = digest_map_find(sweep->rooms, address_key(host));
    if (!known && room == 0)
        return;
    if (!known)
        add_host(sweep, &sweep->hosts, host);
    if (!(known = digest_map_enter(&sweep->rooms, address_key(host), 0))) {
        run_out_of_memory(sweep);
        return;
    }
    sweep->room += room - *known;
    *known = room;
}

static void forget_rooms(struct sweep *sweep)
{
    digest_map_clear(&sweep->rooms);
    sweep->hosts = (struct host_set){0};
    sweep->room = 0;
}

static void favour_old_cards(const struct sweep *sweep)
{
    const struct promise *old = sweep->seeking->old;
    for (size_t i = 0; old && i < old->placements.count; i++)
        for (size_t j = 0; j < old->placements.items[i].grant_count; j++)
            if (old->placements.items[i].grants[j].device)
                old->placements.items[i].grants[j].device->appeal |= 1;
}

static bool has_relatives(const struct sweep *sweep)
{
    return future_has_relatives(sweep->fleet, sweep->request, sweep->seeking->terms.frees_quota);
}

static void enter_relatives(struct sweep *sweep, struct future *future, struct host_set hosts)
{
    sweep->relatives_ms = future_enter_relatives(future, hosts, sweep->seeking->terms.frees_quota);
    sweep->seeking->visits -= (int64_t)(sweep->fleet->allocation_count / ALLOCATIONS_PER_VISIT);
}

/* The placements come from the seeker's arena, which is not spent on the attempts that fail. */
static bool decide(struct sweep *sweep, struct terms terms, struct placements *placements,
                   bool *is_refused)
{
    struct seeking *seeking = sweep->seeking;
    struct arena scratch = {0};
    struct query query;
    bool is_open = query_open(&query, seeking->placer, sweep->request, terms, seeking->status);
    bool fits = is_open && placer_decide_query(&query, &scratch, placements, seeking->status);
    *is_refused = is_open && !fits && !query_passes_request(&query);
    sweep->has_failed |= !fits && seeking->status->code != STATUS_NO_FIT;
    query_close(&query);
    if (fits)
        *placements = placements_copy(seeking->arena, placements);
    arena_clear(&scratch);
    return fits && (!seeking->arena->failed || run_out_of_memory(sweep));
}

/* Places all instances among the hosts, as they will be at that time. */
static bool attempt(struct sweep *sweep, struct host_set hosts, int64_t at_ms,
                    struct promise *found)
{
    if (sweep->has_failed)
        return false;
    const struct span span = span_from(sweep, at_ms);
    struct terms terms = sweep->seeking->terms;
    terms.span = &span;
    terms.among = hosts;
    terms.goes_by_appeal = true;
    struct future future = future_at(sweep, at_ms);
    for (size_t i = 0; i < hosts.count; i++)
        future_enter(&future, hosts.items[i]);
    favour_old_cards(sweep);
    sweep->seeking->visits -= (int64_t)hosts.count;
    sweep->relatives_ms = TIME_NEVER;
    struct placements placements;
    bool is_refused, fits = decide(sweep, terms, &placements, &is_refused);
    if (!fits && !sweep->has_failed && has_relatives(sweep)) {
        enter_relatives(sweep, &future, hosts);
        fits = decide(sweep, terms, &placements, &is_refused);
    }
    if (is_refused)
        sweep->floor_ms = sweep->relatives_ms;
    if (!conclude(sweep, &future, fits))
        return false;
    *found = (struct promise){.request = sweep->request,
                              .span = span,
                              .placements = placements,
                              .is_vague = at_ms == TIME_NEVER,
                              .loan_ms = sweep->seeking->loan_ms};
    return true;
}

static bool is_old_host(const struct seeking *seeking, const struct host *host)
{
    for (const struct placement *part = host->promised; part; part = part->next_promised)
        if (part->promise == seeking->old)
            return true;
    return false;
}

static struct ranked visit_of(const struct outlook *outlook, size_t row, int64_t at_ms)
{
    return (struct ranked){.rank.tiers[0] = -at_ms, .tie = outlook->rows[row].tie, .serial = row};
}

static int64_t time_of(const struct ranked *visit)
{
    return -visit->rank.tiers[0];
}

static void plan_visit(struct sweep *sweep, size_t row, int32_t cards, int64_t before_ms)
{
    struct outlook *outlook = sweep->outlook;
    int64_t at_ms = amount_max(outlook_earliest(&outlook->rows[row], sweep->request, cards),
                               sweep->seeking->from_ms);
    if (at_ms >= before_ms)
        return;
    struct ranked visit = visit_of(outlook, row, at_ms);
    if (!ranking_append(&outlook->heap, &visit))
        run_out_of_memory(sweep);
}

static void plan_old_hosts(struct sweep *sweep, int32_t cards, int64_t before_ms)
{
    const struct placements *old = &sweep->seeking->old->placements;
    for (size_t i = 0; i < old->count; i++) {
        const struct host *host = fleet_find_host(sweep->fleet, old->items[i].host_name);
        if (host && !sweep->outlook->rows[host->outlook_row].is_changed &&
            placements_begin_host(old, i))
            plan_visit(sweep, host->outlook_row, cards, before_ms);
    }
}

static bool any_is_hopeful(struct sweep *sweep)
{
    const struct outlook *outlook = sweep->outlook;
    for (size_t i = 0; i < outlook->heap.count; i++)
        if (is_hopeful(sweep, &outlook->rows[outlook->heap.items[i].serial]))
            return true;
    return false;
}

/* Several instances may need unchanged hosts too, if a changed one can help at all. Those of an
 * earmark without a time are the nearest of them. */
static void plan_visits(struct sweep *sweep, int64_t before_ms)
{
    struct outlook *outlook = sweep->outlook;
    const struct seeking *seeking = sweep->seeking;
    const int32_t cards = outlook_cards_of(sweep->request);
    bool takes_all = !seeking->only_changed;
    outlook->heap.count = 0;
    for (size_t i = 0; !takes_all && i < outlook->changed_count; i++)
        plan_visit(sweep, outlook->changed[i], cards, before_ms);
    if (!takes_all && seeking->old && seeking->old->is_vague)
        plan_old_hosts(sweep, cards, before_ms);
    else if (!takes_all && sweep->request->instances > 1)
        takes_all = any_is_hopeful(sweep);
    outlook->heap.count = takes_all ? 0 : outlook->heap.count;
    for (size_t row = 0; takes_all && row < outlook->count; row++)
        plan_visit(sweep, row, cards, before_ms);
    ranking_make_heap(&outlook->heap);
}

static bool may_go_on(const struct sweep *sweep)
{
    return sweep->outlook->heap.count && sweep->seeking->visits > 0 && !sweep->has_failed &&
           sweep->floor_ms != TIME_NEVER;
}

static void put_off_top(struct sweep *sweep, int64_t at_ms, int64_t before_ms)
{
    struct ranking *heap = &sweep->outlook->heap;
    if (at_ms >= before_ms) {
        ranking_pop(heap);
        return;
    }
    heap->items->rank.tiers[0] = -at_ms;
    ranking_settle_top(heap);
}

/* An attempt costs as much as a visit to each of its hosts, so at one time it is repeated only when
 * they have grown by half, and at the end. */
static bool find_time(struct sweep *sweep, int64_t before_ms, struct promise *found)
{
    struct ranking *heap = &sweep->outlook->heap;
    const int32_t wanted = sweep->request->instances;
    size_t tried_count = 0;
    plan_visits(sweep, before_ms);
    while (may_go_on(sweep)) {
        const size_t index = heap->items->serial;
        const struct outlook_row *row = &sweep->outlook->rows[index];
        const int64_t at_ms = amount_max(time_of(heap->items), sweep->floor_ms);
        if (at_ms >= before_ms)
            return false;
        bool is_worth_it = is_hopeful(sweep, row);
        if (wanted == 1)
            forget_rooms(sweep);
        note_room(sweep, row->host, is_worth_it ? visit(sweep, row->host, at_ms) : 0);
        put_off_top(sweep,
                    is_worth_it ? outlook_next_end(sweep->fleet, row->host, at_ms) : TIME_NEVER,
                    before_ms);
        bool is_last = !heap->count || time_of(heap->items) > at_ms;
        if (sweep->room < wanted ||
            !(is_last || wanted == 1 || 2 * sweep->hosts.count >= 3 * tried_count))
            continue;
        if (attempt(sweep, sweep->hosts, at_ms, found))
            return true;
        tried_count = sweep->hosts.count;
        const struct ranked again = visit_of(sweep->outlook, index, sweep->relatives_ms);
        bool is_planned = outlook_next_end(sweep->fleet, row->host, at_ms) <= sweep->relatives_ms;
        if (!is_planned && sweep->relatives_ms < before_ms && !ranking_push(heap, &again))
            return run_out_of_memory(sweep);
    }
    return false;
}

/* With everybody gone. The old hosts go first, so that an earmark stays unless another is nearer.
 */
static bool find_place(struct sweep *sweep, size_t spare, struct promise *found)
{
    struct ranking *heap = &sweep->outlook->heap;
    forget_rooms(sweep);
    sweep->floor_ms = 0;
    plan_visits(sweep, TIME_NEVER);
    for (size_t i = 0; sweep->seeking->old && i < heap->count; i++)
        if (is_old_host(sweep->seeking, sweep->outlook->rows[heap->items[i].serial].host))
            heap->items[i].rank.tiers[0] = 0;
    ranking_make_heap(heap);
    size_t enough = SIZE_MAX, tried_count = 0;
    while (may_go_on(sweep)) {
        const struct outlook_row *row = &sweep->outlook->rows[heap->items->serial];
        ranking_pop(heap);
        if (is_hopeful(sweep, row))
            note_room(sweep, row->host, visit(sweep, row->host, TIME_NEVER));
        if (sweep->room < sweep->request->instances)
            continue;
        enough = enough == SIZE_MAX ? sweep->hosts.count + spare : enough;
        if ((sweep->hosts.count < enough && may_go_on(sweep)) || sweep->hosts.count == tried_count)
            continue;
        if (attempt(sweep, sweep->hosts, TIME_NEVER, found))
            return true;
        tried_count = sweep->hosts.count;
        enough = 2 * tried_count;
    }
    return false;
}

static bool list_hosts(const struct fleet *fleet, const struct placements *placements,
                       struct arena *arena, struct host_set *hosts)
{
    *hosts = (struct host_set){
        (struct host **)arena_array(arena, placements->count, sizeof(struct host *)), 0};
    for (size_t i = 0; hosts->items && i < placements->count; i++) {
        struct host *host = fleet_find_host(fleet, placements->items[i].host_name);
        if (host && placements_begin_host(placements, i))
            hosts->items[hosts->count++] = host;
    }
    return !arena->failed;
}

/* Those who stay longest are put back first, so that as few of them as can be are in the way. */
struct leaver {
    int64_t end_ms;
    struct placement *placement;
    const struct host *host;
};

static int compare_leavers(const void *left, const void *right)
{
    const struct leaver *a = left, *b = right;
    if (a->end_ms != b->end_ms)
        return a->end_ms > b->end_ms ? -1 : 1;
    return strcmp(a->placement->allocation->id, b->placement->allocation->id);
}

static bool stands(struct sweep *sweep, struct promise *found, const struct host *host)
{
    struct terms terms = sweep->seeking->terms;
    terms.overlooks_promises = true;
    terms.span = &found->span;
    struct status status;
    bool has_room = future_has_room(sweep->seeking->placer, found, host, terms, &status);
    if (!has_room && status.code == STATUS_NO_MEMORY)
        run_out_of_memory(sweep);
    return has_room;
}

/* Returns when the last of them leaves. */
static int64_t find_blockers(struct sweep *sweep, struct host_set hosts, struct promise *found)
{
    struct future future = future_at(sweep, TIME_NEVER);
    for (size_t i = 0; i < hosts.count; i++)
        future_enter(&future, hosts.items[i]);
    bool reaches_out = has_relatives(sweep);
    if (reaches_out && !stands(sweep, found, NULL))
        enter_relatives(sweep, &future, hosts);
    struct leaver *leavers = arena_array(&future.arena, future.count + 1, sizeof *leavers);
    for (size_t i = 0; leavers && i < future.count; i++) {
        struct placement *placement = future.changes[i].placement;
        leavers[i] =
            (struct leaver){tenant_end(sweep->fleet, placement), placement, future.changes[i].host};
    }
    if (leavers)
        qsort(leavers, future.count, sizeof *leavers, compare_leavers);
    sweep->seeking->visits -= (int64_t)future.count / 4;
    int64_t last_ms = 0;
    for (const struct leaver *leaver = leavers; leavers && leaver < leavers + future.count;
         leaver++) {
        fleet_charge(sweep->fleet, leaver->placement);
        if (stands(sweep, found, reaches_out ? NULL : leaver->host))
            continue;
        fleet_uncharge(sweep->fleet, leaver->placement);
        names_add(&found->blockers, sweep->seeking->arena, leaver->placement->allocation->id);
        last_ms = amount_max(last_ms, leaver->end_ms);
    }
    if (conclude(sweep, &future, true) &&
        (sweep->seeking->arena->failed ||
         !names_settle(&found->blockers, SIZE_MAX, "", sweep->seeking->status)))
        run_out_of_memory(sweep);
    return last_ms;
}

static bool find_any_place(struct sweep *sweep, struct promise *found)
{
    if (find_place(sweep, SPARE_HOSTS, found))
        return true;
    sweep->is_late = sweep->fleet->window_count || !TAILQ_EMPTY(&sweep->fleet->promises);
    return sweep->is_late && find_place(sweep, SPARE_HOSTS, found);
}

/* The place has a time after all if the visits ran out before the first search came to it. */
static bool find_without_time(struct sweep *sweep, struct promise *found)
{
    struct host_set hosts;
    if (!find_any_place(sweep, found) ||
        !(list_hosts(sweep->fleet, &found->placements, &sweep->arena, &hosts) ||
          run_out_of_memory(sweep)))
        return false;
    int64_t free_ms = find_blockers(sweep, hosts, found);
    if (free_ms != TIME_NEVER && !sweep->has_failed)
        attempt(sweep, hosts, amount_max(free_ms, sweep->seeking->from_ms), found);
    return !sweep->has_failed;
}

/* Close it whatever this returns. False with nothing failed if the request is refused outright. */
static bool open_sweep(struct sweep *sweep, struct seeking *seeking)
{
    memset(sweep, 0, offsetof(struct sweep, idle));
    memset(&sweep->hardware, 0, sizeof *sweep - offsetof(struct sweep, hardware));
    sweep->seeking = seeking;
    sweep->request = seeking->request;
    sweep->fleet = seeking->placer->fleet;
    struct terms terms = seeking->terms;
    terms.overlooks_promises = terms.overlooks_resources = terms.overlooks_group = true;
    terms.overlooks_state = true;
    terms.has_whole_quota |= seeking->terms.frees_quota;
    sweep->has_failed =
        !query_open(&sweep->idle, seeking->placer, sweep->request, terms, seeking->status) ||
        !(sweep->outlook = outlook_of(seeking->placer, seeking->status));
    return !sweep->has_failed && query_passes_request(&sweep->idle);
}

static bool close_sweep(struct sweep *sweep, bool is_found)
{
    query_close(&sweep->idle);
    digest_map_clear(&sweep->hardware);
    digest_map_clear(&sweep->rooms);
    arena_clear(&sweep->arena);
    if (!is_found && !sweep->has_failed)
        sweep->seeking->status->code = STATUS_NO_FIT;
    return is_found && !sweep->has_failed;
}

bool soonest_find(struct seeking *seeking, struct promise *found)
{
    struct sweep sweep;
    const int64_t allowed = seeking->visits;
    bool is_possible = open_sweep(&sweep, seeking);
    bool is_found = is_possible &&
                    find_time(&sweep, seeking->before_ms ? seeking->before_ms : TIME_VAGUE, found);
    if (is_possible && !is_found && !seeking->before_ms && !sweep.has_failed) {
        const int64_t spent = allowed - seeking->visits;
        seeking->visits = allowed;
        is_found = find_without_time(&sweep, found);
        seeking->visits -= spent;
    }
    return close_sweep(&sweep, is_found);
}

/* On the hosts that came nearest, while they are idle. If there are none, no release would change
 * what is wrong with the others. */
static void explain_never(struct sweep *sweep)
{
    struct seeking *seeking = sweep->seeking;
    for (size_t i = 0; i < sweep->samples.count; i++)
        add_host(sweep, &sweep->hosts, sweep->samples.items[i]);
    struct terms terms = seeking->terms;
    terms.among = sweep->hosts;
    struct future future = future_at(sweep, TIME_NEVER);
    for (size_t i = 0; i < sweep->hosts.count; i++)
        future_enter(&future, sweep->hosts.items[i]);
    if (has_relatives(sweep))
        enter_relatives(sweep, &future, sweep->hosts);
    struct query query;
    struct report report = {0};
    placer_begin_request(seeking->placer);
    if (query_open(&query, seeking->placer, sweep->request, terms, seeking->status))
        explain_query(&query, &report, seeking->status);
    query_close(&query);
    placer_end_request(seeking->placer);
    arena_clear(&report.arena);
    sweep->has_failed =
        !future_leave(&future, seeking->status) || seeking->status->code != STATUS_NO_FIT;
}

enum idle_question {
    IDLE_AND_OPEN, /* as if all took work. A no is explained. */
    IDLE_AS_IT_IS,
    IDLE_BUT_CLOSED /* as the first, but a yes is explained too: by what is closed */
};

static bool fits_when_idle(struct placer *placer, const struct request *request,
                           enum idle_question question, struct status *status)
{
    struct arena arena = {0};
    struct seeking seeking = {placer,
                              request,
                              {.overlooks_promises = true,
                               .overlooks_state = question != IDLE_AS_IT_IS,
                               .has_whole_quota = true,
                               .has_whole_budget = true},
                              .from_ms = placer->fleet->now_ms,
                              .visits = INT64_MAX,
                              .arena = &arena,
                              .status = status};
    struct sweep sweep;
    struct promise found;
    bool fits = open_sweep(&sweep, &seeking) && find_place(&sweep, 0, &found);
    if (fits && question == IDLE_BUT_CLOSED) {
        seeking.terms.overlooks_state = false;
        sweep.samples.count = 0;
    }
    if (!sweep.has_failed && (fits ? question == IDLE_BUT_CLOSED : question != IDLE_AS_IT_IS))
        explain_never(&sweep);
    arena_clear(&arena);
    return close_sweep(&sweep, fits);
}

bool soonest_ever(struct placer *placer, const struct request *request, struct status *status)
{
    return fits_when_idle(placer, request, IDLE_AND_OPEN, status);
}

bool soonest_on_open_hosts(struct placer *placer, const struct request *request,
                           struct status *status)
{
    return fits_when_idle(placer, request, IDLE_AS_IT_IS, status);
}

bool soonest_on_closed_hosts(struct placer *placer, const struct request *request,
                             struct status *status)
{
    return fits_when_idle(placer, request, IDLE_BUT_CLOSED, status);
}

bool soonest_holds(struct placer *placer, struct promise *promise, struct terms terms,
                   struct status *status)
{
    const struct span span = {amount_max(promise->span.from_ms, placer->fleet->now_ms),
                              promise->span.until_ms};
    terms.span = &span;
    struct future future = {placer, span.from_ms, promise->request, &terms, .own = promise};
    struct host_set hosts;
    const bool was_suspended = promise->is_suspended;
    promise->is_suspended = true;
    list_hosts(placer->fleet, &promise->placements, &future.arena, &hosts);
    for (size_t i = 0; i < hosts.count; i++)
        future_enter(&future, hosts.items[i]);
    bool holds = future_has_room(placer, promise, NULL, terms, status);
    if (!holds && future_has_relatives(placer->fleet, promise->request, false)) {
        future_enter_relatives(&future, hosts, false);
        holds = future_has_room(placer, promise, NULL, terms, status);
    }
    promise->is_suspended = was_suspended;
    return future_leave(&future, status) && holds;
}

void say_blockers(char *reason, const struct placer *placer, const struct names *blockers,
                  const char *project)
{
    struct arena arena = {0};
    struct names named = {0};
    size_t others = 0;
    for (size_t i = 0; i < blockers->count; i++) {
        const struct allocation *holder = fleet_find_allocation(placer->fleet, blockers->items[i]);
        if (!holder || holder->lease_ends_ms > placer->fleet->now_ms)
            continue;
        if (placer->is_discreet && !text_equal(holder->request->project, project))
            others++;
        else
            names_add(&named, &arena, holder->id);
    }
    say_names(reason, &named, "and");
    if (others || !named.count)
        say(reason, "%s%zu holder%s of other projects", named.count ? ", and " : "", others,
            text_plural((int64_t)others));
    say(reason, ", which %s no lease or %s overdue", named.count + others == 1 ? "has" : "have",
        named.count + others == 1 ? "is" : "are");
    arena_clear(&arena);
}
