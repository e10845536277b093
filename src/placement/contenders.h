/* Hosts, or classes of hosts, that can take a request, and a heap that keeps the best on top. */
#ifndef BERTH_PLACEMENT_CONTENDERS_H
#define BERTH_PLACEMENT_CONTENDERS_H

#include "placement/classes.h"
#include "placement/search/search.h"

struct contender {
    struct rank rank;
    uint64_t tie;    /* from the class key, so that ties do not depend on history */
    uint64_t serial; /* a host's position by name, or when a class was born */
    union {
        const struct host *host;
        struct host_class *class;
    };
};

/* Ready when zeroed. */
struct contenders {
    struct contender *items;
    size_t count, capacity;
};

/* Judges the host by all but the predicates that tell members of a class apart. If it can take one
 * instance, fills in the rank, without preferences, and the tie. */
bool contender_judge(struct contender *contender, const struct query *query,
                     const struct host *host);

/* Above zero if `a` is better, by rank and tie. */
static inline int contender_compare(const struct contender *a, const struct contender *b)
{
    int order = rank_compare(&a->rank, &b->rank);
    return order ? order : (a->tie < b->tie) - (a->tie > b->tie);
}

/* The same with the serial, which makes the order total. */
static inline bool contender_beats(const struct contender *a, const struct contender *b)
{
    int order = contender_compare(a, b);
    return order ? order > 0 : a->serial < b->serial;
}

/* Both return false when memory runs out. Only the second keeps a heap in order. */
bool contenders_append(struct contenders *contenders, const struct contender *contender);
bool contenders_push(struct contenders *contenders, const struct contender *contender);

void contenders_make_heap(struct contenders *contenders);
/* Moves the top to just past the heap's new end, so the array loses nothing. */
void contenders_pop(struct contenders *contenders);
/* For when the top has changed. */
void contenders_settle_top(struct contenders *contenders);

/* Best first. */
void contenders_sort(struct contenders *contenders);
void contenders_clear(struct contenders *contenders);

#endif
