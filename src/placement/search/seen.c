#include "placement/search/seen.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct seen {
    struct digest state;
    int64_t number;
    UT_hash_handle hh;
};

int64_t *seen_find_or_add(struct seen **set, struct digest state, int64_t initial)
{
    struct seen *seen;
    HASH_FIND_BYHASHVALUE(hh, *set, &state, sizeof state, (unsigned)state.low, seen);
    if (seen)
        return &seen->number;
    seen = malloc(sizeof *seen);
    if (!seen)
        return NULL;
    *seen = (struct seen){.state = state, .number = initial};
    HASH_ADD_BYHASHVALUE(hh, *set, state, sizeof state, (unsigned)state.low, seen);
    if (seen->hh.tbl)
        return &seen->number;
    free(seen);
    return NULL;
}

void seen_clear(struct seen **set)
{
    struct seen *seen = *set;
    HASH_CLEAR(hh, *set);
    while (seen) {
        struct seen *next = seen->hh.next;
        free(seen);
        seen = next;
    }
}
