/* Orders contenders by the domain of a group. */
#include "placement/batch/batch.h"

struct resident {
    const char *domain;
    size_t position;   /* by rank */
    size_t first_seen; /* the position of its domain's best host */
};

static int compare_positions(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int compare_by_name(const void *left, const void *right)
{
    const struct resident *a = left;
    const struct resident *b = right;
    int order = strcmp(a->domain, b->domain);
    return order ? order : compare_positions(a->position, b->position);
}

static int compare_by_best_host(const void *left, const void *right)
{
    const struct resident *a = left;
    const struct resident *b = right;
    int order = compare_positions(a->first_seen, b->first_seen);
    return order ? order : compare_positions(a->position, b->position);
}

bool batch_sort_by_domain(const struct group *group, struct contenders *contenders)
{
    size_t count = contenders->count;
    contenders_sort(contenders);
    struct arena arena = {0};
    struct resident *residents = arena_array(&arena, count, sizeof *residents);
    struct contender *by_rank = arena_copy(&arena, contenders->items, count, sizeof *by_rank);
    if (residents && by_rank) {
        for (size_t i = 0; i < count; i++)
            residents[i] = (struct resident){host_domain(by_rank[i].host, group->over), i, i};
        qsort(residents, count, sizeof *residents, compare_by_name);
        for (size_t i = 1; i < count; i++)
            if (strcmp(residents[i].domain, residents[i - 1].domain) == 0)
                residents[i].first_seen = residents[i - 1].first_seen;
        qsort(residents, count, sizeof *residents, compare_by_best_host);
        for (size_t i = 0; i < count; i++)
            contenders->items[i] = by_rank[residents[i].position];
    }
    bool sorted = !arena.failed;
    arena_clear(&arena);
    return sorted;
}

size_t batch_domain_end(const struct group *group, const struct contenders *contenders, size_t at)
{
    const char *domain = host_domain(contenders->items[at].host, group->over);
    while (++at < contenders->count &&
           strcmp(host_domain(contenders->items[at].host, group->over), domain) == 0) {
    }
    return at;
}
