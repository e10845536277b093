/* What the room left on a card is worth, given the sizes that are asked for.
 *
 * The prices are the dual of a smoothed bin-packing linear program: a remainder that the demand can
 * fill to the brim is worth its size, and one that nothing fits is worth nothing. */
#ifndef BERTH_PLACEMENT_PACK_PRICES_H
#define BERTH_PLACEMENT_PACK_PRICES_H

#include "placement/pack/levels.h"

/* An idle card's. Prices are whole numbers, so that their sum does not depend on their order. */
enum {
    PRICE_WHOLE = 1 << 16
};

struct prices {
    int32_t of_level[LEVEL_COUNT];
    double appeal[LEVEL_COUNT]; /* of each size; the next solution starts from these */
};

/* Where nothing is known of the demand: room is worth more in one piece. */
static inline int32_t price_unlearned(int level)
{
    return PRICE_WHOLE * level * level / (LEVEL_WHOLE * LEVEL_WHOLE);
}

/* Starts with prices in proportion to the room. */
void prices_init(struct prices *prices);

/* `cards` counts the cards at each level, and `asked` the requests of each size, in any unit. */
void prices_solve(struct prices *prices, const int64_t cards[LEVEL_COUNT],
                  const double asked[LEVEL_COUNT]);

#endif
