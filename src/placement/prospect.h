/* Whether waiting would help a request, and which changes to it would. It leaves the fleet as it
 * found it. */
#ifndef BERTH_PLACEMENT_PROSPECT_H
#define BERTH_PLACEMENT_PROSPECT_H

#include "placement/placer.h"

enum prospect {
    PROSPECT_FITS,
    PROSPECT_BUSY,   /* it would fit if nobody held anything */
    PROSPECT_CLOSED, /* and if all hosts and cards took work */
    PROSPECT_NEVER,  /* not even then, so queue_admits refuses it */
    PROSPECT_COUNT
};

extern const char *const prospect_names[PROSPECT_COUNT];

/* For the last two, the status's detail is the reason. Fails with STATUS_SEARCH_LIMIT or
 * STATUS_NO_MEMORY. */
bool prospect_of(struct placer *placer, const struct request *request, enum prospect *prospect,
                 struct status *status);

/* A request that differs from another in one field. */
struct alternative {
    struct request *request;       /* prepared */
    char text[STATUS_DETAIL_SIZE]; /* "3 cards instead of 4" */
};

enum {
    ALTERNATIVE_LIMIT = 6
};

/* Ready when zeroed. */
struct alternatives {
    struct alternative items[ALTERNATIVE_LIMIT];
    size_t count;
};

/* Adds those that ask for less, as little less as it finds, and fit now; or, with `may_wait`, once
 * others have left. All together take the steps of one decision, and it leaves out what it could
 * not confirm in those. */
void alternatives_find(struct placer *placer, const struct request *request, bool may_wait,
                       struct alternatives *found);
void alternatives_clear(struct alternatives *alternatives);

#endif
