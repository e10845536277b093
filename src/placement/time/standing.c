/* What a waiter is told: when it can expect to start, and why not yet. */
#include "placement/rules/rules.h"
#include "placement/time/kept.h"
#include "placement/time/soonest.h"
#include "placement/time/waiters.h"

enum {
    FORESEEN_WAITERS = 256,
    FORESIGHT_VISITS = 8192,
    CHEAP_VISITS = 512,
    FORESIGHT_LIFE_MS = 1000
};

static bool seek(struct queue *queue, const struct request *request, struct terms terms,
                 int64_t *visits, struct promise *place)
{
    const struct fleet *fleet = queue->fleet;
    const struct promise *booking = promise_drawn_on(fleet, request);
    struct status status;
    terms.frees_quota = true;
    struct seeking seeking = {queue->placer,
                              request,
                              terms,
                              amount_max(fleet->now_ms, booking ? booking->span.from_ms : 0),
                              .loan_ms = queue->options.loan_seconds * 1000,
                              .visits = visits_for(request),
                              .arena = &queue->foresight.arena,
                              .status = &status};
    bool is_found = soonest_find(&seeking, place);
    /* The outlook is read once or twice, at about this many rows for a visit. */
    *visits += visits_for(request) - seeking.visits + (int64_t)fleet->host_count / 256 + 1;
    return is_found;
}

/* Each place is promised meanwhile, so that the next waiter comes after it. One that has none keeps
 * only who is in its way. Returns whether it is in the fleet. */
static bool foresee_one(struct queue *queue, const struct allocation *waiter, int64_t *visits,
                        struct promise *place)
{
    bool is_found = seek(queue, waiter->request, (struct terms){0}, visits, place);
    if (!is_found) {
        struct promise alone;
        bool has_hosts = seek(queue, waiter->request, (struct terms){.overlooks_promises = true},
                              visits, &alone);
        *place = (struct promise){.is_vague = has_hosts};
        place->blockers = has_hosts ? alone.blockers : place->blockers;
    }
    place->name = arena_text(&queue->foresight.arena, waiter->id);
    if (is_found)
        promise_add(queue->fleet, place);
    return is_found;
}

static void foresee(struct queue *queue)
{
    struct foresight *foresight = &queue->foresight;
    arena_clear(&foresight->arena);
    foresight->count = 0;
    foresight->places = arena_array(&foresight->arena, FORESEEN_WAITERS, sizeof *foresight->places);
    bool is_promised[FORESEEN_WAITERS];
    int64_t visits = 0;
    int64_t position = 0;
    for (const struct allocation *waiter; foresight->places && visits < FORESIGHT_VISITS &&
                                          (waiter = queue_next(queue, &position)) &&
                                          position <= FORESEEN_WAITERS;) {
        if (wait_of(waiter)->earmark)
            continue;
        is_promised[foresight->count] =
            foresee_one(queue, waiter, &visits, &foresight->places[foresight->count]);
        foresight->count++;
    }
    for (size_t i = foresight->count; i-- > 0;)
        if (is_promised[i])
            promise_remove(queue->fleet, &foresight->places[i]);
    foresight->is_fresh = !foresight->arena.failed;
    foresight->count = foresight->is_fresh ? foresight->count : 0;
    foresight->good_until_ms = visits > CHEAP_VISITS ? queue->fleet->now_ms + FORESIGHT_LIFE_MS : 0;
}

static const struct promise *find_foreseen(const struct foresight *foresight, const char *id)
{
    for (size_t i = 0; i < foresight->count; i++)
        if (text_equal(foresight->places[i].name, id))
            return &foresight->places[i];
    return NULL;
}

/* A short queue is always worked out anew, so that a newcomer has its estimate at once. */
static const struct promise *foreseen_for(struct queue *queue, const struct allocation *waiter)
{
    const struct foresight *foresight = &queue->foresight;
    if (wait_of(waiter)->position > FORESEEN_WAITERS)
        return NULL;
    int64_t left_ms = foresight->good_until_ms - queue->fleet->now_ms;
    if (!foresight->is_fresh && !(left_ms > 0 && left_ms <= FORESIGHT_LIFE_MS))
        foresee(queue);
    return find_foreseen(foresight, waiter->id);
}

/* Of the cards that have not been seen. */
static int32_t count_idle(const struct promise *promise, struct digest_map **seen)
{
    int32_t count = 0;
    const struct placements *parts = &promise->placements;
    for (const struct placement *part = parts->items; part < parts->items + parts->count; part++) {
        for (size_t i = 0; i < part->grant_count; i++) {
            const struct device *card = part->grants[i].device;
            int64_t *times =
                card && !card->use.holders ? digest_map_enter(seen, address_key(card), 0) : NULL;
            count += times && ++*times == 1;
        }
    }
    return count;
}

int64_t queue_idle_cards(const struct queue *queue)
{
    struct digest_map *seen = NULL;
    int64_t count = 0;
    for (size_t i = 0; i < queue->earmark_count; i++)
        count += count_idle(&queue->earmarks[i]->promise, &seen);
    digest_map_clear(&seen);
    return count;
}

/* Appends what refuses the request wherever it might go, if anything does. */
static void say_refusal(char *reason, struct placer *placer, const struct request *request)
{
    struct query query;
    struct status status;
    const struct rule *rule = query_open(&query, placer, request, (struct terms){0}, &status)
                                  ? query_refused_by(&query)
                                  : NULL;
    const struct question asked = question_for(rule, &query, NULL);
    if (rule && rule->describe && !rule->counts_resources) {
        rule->describe(&asked, reason);
    } else if (rule) {
        say(reason, "it is held up by the rule %s", rule->name);
    } else if (query.budgeted) {
        say(reason, "some cards would exceed ");
        say_budget(reason, &query, NULL);
    }
    query_close(&query);
}

static bool has_open_ended(const struct fleet *fleet, const struct names *blockers)
{
    for (size_t i = 0; i < blockers->count; i++) {
        const struct allocation *holder = fleet_find_allocation(fleet, blockers->items[i]);
        if (holder && holder->lease_ends_ms <= fleet->now_ms)
            return true;
    }
    return false;
}

/* Appends what ends on the host at that time, if anything does. */
static bool say_ending(char *reason, const struct placer *placer, const struct host *host,
                       int64_t at_ms, const char *project)
{
    bool reopens = host->window.until_ms == at_ms;
    for (size_t i = 0; host->has_card_windows && i < host->device_count; i++)
        reopens |= host->devices[i].window.until_ms == at_ms;
    if (reopens) {
        say(reason, "the maintenance on %s is over", host->name);
        return true;
    }
    for (const struct placement *part = host->promised; part; part = part->next_promised) {
        if (part->promise->span.until_ms != at_ms)
            continue;
        say_promisee(reason, placer, part->promise, project);
        say(reason, part->promise->is_booking ? " is over" : " has had its turn");
        return true;
    }
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (tenant->until_ms != at_ms)
            continue;
        bool is_known = !placer->is_discreet || text_equal(tenant->request->project, project);
        say(reason, "the lease of %s ends",
            is_known ? tenant->allocation->id : "a holder of another project");
        return true;
    }
    return false;
}

static void say_start(char *reason, const struct queue *queue, const struct allocation *waiter,
                      const struct promise *place)
{
    const struct placements *parts = &place->placements;
    struct arena arena = {0};
    struct names hosts = {0};
    for (size_t i = 0; i < parts->count; i++)
        names_add(&hosts, &arena, parts->items[i].host_name);
    struct status status; /* the names of hosts are valid */
    (void)names_settle(&hosts, SIZE_MAX, "hosts", &status);
    say(reason, !wait_of(waiter)->earmark ? "it should find room on "
                : *waiter->id             ? "room is kept for it on "
                                          : "room would be kept for it on "); /* see foretell.c */
    say_names(reason, &hosts, "and");
    say(reason, ", once ");
    bool is_said = false;
    for (size_t i = 0; !is_said && i < hosts.count; i++) {
        const struct host *host = fleet_find_host(queue->fleet, hosts.items[i]);
        is_said = host && say_ending(reason, queue->placer, host, place->span.from_ms,
                                     waiter->request->project);
    }
    if (!is_said)
        say(reason, wait_of(waiter)->position > 1 ? "the holders and waiters in its way are done"
                                                  : "the leases in its way have ended");
    arena_clear(&arena);
}

/* The fleet or its rules may have changed since it was let in. */
static void say_no_place(char *reason, const struct queue *queue, const struct request *request)
{
    struct status why;
    if (!soonest_ever(queue->placer, request, &why) && why.code == STATUS_NO_FIT)
        say(reason, "it would no longer fit even if nobody held anything: %s", why.detail);
    else
        say(reason, "the hosts or cards that could take it are cordoned or not healthy%s",
            queue->fleet->window_count ? ", or close for good before its lease would end" : "");
}

/* That takes a search of the whole fleet, which a list of like waiters makes only once. */
static const char *dead_end_of(struct queue *queue, const struct wait *wait)
{
    struct digest key = wait->shape;
    digest_numbers(&key, wait->lease_seconds, queue->placer->is_discreet, queue->fleet->now_ms,
                   (int64_t)queue->fleet->openings);
    struct dead_end *known = &queue->dead_ends[key.low % DEAD_ENDS];
    if (!digest_equal(known->key, key)) {
        *known = (struct dead_end){.key = key};
        say_no_place(known->reason, queue, wait->waiter->request);
    }
    return known->reason;
}

static void say_standing(char *reason, struct queue *queue, const struct allocation *waiter,
                         const struct promise *place)
{
    bool is_refused = *reason;
    say(reason, "%s", is_refused && (!place || place->is_vague) ? "; " : "");
    if (!place) {
        say(reason, "%s wait ahead of it, which is too many for an estimate",
            text_grouped(wait_of(waiter)->position - 1).text);
    } else if (place->is_vague && has_open_ended(queue->fleet, &place->blockers)) {
        say(reason, "it waits for ");
        say_blockers(reason, queue->placer, &place->blockers, waiter->request->project);
    } else if (waiter->request->booking &&
               (place->is_vague || !(is_refused || place->placements.count))) {
        say(reason, "too little is left of the booking %s, or its hosts take no work now",
            waiter->request->booking);
    } else if (place->is_vague) {
        say(reason, "it comes after waiters that have no lease or no estimate");
    } else if (!is_refused && place->placements.count) {
        say_start(reason, queue, waiter, place);
    } else if (!is_refused) {
        say(reason, "%s", dead_end_of(queue, wait_of(waiter)));
    }
}

struct standing queue_standing(struct queue *queue, struct allocation *waiter, bool is_confined)
{
    struct standing standing = {.reason = ""};
    const struct wait *wait = wait_of(waiter);
    if (!wait || !wait->position) {
        standing.position = (int32_t)queue->fleet->allocations_by_state[ALLOCATION_QUEUED];
        say(standing.reason, "it has yet to be given its place in the queue");
        return standing;
    }
    standing.position = wait->position;
    struct earmark *earmark = wait_of(waiter)->earmark;
    if (earmark) {
        struct digest_map *seen = NULL;
        standing.earmark = &earmark->promise;
        standing.idle_cards = count_idle(standing.earmark, &seen);
        digest_map_clear(&seen);
    }
    const struct promise *place = earmark ? standing.earmark : foreseen_for(queue, waiter);
    if (place && !place->is_vague && place->placements.count)
        standing.start_ms = place->span.from_ms;
    bool was_discreet = placer_set_discreet(queue->placer, is_confined);
    if (!earmark)
        say_refusal(standing.reason, queue->placer, waiter->request);
    say_standing(standing.reason, queue, waiter, place);
    placer_set_discreet(queue->placer, was_discreet);
    return standing;
}
