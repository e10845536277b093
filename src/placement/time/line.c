#include "placement/time/line.h"

#include <stdlib.h>

#include "placement/time/outlook.h"

enum {
    WAITS_PER_BLOCK = 128
};

static uint64_t pool_of(const struct request *request)
{
    struct digest pool = {0};
    digest_text(&pool, request->zone);
    digest_names(&pool, &request->hosts);
    for (size_t i = 0; i < request->require_labels.count; i++) {
        digest_text(&pool, request->require_labels.items[i].key);
        digest_text(&pool, request->require_labels.items[i].value);
    }
    for (const struct entry *entry = request->entries;
         entry < request->entries + request->entry_count; entry++) {
        digest_number(&pool, entry->sharing);
        digest_text(&pool, entry->type);
        digest_text(&pool, entry->vendor);
        digest_names(&pool, &entry->models);
    }
    return pool.low;
}

uint64_t line_gang_of(const struct request *request)
{
    if (!request->gang)
        return 0;
    struct digest gang = domain_key(request->project);
    digest_text(&gang, request->gang);
    return gang.low | 1;
}

size_t line_gang_size(const struct line *line, size_t first)
{
    const uint64_t gang = line->turns[first].wait->gang;
    size_t end = first + 1;
    while (gang && end < line->count && line->turns[end].wait->gang == gang)
        end++;
    return end - first;
}

static void read_request(const struct fleet *fleet, struct wait *wait)
{
    struct request shape = *wait->waiter->request;
    wait->draws = shape.booking;
    wait->reaches_out = shape.booking || shape.group.name || shape.use_count;
    wait->cards = outlook_cards_of(&shape);
    for (size_t i = 0; i < shape.entry_count; i++)
        wait->share_mib = amount_max(wait->share_mib, shape.entries[i].memory_mib);
    wait->lease_seconds = quota_lease_of(fleet, &shape);
    wait->project = domain_key(shape.project).low;
    wait->gang = line_gang_of(&shape);
    wait->completes_gang = wait->waiter->completes_gang;
    wait->pool = pool_of(&shape);
    shape.lease_seconds = wait->lease_seconds > 0;
    shape.ttl_seconds = 0;
    wait->shape = request_digest(&shape);
    wait->is_due = true;
}

struct turn line_turn_of(const struct fleet *fleet, struct allocation *waiter, struct wait *wait)
{
    *wait = (struct wait){.waiter = waiter, .generation = waiter->generation};
    waiter->in_line = &wait->waiter;
    read_request(fleet, wait);
    return (struct turn){wait, 0, waiter->created_ms, waiter->request->priority};
}

static void put_by(struct line *line, struct wait *wait)
{
    wait->next_spare = line->spare;
    line->spare = wait;
}

void line_close_up(struct line *line)
{
    size_t kept = 0;
    for (size_t i = 0; i < line->count; i++) {
        if (line->turns[i].wait->waiter)
            line->turns[kept++] = line->turns[i];
        else
            put_by(line, line->turns[i].wait);
    }
    line->count = kept;
}

static bool make_room(struct line *line)
{
    if (line->count == line->capacity) {
        size_t capacity = 2 * line->capacity + WAITS_PER_BLOCK;
        struct turn *turns = realloc(line->turns, capacity * sizeof *turns);
        if (!turns)
            return false;
        line->turns = turns;
        line->capacity = capacity;
    }
    struct wait *block =
        line->spare ? NULL : arena_array(&line->arena, WAITS_PER_BLOCK, sizeof *block);
    for (size_t i = WAITS_PER_BLOCK; block && i-- > 0;)
        put_by(line, &block[i]);
    return line->spare != NULL;
}

/* Newcomers are at the end of the fleet's list, and are taken in from the first on. */
bool line_take_in(struct line *line, const struct fleet *fleet, bool reads_all)
{
    line_close_up(line);
    for (size_t i = 0; reads_all && i < line->count; i++)
        read_request(fleet, line->turns[i].wait);
    struct allocation *first = NULL;
    for (struct allocation *waiter = TAILQ_LAST(&fleet->queued, waiter_list);
         waiter && !waiter->in_line; waiter = TAILQ_PREV(waiter, waiter_list, in_queue))
        first = waiter;
    for (struct allocation *waiter = first; waiter; waiter = TAILQ_NEXT(waiter, in_queue)) {
        if (!make_room(line))
            return false;
        struct wait *wait = line->spare;
        line->spare = wait->next_spare;
        line->turns[line->count++] = line_turn_of(fleet, waiter, wait);
    }
    return true;
}

void line_clear(struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (line->turns[i].wait->waiter)
            line->turns[i].wait->waiter->in_line = NULL;
    free(line->turns);
    arena_clear(&line->arena);
}
