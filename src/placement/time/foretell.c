/* The turn that a newcomer would get in the next pass, taken in a copy of the line. Those ahead of
 * it are as the last pass left them, and those behind it cannot change what it is told. */
#include "placement/rule.h"
#include "placement/time/waiters.h"

/* The copy is in order and ends with the newcomer. The order notes things in the waits, so it gets
 * copies of those too. */
static bool line_up(struct queue *trial, struct turn own, struct arena *arena)
{
    const struct line real = trial->line;
    struct line *line = &trial->line;
    *line = (struct line){.turns = arena_array(arena, real.count + 1, sizeof *line->turns)};
    struct wait *waits = arena_array(arena, real.count + 1, sizeof *waits);
    if (!line->turns || !waits)
        return false;
    for (size_t i = 0; i < real.count; i++) {
        if (!real.turns[i].wait->waiter)
            continue;
        waits[i] = *real.turns[i].wait;
        line->turns[line->count] = real.turns[i];
        line->turns[line->count++].wait = &waits[i];
    }
    line->turns[line->count++] = own;
    order_line(trial->fleet, trial->options.order, &trial->backlog, line);
    for (; line->turns[line->count - 1].wait != own.wait; line->count--) {
        struct earmark *earmark = line->turns[line->count - 1].wait->earmark;
        if (earmark)
            earmark->promise.is_behind = true;
    }
    own.wait->position = (int32_t)line->count;
    return true;
}

static bool can_start(const struct queue *trial, struct wait *wait, struct arena *arena,
                      struct status *why)
{
    struct query query;
    struct placements placements;
    bool is_open = query_open(&query, trial->placer, wait->waiter->request,
                              (struct terms){.overlooks_behind = true}, why);
    bool fits = is_open && placer_decide_query(&query, arena, &placements, why);
    wait->is_refused = is_open && !fits && refusal_bars_earmark(query_refused_by(&query));
    query_close(&query);
    return fits;
}

static bool find_earmark(const struct queue *trial, struct wait *wait, struct arena *arena,
                         struct promise *found, struct status *why)
{
    struct earmark_room room = earmarks_room(trial, wait->pool);
    for (size_t i = 0; i < trial->line.count; i++) {
        const struct wait *ahead = trial->line.turns[i].wait;
        room.count -= ahead->pool == wait->pool && ahead->is_passed_over && !ahead->earmark;
    }
    wait->is_passed_over = !room.has_vague;
    struct seeking seeking = earmark_seeking(trial, wait, arena, why);
    return room.count > 0 && !wait->is_refused && !wait->draws && soonest_find(&seeking, found);
}

static struct standing standing_of(struct queue *trial, struct wait *wait, bool starts,
                                   bool is_confined)
{
    struct standing standing = {.position = wait->position};
    if (starts) {
        standing.start_ms = trial->fleet->now_ms;
        say(standing.reason, "it ranks ahead of the waiters for whom the cards are kept");
    } else {
        standing = queue_standing(trial, wait->waiter, is_confined);
        standing.earmark = NULL;
    }
    return standing;
}

bool queue_foretell(struct queue *queue, struct request *request, bool is_confined,
                    struct standing *standing, struct status *status)
{
    const int64_t now_ms = queue->fleet->now_ms;
    struct allocation newcomer = {.id = "",
                                  .generation = INT64_MAX,
                                  .state = ALLOCATION_QUEUED,
                                  .request = request,
                                  .created_ms = now_ms};
    struct queue trial = *queue;
    trial.foresight = (struct foresight){0};
    struct wait wait;
    struct earmark earmark = {0};
    struct arena arena = {0};
    struct status why = {0};
    bool is_lined_up = line_up(&trial, line_turn_of(queue->fleet, &newcomer, &wait), &arena);
    bool starts = is_lined_up && can_start(&trial, &wait, &arena, &why);
    if (is_lined_up && !starts && why.code != STATUS_NO_MEMORY &&
        find_earmark(&trial, &wait, &arena, &earmark.promise, &why)) {
        wait.earmark = &earmark;
        starts = !earmark.promise.is_vague && earmark.promise.span.from_ms <= now_ms;
    }
    for (size_t i = 0; i < queue->earmark_count; i++)
        queue->earmarks[i]->promise.is_behind = false;
    bool has_memory = is_lined_up && why.code != STATUS_NO_MEMORY;
    if (has_memory)
        *standing = standing_of(&trial, &wait, starts, is_confined);
    arena_clear(&trial.foresight.arena);
    arena_clear(&arena);
    return has_memory || status_no_memory(status);
}
