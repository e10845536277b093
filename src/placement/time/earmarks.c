/* Making, moving and dropping earmarks. */
#include <stdlib.h>

#include "placement/time/soonest.h"
#include "placement/time/waiters.h"

/* In one pool. Hardly anything can use the cards of an earmark without a time, so each further one
 * costs everybody more than it gives its waiter. */
enum {
    VAGUE_EARMARKS = 2
};

/* Those behind it may have lost or gained room. */
static void note_change(struct fleet *fleet, const struct promise *promise)
{
    for (size_t i = 0; i < promise->placements.count; i++) {
        struct host *host = fleet_find_host(fleet, promise->placements.items[i].host_name);
        if (host)
            fleet_note_change(fleet, host, false);
    }
    struct quota *quota = fleet_find_quota(fleet, promise->request->project);
    if (quota)
        quota->releases++;
    fleet->resource_changes += promise->request->use_count > 0;
}

static void discard(struct queue *queue, struct earmark *earmark)
{
    size_t at = 0;
    while (queue->earmarks[at] != earmark)
        at++;
    queue->earmarks[at] = queue->earmarks[--queue->earmark_count];
    promise_remove(queue->fleet, &earmark->promise);
    note_change(queue->fleet, &earmark->promise);
    request_free(earmark->request);
    arena_clear(&earmark->arena);
    free(earmark);
}

bool earmark_drop(struct queue *queue, struct wait *wait)
{
    if (!wait->earmark)
        return false;
    discard(queue, wait->earmark);
    wait->earmark = NULL;
    return true;
}

void earmarks_clear(struct queue *queue)
{
    while (queue->earmark_count)
        discard(queue, queue->earmarks[0]);
}

void earmarks_begin_pass(struct queue *queue)
{
    for (size_t i = queue->earmark_count; i-- > 0;) {
        struct earmark *earmark = queue->earmarks[i];
        struct allocation *waiter = fleet_find_allocation(queue->fleet, earmark->promise.name);
        if (waiter && waiter->state == ALLOCATION_QUEUED && waiter->request == earmark->request) {
            wait_of(waiter)->earmark = earmark;
            earmark->promise.is_behind = true;
        } else {
            discard(queue, earmark);
        }
    }
}

struct earmark_room earmarks_room(const struct queue *queue, uint64_t pool)
{
    int32_t ahead = 0, of_pool = 0, vague = 0;
    for (size_t i = 0; i < queue->earmark_count; i++) {
        const struct earmark *earmark = queue->earmarks[i];
        if (earmark->promise.is_behind)
            continue;
        ahead++;
        of_pool += earmark->pool == pool;
        vague += earmark->pool == pool && earmark->promise.is_vague;
    }
    bool is_full = ahead >= EARMARK_LIMIT || queue->earmark_count == EARMARK_SLOTS;
    return (struct earmark_room){is_full ? 0 : queue->options.earmarks - of_pool,
                                 vague < VAGUE_EARMARKS};
}

int32_t earmarks_first_behind(const struct queue *queue)
{
    int32_t first = INT32_MAX;
    for (size_t i = 0; i < queue->earmark_count; i++)
        if (queue->earmarks[i]->promise.is_behind && queue->earmarks[i]->position < first)
            first = queue->earmarks[i]->position;
    return first;
}

static bool is_same_place(const struct placements *a, const struct placements *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (!text_equal(a->items[i].host_name, b->items[i].host_name))
            return false;
        for (size_t j = 0; j < a->items[i].grant_count; j++)
            if (!placement_holds(&b->items[i], &a->items[i].grants[j]))
                return false;
    }
    return true;
}

static bool is_as_before(const struct promise *old, const struct promise *found)
{
    return old && old->is_vague && found->is_vague &&
           names_equal(&old->blockers, &found->blockers) &&
           is_same_place(&old->placements, &found->placements);
}

/* Whether a host has changed that an earmark without a time is on, or that may be nearer to free.
 */
static bool may_move(const struct outlook *outlook, const struct promise *old)
{
    const struct request *request = old->request;
    const struct host *own = fleet_find_host(outlook->fleet, old->placements.items->host_name);
    if (!own || request->instances > 1)
        return !own || outlook->changed_count > 0;
    const int32_t cards = outlook_cards_of(request);
    const struct outlook_row *row = &outlook->rows[own->outlook_row];
    const int64_t own_ms = amount_max(outlook_earliest(row, request, cards), TIME_VAGUE);
    for (size_t i = 0; i < outlook->changed_count; i++)
        if (outlook_earliest(&outlook->rows[outlook->changed[i]], request, cards) < own_ms)
            return true;
    return row->is_changed;
}

/* It takes the arena. */
static bool replace(struct queue *queue, struct allocation *waiter, struct promise *found,
                    struct arena *arena, struct status *status)
{
    struct wait *wait = wait_of(waiter);
    found->name = arena_text(arena, waiter->id);
    struct earmark *earmark = found->name ? malloc(sizeof *earmark) : NULL;
    if (!earmark)
        return status_no_memory(status);
    earmark_drop(queue, wait);
    *earmark =
        (struct earmark){*found, request_retain(waiter->request), wait->pool, .arena = *arena};
    *arena = (struct arena){0};
    promise_add(queue->fleet, &earmark->promise);
    note_change(queue->fleet, &earmark->promise);
    wait->earmark = queue->earmarks[queue->earmark_count++] = earmark;
    return true;
}

struct seeking earmark_seeking(const struct queue *queue, const struct wait *wait,
                               struct arena *arena, struct status *status)
{
    return (struct seeking){queue->placer,
                            wait->waiter->request,
                            {.overlooks_behind = true},
                            queue->fleet->now_ms,
                            .length_ms = wait->is_joint ? TIME_NEVER : 0,
                            .loan_ms = queue->options.loan_seconds * 1000,
                            .before_ms = wait->is_passed_over ? TIME_VAGUE : 0,
                            .visits = visits_for(wait->waiter->request),
                            .arena = arena,
                            .status = status};
}

static bool find_place(struct queue *queue, struct allocation *waiter, bool only_changed,
                       int64_t *visits, struct status *status)
{
    struct wait *wait = wait_of(waiter);
    struct promise *old = wait->earmark ? &wait->earmark->promise : NULL;
    const struct terms terms = {.overlooks_behind = true};
    const int64_t now_ms = queue->fleet->now_ms;
    struct status why = {0};
    bool holds = old && !old->is_vague && old->span.from_ms > now_ms &&
                 soonest_holds(queue->placer, old, terms, &why);
    if (why.code == STATUS_NO_MEMORY)
        return status_no_memory(status);
    struct arena arena = {0};
    struct seeking seeking = earmark_seeking(queue, wait, &arena, &why);
    seeking.before_ms = holds ? old->span.from_ms : seeking.before_ms;
    seeking.old = old;
    seeking.only_changed = only_changed && (!old || holds || old->is_vague);
    struct promise found;
    if (old)
        old->is_suspended = true;
    bool is_found = soonest_find(&seeking, &found);
    if (!is_found && old && old->is_vague && seeking.only_changed && why.code == STATUS_NO_FIT) {
        seeking.only_changed = false;
        is_found = soonest_find(&seeking, &found);
    }
    if (old)
        old->is_suspended = false;
    *visits += visits_for(waiter->request) - seeking.visits;
    bool is_done = is_found
                       ? is_as_before(old, &found) || replace(queue, waiter, &found, &arena, status)
                       : why.code != STATUS_NO_MEMORY || status_no_memory(status);
    arena_clear(&arena);
    if (is_done && !is_found && !holds)
        earmark_drop(queue, wait);
    return is_done;
}

bool earmark_renew(struct queue *queue, struct allocation *waiter, bool only_changed,
                   int64_t *visits, struct status *status)
{
    struct wait *wait = wait_of(waiter);
    if (wait->is_passed_over && wait->earmark && wait->earmark->promise.is_vague)
        earmark_drop(queue, wait);
    const struct outlook *outlook = outlook_of(queue->placer, status);
    bool stays = outlook && only_changed && wait->earmark && wait->earmark->promise.is_vague &&
                 !may_move(outlook, &wait->earmark->promise);
    bool is_done = outlook && (stays || find_place(queue, waiter, only_changed, visits, status));
    wait->has_no_place = is_done && !wait->earmark && !wait->is_passed_over;
    if (wait->earmark) {
        wait->earmark->promise.is_behind = false;
        wait->earmark->position = wait->position;
    }
    return is_done;
}
