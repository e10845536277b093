/* What has been asked for lately, in bounded memory. */
#ifndef BERTH_PLACEMENT_PACK_MIX_H
#define BERTH_PLACEMENT_PACK_MIX_H

#include "model/request.h"

enum {
    MIX_DEMAND_LIMIT = 1024,
    MIX_RECENT_COUNT = 16384
};

/* Requests' entries that are nearly equal. Ids and paths are left out. */
struct demand {
    uint64_t key;
    double count; /* how often it was asked for, less what has been forgotten */
    struct entry entry;
    double cpu_milli; /* its part of the request's */
    double memory_mib;
    struct arena arena;
};

/* Ready when zeroed. */
struct mix {
    size_t count;
    struct demand *demands[MIX_DEMAND_LIMIT]; /* in the order of their keys */
    uint64_t recent[MIX_RECENT_COUNT];        /* fingerprints of ids with their requests */
};

void mix_clear(struct mix *mix);

/* False for a recent repeat, which is not counted. Without an id nothing is a repeat. When the mix
 * is full, its rarest demand makes way. */
bool mix_add(struct mix *mix, const char *id, const struct request *request);

/* Multiplies each count by `kept`, and drops the demands that have faded. */
void mix_forget(struct mix *mix, double kept);

#endif
