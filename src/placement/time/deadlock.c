/* Incomplete gangs that can only be completed with each other's cards.
 *
 * All other holders end some time, so they are lifted. So are the members of each gang that then
 * has room, until no more has. The last of the rest then leave, until one ahead of them has room.
 */
#include "placement/time/gang.h"

struct suspect {
    const struct turn *turns;
    size_t count;
    bool has_left;
};

struct inquiry {
    struct queue *queue;
    struct suspect *suspects; /* in the order of the line */
    size_t count;
    struct placement **lifted;
    size_t lifted_count;
    struct arena arena;
};

static void list_suspects(struct inquiry *inquiry)
{
    const struct line *line = &inquiry->queue->line;
    for (size_t at = 0, count; at < line->count; at += count) {
        count = line_gang_size(line, at);
        if (!line->turns[at].wait->completes_gang)
            continue;
        struct suspect *grown =
            arena_grow(&inquiry->arena, inquiry->suspects, inquiry->count, sizeof *grown);
        if (grown)
            (inquiry->suspects = grown)[inquiry->count++] =
                (struct suspect){&line->turns[at], count, false};
    }
}

static bool stays(const struct inquiry *inquiry, const struct request *request)
{
    const uint64_t gang = line_gang_of(request);
    for (size_t i = 0; gang && i < inquiry->count; i++)
        if (inquiry->suspects[i].turns->wait->gang == gang)
            return !inquiry->suspects[i].has_left;
    return false;
}

static void lift_leavers(struct inquiry *inquiry)
{
    struct fleet *fleet = inquiry->queue->fleet;
    for (const struct host *host = fleet_host_after(fleet, NULL); host;
         host = fleet_next_host(host)) {
        for (struct placement *next = LIST_FIRST(&host->tenants), *tenant; (tenant = next);) {
            next = LIST_NEXT(tenant, on_host);
            struct placement **grown =
                stays(inquiry, tenant->request)
                    ? NULL
                    : (struct placement **)arena_grow(&inquiry->arena, (void *)inquiry->lifted,
                                                      inquiry->lifted_count, sizeof(void *));
            if (!grown)
                continue;
            (inquiry->lifted = grown)[inquiry->lifted_count++] = tenant;
            fleet_uncharge(fleet, tenant);
        }
    }
}

/* The first of that many that is still there and has room, or NULL. */
static struct suspect *first_with_room(struct inquiry *inquiry, size_t count)
{
    for (struct suspect *suspect = inquiry->suspects; suspect < inquiry->suspects + count;
         suspect++) {
        if (suspect->has_left)
            continue;
        struct arena arena = {0};
        struct status why = {.code = STATUS_NO_MEMORY};
        struct placements *places = arena_array(&arena, suspect->count, sizeof *places);
        bool fits = places && gang_find_room(inquiry->queue->placer, suspect->turns, suspect->count,
                                             (struct terms){.overlooks_promises = true}, &arena,
                                             places, &why);
        arena_clear(&arena);
        inquiry->arena.failed |= !fits && why.code == STATUS_NO_MEMORY;
        if (fits)
            return suspect;
    }
    return NULL;
}

static struct deadlock inquire(struct inquiry *inquiry)
{
    lift_leavers(inquiry);
    for (struct suspect *suspect; (suspect = first_with_room(inquiry, inquiry->count));) {
        suspect->has_left = true;
        lift_leavers(inquiry);
    }
    for (size_t last = inquiry->count - 1; last > 0; last--) {
        if (inquiry->suspects[last].has_left)
            continue;
        inquiry->suspects[last].has_left = true;
        lift_leavers(inquiry);
        const struct suspect *winner = first_with_room(inquiry, last);
        if (winner)
            return (struct deadlock){winner->turns->wait->waiter,
                                     inquiry->suspects[last].turns->wait->waiter};
    }
    return (struct deadlock){0};
}

struct deadlock queue_find_deadlock(struct queue *queue)
{
    struct inquiry inquiry = {.queue = queue};
    line_close_up(&queue->line);
    list_suspects(&inquiry);
    struct deadlock found = inquiry.count > 1 ? inquire(&inquiry) : (struct deadlock){0};
    while (inquiry.lifted_count)
        fleet_charge(queue->fleet, inquiry.lifted[--inquiry.lifted_count]);
    if (inquiry.arena.failed)
        found = (struct deadlock){0};
    arena_clear(&inquiry.arena);
    return found;
}
