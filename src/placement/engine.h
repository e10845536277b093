/* The placer's parts. For placement's own use. */
#ifndef BERTH_PLACEMENT_ENGINE_H
#define BERTH_PLACEMENT_ENGINE_H

#include "placement/classes.h"
#include "placement/query.h"

enum {
    CUSTOM_PREDICATE_LIMIT = 16
};

struct placer {
    struct fleet *fleet;
    struct policies policies;
    struct classes classes;
    struct pack *pack;
    struct search *search;
    struct index *index;
    bool uses_index;
    uint64_t scan_epoch; /* of the classes' scan memos */
    struct custom_predicate customs[CUSTOM_PREDICATE_LIMIT];
    size_t custom_count;
};

#endif
