/* What in an allocation's own request keeps it from moving, and the command that would free it. */
#ifndef BERTH_PLACEMENT_PINS_H
#define BERTH_PLACEMENT_PINS_H

#include "placement/placer.h"

/* Bits of a set. */
enum pin {
    PIN_UNMOVABLE = 1 << 0, /* it binds plans and drains, but not a move that is asked for */
    PIN_CARDS = 1 << 1,
    PIN_HOSTS = 1 << 2,
    PIN_EXCLUDED_HOSTS = 1 << 3,
    PIN_ZONE = 1 << 4,
    PIN_LABELS = 1 << 5,
    PIN_EXCLUDED_LABELS = 1 << 6,
    PIN_GROUP = 1 << 7
};

/* All that the request has, whether or not they bind. */
unsigned pins_of(const struct request *request);
/* Takes them out of a borrowed copy of a request. A lack of memory is left in the arena. */
void pins_lift(struct request *copy, unsigned pins, struct arena *arena);

/* For both, `onward` asks for hosts other than its `source_hosts`. */

/* Those of the pins that would hold it even if every other host had room. */
unsigned pins_firm(const struct fleet *fleet, const struct request *onward, unsigned pins);
/* Of the pins, enough to lift for it to fit now, and none that is not needed. 0 if lifting all
 * would not help. The instances that move must be uncharged. */
unsigned pins_in_the_way(struct placer *placer, const struct request *onward, unsigned pins);

/* Appends "is not movable and needs the zone east; to free it, run `berth amend ...`". */
void pins_say(char text[STATUS_DETAIL_SIZE], const struct allocation *allocation, unsigned pins);

#endif
