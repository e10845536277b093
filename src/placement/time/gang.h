/* Room for all waiters of a gang at once. */
#ifndef BERTH_PLACEMENT_TIME_GANG_H
#define BERTH_PLACEMENT_TIME_GANG_H

#include "placement/digest_map.h"
#include "placement/query.h"
#include "placement/time/waiters.h"

/* Fills in `places`, one for each turn, in the arena and not charged. The waiters are placed one
 * after another: on their earmarks, or else in a few orders. So it can miss a place that exists.
 * Fails as placer_decide does. */
bool gang_find_room(struct placer *placer, const struct turn *turns, size_t count,
                    struct terms terms, struct arena *arena, struct placements *places,
                    struct status *status);

/* Suspends the earmarks of all who wait for a holder of one of these gangs, and ends every other
 * suspension. Returns whether there are any. */
bool gang_suspend_dependants(struct queue *queue, struct digest_map *gangs);

#endif
