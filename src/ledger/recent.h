/* The requests that were placed lately. Most allocations repeat one, and sharing it halves what
 * they take of memory. */
#ifndef BERTH_LEDGER_RECENT_H
#define BERTH_LEDGER_RECENT_H

#include "model/request.h"

enum {
    RECENT_SLOTS = 4096
};

/* Ready when zeroed. */
struct recent {
    struct recent_slot {
        struct digest digest;
        struct request *request; /* one reference */
    } slots[RECENT_SLOTS];
};

/* An equal request, or else this one. It holds until the next call. */
struct request *recent_share(struct recent *recent, struct request *request);
void recent_clear(struct recent *recent);

#endif
