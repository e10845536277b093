/* All that takes a host's cards, now or later, and how many that leaves free over time. */
#ifndef BERTH_WEB_CLAIMS_H
#define BERTH_WEB_CLAIMS_H

#include "model/fleet.h"

enum claim_kind {
    CLAIM_CLOSED, /* it takes no new work, and no end of that is known */
    CLAIM_MAINTENANCE,
    CLAIM_BOOKING,
    CLAIM_EARMARK,
    CLAIM_VAGUE, /* an earmark without a time */
    CLAIM_WAITING,
    CLAIM_RESERVED,
    CLAIM_LEASE,
    CLAIM_OVERDUE,
    CLAIM_OPEN,
    CLAIM_KIND_COUNT
};

extern const char *const claim_kind_names[CLAIM_KIND_COUNT];

/* With neither a part nor a device, it is of the whole host. */
struct claim {
    enum claim_kind kind;
    struct span span; /* from 0 if it has begun */
    const char *name; /* of an allocation or a booking, or the reason for maintenance */
    const struct placement *part;
    const struct device *device;
    double cards; /* a share counts as its part of one */
};

struct claims {
    struct claim *items;
    size_t count;
};

/* In no order, with one for each instance. A lack of memory is left in the arena. */
struct claims claims_on(const struct fleet *fleet, const struct host *host, int64_t now_ms,
                        struct arena *arena);

/* What is cut from a card is not counted beside it. */
int64_t claims_card_count(const struct host *host);

/* From this time on, so many cards have no claim on any part. */
struct free_step {
    int64_t from_ms;
    int64_t cards;
};

/* Returns how many steps there are. The first is from 0, and each differs from the one before. */
size_t claims_free_steps(const struct claims *claims, const struct host *host, struct arena *arena,
                         struct free_step **steps);

#endif
