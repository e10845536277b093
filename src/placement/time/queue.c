/* A pass over the waiters.
 *
 * Each in its turn starts if it fits beside the earmarks of those ahead, and otherwise gets an
 * earmark while there are any left. Few are really tried. One that did not fit before can fit now
 * only on a host that has changed, unless something else that held it up has; and where one does
 * not fit, none of its shape with a longer lease does. */
#include <stdlib.h>

#include "placement/rule.h"
#include "placement/search/search.h"
#include "placement/time/future.h"
#include "placement/time/gang.h"
#include "placement/time/openings.h"
#include "placement/time/soonest.h"
#include "placement/time/waiters.h"

enum {
    USUAL_EARMARKS = 8,
    USUAL_LOAN_SECONDS = 3600,
    RECHECKS = 256,      /* waiters */
    RETRIES = 4,         /* in a pass, of those for which no earmark was found */
    PASS_STEPS = 250000, /* on what comes to nothing; about 5 ms */
    STEPS_OF_A_TRY = 25,
    STEPS_OF_A_VISIT = 300
};

struct queue_options queue_options_default(void)
{
    return (struct queue_options){ORDER_BALANCED, USUAL_EARMARKS, USUAL_LOAN_SECONDS};
}

struct queue *queue_new(struct placer *placer, const struct queue_options *options)
{
    struct queue *queue = calloc(1, sizeof *queue);
    if (queue)
        *queue = (struct queue){placer, placer->fleet, *options,
                                .openings = placer->fleet->openings - 1};
    return queue;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    earmarks_clear(queue);
    arena_clear(&queue->foresight.arena);
    line_clear(&queue->line);
    free(queue);
}

bool queue_admits(struct queue *queue, const struct request *request, struct status *status)
{
    if (soonest_ever(queue->placer, request, status))
        return true;
    if (status->code == STATUS_NO_FIT)
        status_prefix(status,
                      "it cannot wait, since it would not fit even if nobody held anything: ");
    return false;
}

bool queue_needs_pass(const struct queue *queue)
{
    return queue->openings != queue->fleet->openings &&
           (queue->earmark_count || !TAILQ_EMPTY(&queue->fleet->queued));
}

bool queue_is_behind(const struct queue *queue)
{
    return queue->is_behind;
}

void queue_recheck(struct queue *queue)
{
    if (queue->recheck_count)
        return;
    queue->recheck_count = RECHECKS;
    if (queue->recheck_from >= queue->fleet->allocations_by_state[ALLOCATION_QUEUED])
        queue->recheck_from = 0;
}

struct allocation *queue_next(const struct queue *queue, int64_t *position)
{
    while (*position < (int64_t)queue->line.count)
        if (queue->line.turns[(*position)++].wait->waiter)
            return queue->line.turns[*position - 1].wait->waiter;
    return NULL;
}

struct pass {
    struct queue *queue;
    struct outlook *outlook;
    queue_grant *grant;
    void *context;
    struct status *status;
    size_t turn;
    uint64_t full_pool; /* the last that was found to have no earmark left */
    struct openings openings;
    int32_t first_behind;        /* see earmarks_first_behind */
    struct digest_map *refused;  /* by shape, one more than the turn of the shortest that failed */
    struct digest_map *unplaced; /* the shapes and leases for which no earmark was found */
    struct digest_map *passed_over; /* how many of each pool; they count as if they had one */
    struct digest_map *incomplete;  /* the gangs of which some hold cards and some wait */
    int64_t steps_left;
    int retries_left;
};

static uint64_t stamp_of(const struct fleet *fleet, const struct wait *wait)
{
    if (!wait->is_rationed && !wait->reaches_out)
        return 0;
    const struct request *request = wait->waiter->request;
    const struct quota *quota =
        wait->is_rationed ? fleet_find_quota(fleet, request->project) : NULL;
    const struct promise *booking = promise_drawn_on(fleet, request);
    return (quota ? quota->releases : 0) + (request->use_count ? fleet->resource_changes : 0) +
           (request->group.name ? fleet->openings : 0) +
           (booking && booking->span.from_ms <= fleet->now_ms);
}

static bool decide(struct pass *pass, struct allocation *waiter, struct terms terms,
                   struct arena *arena, struct placements *placements, struct status *why)
{
    struct query query;
    bool is_open = query_open(&query, pass->queue->placer, waiter->request, terms, why);
    const int64_t looks = search_looks_left(query.search);
    bool fits = is_open && placer_decide_query(&query, arena, placements, why);
    const struct rule *refusing = is_open && !fits ? query_refused_by(&query) : NULL;
    wait_of(waiter)->is_refused = refusal_bars_earmark(refusing);
    wait_of(waiter)->is_rationed = query.quota && (query.budgeted || refusing);
    if (!fits && !wait_of(waiter)->earmark)
        pass->steps_left -= STEPS_OF_A_TRY + search_steps_taken(query.search) + looks -
                            search_looks_left(query.search);
    query_close(&query);
    return fits;
}

/* It may have the cards of those behind it, but takes others if it can. */
static bool find_cards(struct pass *pass, struct allocation *waiter, bool is_anywhere,
                       struct arena *arena, struct placements *placements, struct status *why)
{
    struct terms terms = {.overlooks_behind = true};
    why->code = STATUS_NO_FIT;
    if (waiter->request->instances > 1) { /* one that does not fit would be asked of every host */
        wait_of(waiter)->is_refused = false;
        if (!openings_for_batch(&pass->openings, wait_of(waiter), &terms.among))
            return false;
    } else if (!is_anywhere) {
        terms.among = openings_changed_hosts(&pass->openings);
    }
    if (!decide(pass, waiter, terms, arena, placements, why))
        return false;
    terms.overlooks_behind = false;
    if (pass->first_behind != INT32_MAX)
        decide(pass, waiter, terms, arena, placements, why);
    return true;
}

enum outcome_of_try {
    TRY_WAITS,
    TRY_STARTED,
    TRY_FAILED
};

static void note_earmarks(struct pass *pass)
{
    pass->openings.is_loose = true;
    pass->first_behind = earmarks_first_behind(pass->queue);
}

static enum outcome_of_try start(struct pass *pass, struct wait *wait,
                                 const struct placements *placements)
{
    if (!pass->grant(pass->context, wait->waiter, placements, pass->status))
        return TRY_FAILED;
    earmark_drop(pass->queue, wait);
    note_earmarks(pass);
    return TRY_STARTED;
}

static enum outcome_of_try try_to_start(struct pass *pass, struct allocation *waiter,
                                        bool is_anywhere)
{
    struct queue *queue = pass->queue;
    struct earmark *earmark = wait_of(waiter)->earmark;
    int64_t *refused = digest_map_enter(&pass->refused, wait_of(waiter)->shape, 0);
    const struct wait *like = refused && *refused ? queue->line.turns[*refused - 1].wait : NULL;
    if (like && like->lease_seconds <= wait_of(waiter)->lease_seconds) {
        wait_of(waiter)->is_refused = like->is_refused;
        wait_of(waiter)->is_rationed = like->is_rationed;
        return TRY_WAITS;
    }
    struct arena arena = {0};
    struct placements placements;
    struct status why;
    if (earmark)
        earmark->promise.is_suspended = true;
    bool fits = find_cards(pass, waiter, is_anywhere, &arena, &placements, &why);
    if (earmark)
        earmark->promise.is_suspended = false;
    enum outcome_of_try outcome = fits ? start(pass, wait_of(waiter), &placements) : TRY_WAITS;
    if (!fits && why.code == STATUS_NO_MEMORY && !status_no_memory(pass->status))
        outcome = TRY_FAILED;
    arena_clear(&arena);
    if (outcome == TRY_WAITS && refused)
        *refused = (int64_t)pass->turn + 1;
    return outcome;
}

/* A decision gives up a whole card or host where its first choice would upset a promise, so it can
 * miss the place that was kept. */
static enum outcome_of_try try_earmark(struct pass *pass, struct wait *wait)
{
    struct promise *kept = wait->earmark ? &wait->earmark->promise : NULL;
    if (!kept || kept->is_vague || kept->span.from_ms > pass->queue->fleet->now_ms)
        return TRY_WAITS;
    struct status why;
    kept->is_suspended = true;
    bool fits = future_has_room(pass->queue->placer, kept, NULL,
                                (struct terms){.overlooks_behind = true}, &why);
    kept->is_suspended = false;
    if (!fits)
        return why.code != STATUS_NO_MEMORY || status_no_memory(pass->status) ? TRY_WAITS
                                                                              : TRY_FAILED;
    digest_map_clear(&pass->refused);
    return start(pass, wait, &kept->placements);
}

static struct earmark_room room_for(struct pass *pass, const struct wait *wait)
{
    if (wait->pool == pass->full_pool)
        return (struct earmark_room){0};
    struct earmark_room room = earmarks_room(pass->queue, wait->pool);
    const int64_t *passed_over =
        digest_map_find(pass->passed_over, (struct digest){.low = wait->pool});
    room.count -= passed_over ? (int32_t)*passed_over : 0;
    pass->full_pool = room.count > 0 ? pass->full_pool : wait->pool;
    return room;
}

/* Of those for which none was found before, only a few are asked about again in a pass. */
static bool seek_earmark(struct pass *pass, struct wait *wait, bool is_anywhere, bool was_sought)
{
    const bool is_retry = wait->has_no_place && !is_anywhere, had_one = wait->earmark;
    if (is_retry && (!pass->outlook->changed_count || pass->retries_left-- <= 0))
        return true;
    struct digest key = wait->shape;
    digest_numbers(&key, wait->lease_seconds, wait->is_passed_over);
    if (!had_one && digest_map_find(pass->unplaced, key)) {
        wait->has_no_place = !wait->is_passed_over;
        return true;
    }
    int64_t visits = 0;
    if (!earmark_renew(pass->queue, wait->waiter, was_sought && !is_anywhere, &visits,
                       pass->status))
        return false;
    if (!wait->earmark && (is_anywhere || !was_sought)) {
        pass->steps_left -= STEPS_OF_A_VISIT * (visits + 1) + (int64_t)pass->outlook->count;
        digest_map_enter(&pass->unplaced, key, 0);
    }
    if (had_one || wait->earmark)
        note_earmarks(pass);
    return true;
}

static bool keep_room(struct pass *pass, struct wait *wait, struct earmark_room room,
                      bool is_anywhere)
{
    const bool was_sought =
        wait->earmark || wait->has_no_place || (wait->is_passed_over && !room.has_vague);
    wait->is_passed_over = room.count > 0 && !room.has_vague;
    if (room.count <= 0 && earmark_drop(pass->queue, wait))
        note_earmarks(pass);
    if (room.count <= 0)
        return true;
    if (!seek_earmark(pass, wait, is_anywhere, was_sought))
        return false;
    if (wait->earmark || !wait->is_passed_over)
        return true;
    int64_t *count = digest_map_enter(&pass->passed_over, (struct digest){.low = wait->pool}, 0);
    return count ? ++*count > 0 : status_no_memory(pass->status);
}

/* Leaves a turn to the next pass. Its earmark stays, and is overtaken by nobody twice. */
static void put_off(struct pass *pass, struct wait *wait, bool is_anywhere, int32_t position)
{
    wait->is_due = is_anywhere || wait->earmark || wait->is_passed_over ||
                   openings_may_serve(&pass->openings, wait);
    wait->position = position;
    pass->queue->is_behind = true;
    if (!wait->earmark)
        return;
    wait->earmark->position = position;
    wait->earmark->promise.is_behind = false;
    note_earmarks(pass);
}

/* `position` counts those that go on waiting. */
static bool take_turn(struct pass *pass, struct wait *wait, int32_t *position)
{
    const struct fleet *fleet = pass->queue->fleet;
    bool has_overtaken = wait->position > pass->first_behind;
    bool is_anywhere = wait->is_due || has_overtaken || wait->stamp != stamp_of(fleet, wait);
    if (pass->steps_left <= 0) {
        put_off(pass, wait, is_anywhere, ++*position);
        return true;
    }
    if (is_anywhere || wait->earmark ||
        (!wait->is_refused && openings_may_serve(&pass->openings, wait))) {
        enum outcome_of_try outcome =
            try_to_start(pass, wait->waiter, is_anywhere || wait->earmark);
        if (outcome != TRY_WAITS)
            return outcome == TRY_STARTED;
        wait->is_due = false;
        wait->stamp = stamp_of(fleet, wait);
    }
    wait->position = *position + 1;
    /* One that draws on a booking has its room kept already. */
    const struct earmark_room room =
        wait->is_refused || wait->draws ? (struct earmark_room){0} : room_for(pass, wait);
    enum outcome_of_try outcome =
        keep_room(pass, wait, room, is_anywhere) ? try_earmark(pass, wait) : TRY_FAILED;
    *position += outcome == TRY_WAITS;
    return outcome != TRY_FAILED;
}

static enum outcome_of_try try_together(struct pass *pass, const struct turn *turns, size_t count)
{
    struct arena arena = {0};
    struct status why = {.code = STATUS_NO_MEMORY};
    struct placements *places = arena_array(&arena, count, sizeof *places);
    bool fits =
        places && gang_find_room(pass->queue->placer, turns, count,
                                 (struct terms){.overlooks_behind = true}, &arena, places, &why);
    enum outcome_of_try outcome = fits ? TRY_STARTED : TRY_WAITS;
    if (!fits && why.code == STATUS_NO_MEMORY && !status_no_memory(pass->status))
        outcome = TRY_FAILED;
    for (size_t i = 0; outcome == TRY_STARTED && i < count; i++)
        outcome = start(pass, turns[i].wait, &places[i]);
    pass->steps_left -= fits ? 0 : STEPS_OF_A_VISIT * (int64_t)count;
    arena_clear(&arena);
    return outcome;
}

/* All get an earmark or none, since some would only keep cards idle. They count as one waiter. */
static bool keep_room_together(struct pass *pass, const struct turn *turns, size_t count,
                               bool is_anywhere)
{
    struct queue *queue = pass->queue;
    struct earmark_room room = room_for(pass, turns->wait);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += turns[i].wait->earmark != NULL;
    if (queue->earmark_count + count - kept > 2 * (size_t)EARMARK_LIMIT)
        room.count = 0;
    for (kept = 0; kept < count; kept++) {
        if (!keep_room(pass, turns[kept].wait, room, is_anywhere))
            return false;
        if (!turns[kept].wait->earmark)
            break;
    }
    for (size_t i = 0; kept < count && i < count; i++) {
        struct wait *wait = turns[i].wait;
        wait->has_no_place = turns[kept].wait->has_no_place;
        if (earmark_drop(queue, wait))
            note_earmarks(pass);
    }
    return true;
}

/* The turn of a gang that has several waiters. */
static bool take_turn_together(struct pass *pass, const struct turn *turns, size_t count,
                               int32_t *position)
{
    const struct fleet *fleet = pass->queue->fleet;
    const bool is_put_off = pass->steps_left <= 0;
    bool is_anywhere = false;
    for (size_t i = 0; i < count; i++) {
        struct wait *wait = turns[i].wait;
        wait->is_joint = wait->is_rationed = true;
        is_anywhere |= wait->is_due || wait->position > pass->first_behind ||
                       wait->stamp != stamp_of(fleet, wait);
    }
    if (!is_put_off && (is_anywhere || turns->wait->earmark || pass->outlook->changed_count)) {
        enum outcome_of_try outcome = try_together(pass, turns, count);
        if (outcome != TRY_WAITS)
            return outcome == TRY_STARTED;
    }
    for (size_t i = 0; i < count; i++) {
        struct wait *wait = turns[i].wait;
        wait->position = ++*position;
        wait->is_due = false;
        wait->stamp = stamp_of(fleet, wait);
        if (is_put_off)
            put_off(pass, wait, true, *position);
    }
    return is_put_off || keep_room_together(pass, turns, count, is_anywhere);
}

/* A gang may never end without its missing members. So what is kept for somebody who waits for such
 * a gang is not kept from them. */
static enum outcome_of_try try_to_complete(struct pass *pass, const struct turn *turns,
                                           size_t count)
{
    if (!turns->wait->completes_gang || pass->steps_left <= 0)
        return TRY_WAITS;
    for (size_t i = 0, end = pass->incomplete ? 0 : pass->queue->line.count; i < end; i++) {
        const struct wait *wait = pass->queue->line.turns[i].wait;
        if (wait->completes_gang)
            digest_map_enter(&pass->incomplete, (struct digest){.low = wait->gang}, 0);
    }
    enum outcome_of_try outcome = gang_suspend_dependants(pass->queue, pass->incomplete)
                                      ? try_together(pass, turns, count)
                                      : TRY_WAITS;
    gang_suspend_dependants(pass->queue, NULL);
    return outcome;
}

static bool make_pass(struct pass *pass)
{
    struct queue *queue = pass->queue;
    const struct line *line = &queue->line;
    for (size_t i = queue->recheck_from;
         i < line->count && i < queue->recheck_from + queue->recheck_count; i++)
        line->turns[i].wait->is_due = true;
    queue->recheck_from += queue->recheck_count;
    queue->recheck_count = 0;
    pass->openings.outlook = pass->outlook;
    note_earmarks(pass);
    int32_t position = 0;
    for (size_t count; pass->turn < line->count; pass->turn += count) {
        const struct turn *turns = &line->turns[pass->turn];
        count = line_gang_size(line, pass->turn);
        const enum outcome_of_try outcome = try_to_complete(pass, turns, count);
        if (outcome == TRY_STARTED)
            continue;
        if (outcome == TRY_FAILED || !(count > 1 ? take_turn_together(pass, turns, count, &position)
                                                 : take_turn(pass, turns->wait, &position)))
            return false;
    }
    outlook_forget_changes(pass->outlook);
    return true;
}

bool queue_serve(struct queue *queue, queue_grant *grant, void *context, struct status *status)
{
    const uint64_t policy_changes = queue->fleet->rule_changes + queue->fleet->quota_changes;
    struct pass pass = {queue,
                        .grant = grant,
                        .context = context,
                        .status = status,
                        .steps_left = PASS_STEPS,
                        .retries_left = RETRIES};
    queue->is_behind = queue->foresight.is_fresh = false;
    bool is_done =
        line_take_in(&queue->line, queue->fleet, policy_changes != queue->policy_changes) ||
        status_no_memory(status);
    queue->policy_changes = policy_changes;
    if (is_done) {
        order_line(queue->fleet, queue->options.order, &queue->backlog, &queue->line);
        earmarks_begin_pass(queue);
    }
    if (is_done && queue->line.count)
        is_done = (pass.outlook = outlook_of(queue->placer, status)) && make_pass(&pass);
    line_close_up(&queue->line);
    for (size_t i = 0; i < queue->earmark_count; i++)
        queue->earmarks[i]->promise.is_behind = false;
    digest_map_clear(&pass.refused);
    digest_map_clear(&pass.unplaced);
    digest_map_clear(&pass.passed_over);
    digest_map_clear(&pass.incomplete);
    queue->is_behind |= !is_done;
    queue->openings = queue->fleet->openings;
    return is_done;
}
