/* What bsearch lacks. */
#ifndef BERTH_MODEL_SORTED_H
#define BERTH_MODEL_SORTED_H

#include <stddef.h>

/* The first of the sorted items that does not come before the key, or `count`. */
static inline size_t sorted_lower_bound(const void *key, const void *items, size_t count,
                                        size_t size,
                                        int (*compare)(const void *item, const void *key))
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
