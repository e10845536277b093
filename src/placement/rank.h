/* How good a placement is: a sum of scores for each tier, compared from the highest tier down. */
#ifndef BERTH_PLACEMENT_RANK_H
#define BERTH_PLACEMENT_RANK_H

#include "placement/scorer.h"

struct rank {
    int64_t tiers[TIER_COUNT];
};

/* Above zero if `a` is better. */
static inline int rank_compare(const struct rank *a, const struct rank *b)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (a->tiers[tier] != b->tiers[tier])
            return a->tiers[tier] > b->tiers[tier] ? 1 : -1;
    return 0;
}

static inline void rank_add(struct rank *sum, const struct rank *part, int sign)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        sum->tiers[tier] += sign * part->tiers[tier];
}

#endif
