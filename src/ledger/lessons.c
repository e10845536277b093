#include "ledger/lessons.h"

#include <stdlib.h>

struct lesson {
    const char *id;
    struct request *request;
};

void lessons_add(struct lessons *lessons, const char *id, struct request *request)
{
    const char *copy = arena_text(&lessons->arena, id);
    struct lesson *items =
        arena_grow(&lessons->arena, lessons->items, lessons->count, sizeof *items);
    if (!copy || !items)
        return;
    lessons->items = items;
    items[lessons->count++] = (struct lesson){copy, request_retain(request)};
}

void lessons_forget(struct lessons *lessons, size_t count)
{
    while (lessons->count > count)
        request_free(lessons->items[--lessons->count].request);
    if (count == 0) {
        arena_clear(&lessons->arena);
        lessons->items = NULL;
    }
}

void lessons_teach(struct lessons *lessons, struct placer *placer)
{
    for (size_t i = 0; i < lessons->count; i++)
        placer_learn(placer, lessons->items[i].id, lessons->items[i].request);
    lessons_forget(lessons, 0);
}

struct dated {
    int64_t created_ms;
    int64_t generation;
    const struct allocation *allocation;
};

static int compare_dates(const void *left, const void *right)
{
    const struct dated *a = left, *b = right;
    if (a->created_ms != b->created_ms)
        return a->created_ms < b->created_ms ? -1 : 1;
    return (a->generation > b->generation) - (a->generation < b->generation);
}

bool lessons_recall(const struct fleet *fleet, struct placer *placer, struct status *status)
{
    struct dated *all = calloc(fleet->allocation_count + 1, sizeof *all);
    if (!all)
        return status_no_memory(status);
    size_t count = 0;
    for (const struct allocation *allocation = fleet_allocation_after(fleet, NULL); allocation;
         allocation = fleet_next_allocation(allocation))
        all[count++] = (struct dated){allocation->created_ms, allocation->generation, allocation};
    qsort(all, count, sizeof *all, compare_dates);
    for (size_t i = 0; i < count; i++)
        placer_learn(placer, all[i].allocation->id, all[i].allocation->request);
    free(all);
    return true;
}
