/* The states that a search has been in, each with a number. NULL is an empty set. */
#ifndef BERTH_PLACEMENT_SEARCH_SEEN_H
#define BERTH_PLACEMENT_SEARCH_SEEN_H

#include "model/digest.h"

struct seen;

/* The state's number, which starts as `initial`. NULL when memory runs out. */
int64_t *seen_find_or_add(struct seen **set, struct digest state, int64_t initial);
void seen_clear(struct seen **set);

#endif
