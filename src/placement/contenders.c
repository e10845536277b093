#include "placement/contenders.h"

#include "placement/chain.h"

bool contender_judge(struct contender *contender, const struct query *query,
                     const struct host *host)
{
    struct assignment best;
    if (!chain_passes(query, host, SCOPE_CLASS) || !search_best(query, host, &best))
        return false;
    contender->rank = best.rank;
    contender->tie = query->ties_by_name ? 0 : host->class_key.high;
    return true;
}

bool contenders_append(struct contenders *contenders, const struct contender *contender)
{
    if (contenders->count == contenders->capacity) {
        size_t capacity = contenders->capacity + contenders->capacity / 2 + 16;
        struct contender *items = realloc(contenders->items, capacity * sizeof *items);
        if (!items)
            return false;
        contenders->items = items;
        contenders->capacity = capacity;
    }
    contenders->items[contenders->count++] = *contender;
    return true;
}

bool contenders_push(struct contenders *contenders, const struct contender *contender)
{
    if (!contenders_append(contenders, contender))
        return false;
    struct contender *items = contenders->items;
    size_t at = contenders->count - 1;
    for (; at > 0 && contender_beats(contender, &items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = *contender;
    return true;
}

static void sift_down(struct contenders *contenders, size_t at)
{
    struct contender *items = contenders->items;
    const struct contender sinking = items[at];
    for (size_t child; (child = 2 * at + 1) < contenders->count; at = child) {
        child += child + 1 < contenders->count && contender_beats(&items[child + 1], &items[child]);
        if (!contender_beats(&items[child], &sinking))
            break;
        items[at] = items[child];
    }
    items[at] = sinking;
}

void contenders_make_heap(struct contenders *contenders)
{
    for (size_t at = contenders->count / 2; at-- > 0;)
        sift_down(contenders, at);
}

void contenders_pop(struct contenders *contenders)
{
    const struct contender top = contenders->items[0];
    contenders->items[0] = contenders->items[--contenders->count];
    sift_down(contenders, 0);
    contenders->items[contenders->count] = top;
}

void contenders_settle_top(struct contenders *contenders)
{
    sift_down(contenders, 0);
}

static int compare_best_first(const void *a, const void *b)
{
    return (int)contender_beats(b, a) - (int)contender_beats(a, b);
}

void contenders_sort(struct contenders *contenders)
{
    if (contenders->count > 1)
        qsort(contenders->items, contenders->count, sizeof *contenders->items, compare_best_first);
}

void contenders_clear(struct contenders *contenders)
{
    free(contenders->items);
    *contenders = (struct contenders){0};
}
