/* The policies against which `pack` is compared, as Weng et al. (USENIX ATC 2023) define them. */
#ifndef BERTH_REPLAY_BASELINES_H
#define BERTH_REPLAY_BASELINES_H

#include "placement/scorer.h"
#include "replay/tasks.h"

/* It needs no context. */
extern const struct scorer scorer_bestfit;

/* Fragmentation gradient descent, which is told the whole workload beforehand. Its context is a
 * `struct fgd`. */
extern const struct scorer scorer_fgd;

/* The tasks must outlive it. NULL when memory runs out. */
struct fgd *fgd_new(const struct tasks *tasks);
void fgd_free(struct fgd *fgd);

#endif
