/* The requests that `pack` is to learn once their batch is committed, so that a failed commit
 * leaves nothing to unlearn. */
#ifndef BERTH_LEDGER_LESSONS_H
#define BERTH_LEDGER_LESSONS_H

#include "placement/placer.h"

/* Ready when zeroed. */
struct lessons {
    struct lesson *items;
    size_t count;
    struct arena arena;
};

/* Without memory the lesson is lost, as in placer_learn. */
void lessons_add(struct lessons *lessons, const char *id, struct request *request);
/* Drops all but the first `count`. */
void lessons_forget(struct lessons *lessons, size_t count);
void lessons_teach(struct lessons *lessons, struct placer *placer);

/* Teaches the requests of a loaded fleet, oldest first. */
bool lessons_recall(const struct fleet *fleet, struct placer *placer, struct status *status);

#endif
