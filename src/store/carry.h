/* Which grants of a rewritten allocation were booked earlier. The database checks a grant against
 * its card only when it is new, since a held card may have shrunk. */
#ifndef BERTH_STORE_CARRY_H
#define BERTH_STORE_CARRY_H

#include "model/allocation.h"
#include "model/limits.h"

/* Whether the rows of the placements and grants are the same for both. */
bool carry_is_total(const struct allocation *before, const struct allocation *after);

/* Sets a flag for each grant of one of the placements or destinations of `after`. `before` may be
 * NULL. */
void carry_mark(const struct allocation *before, const struct allocation *after,
                const struct placement *placement, bool is_destination,
                bool carried[LIMIT_DEVICES]);

#endif
