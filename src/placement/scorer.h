/* A scorer rates one way of placing an instance. Each is a file in scorers/, listed in policy.c. */
#ifndef BERTH_PLACEMENT_SCORER_H
#define BERTH_PLACEMENT_SCORER_H

#include "model/host.h"
#include "model/request.h"

/* Scores are whole numbers, so that equal hosts tie exactly. Users see them divided by this. */
#define SCORE_POINT INT64_C(1000000)

/* One card for one entry. */
struct pick {
    struct share share;
    const struct mig_place *place; /* `mig` only */
    uint16_t device;               /* index into the host's devices */
    uint16_t entry;
    bool unverified; /* the card's memory is unknown, and the entry has a minimum */
};

/* The host is as it stands, without the picks. Two picks have one device only under `share_cards`.
 * To compare cards, the search also asks about a single pick of a request that needs several. */
struct choice {
    const struct request *request;
    const struct host *host;
    const struct pick *picks;
    size_t pick_count;
};

/* A higher tier decides first; within a tier the weighted scores are summed. */
enum tier {
    TIER_STANDING,   /* no scorer's: cards kept by an amendment, then cards of known memory */
    TIER_PREFERENCE, /* reads the host alone, not the picks */
    TIER_PROFILE,
    TIER_POLICY,
    TIER_LINKS,
    TIER_TIE,
    TIER_COUNT
};

struct scorer {
    const char *name;
    enum tier tier;
    /* Whether it reads what differs within a class of hosts: names, labels or live load. Any other
     * scorer must give all members the same score, whatever the order of their devices. */
    bool per_host;
    /* NULL if it always applies. */
    bool (*applies)(const struct request *request);
    /* Higher is better, within ±100,000 points. The context is the placer's `struct pack`, or a
     * baseline's own. */
    int64_t (*score)(void *context, const struct choice *choice);
};

#endif
