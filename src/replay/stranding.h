/* Why the GPU capacity that is left cannot be used. */
#ifndef BERTH_REPLAY_STRANDING_H
#define BERTH_REPLAY_STRANDING_H

#include "replay/capacity.h"

/* The first that applies is the cause. */
enum cause {
    CAUSE_UNAVAILABLE, /* the card or its host takes no work */
    CAUSE_MODEL,       /* the wrong model, mode or size of card */
    CAUSE_REMAINDER,   /* too little is left of the card */
    CAUSE_CARD_COUNT,  /* the host has too few such cards */
    CAUSE_CPU,
    CAUSE_MEMORY,
    CAUSE_COUNT
};

extern const char *const cause_names[CAUSE_COUNT];

/* The percentage of all capacity that is free but out of a GPU task's reach, by cause. It is the
 * mean over an even sample of the tasks, weighted by their demand. */
void stranding_measure(const struct fleet *fleet, const struct tasks *tasks,
                       const struct capacity *capacity, double percent[CAUSE_COUNT]);

#endif
