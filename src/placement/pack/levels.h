/* One scale for every sharing mode: the room on a card, and the size of a request, in hundredths.
 *
 * Both are rounded down, so sizes that really fit together always fit in levels too. */
#ifndef BERTH_PLACEMENT_PACK_LEVELS_H
#define BERTH_PLACEMENT_PACK_LEVELS_H

#include "model/request.h"

enum {
    LEVEL_WHOLE = 100,
    LEVEL_COUNT
};

/* The room that the device has with `use`. Bars are not considered. */
int level_left(const struct device *device, const struct card_use *use);

/* What the entry takes of an idle device like this one; 0 if such a device cannot serve it. */
int level_asked(const struct entry *entry, const struct device *device);

#endif
