/* Places all instances of a request, or none.
 *
 * First the instances take the best host one after the other (greedy.c). An early choice can block
 * a later instance, so if that fails, exact.c finds out how many each host can take together. */
#ifndef BERTH_PLACEMENT_BATCH_BATCH_H
#define BERTH_PLACEMENT_BATCH_BATCH_H

#include "placement/contenders.h"

struct batch_job {
    struct query *query;
    struct arena *arena;
    struct placement *placements; /* room for all instances */
    int32_t most_placed;          /* by any attempt, for telling the user how near it came */
    struct status *status;
};

/* Fails with STATUS_NO_FIT only if no placement exists. */
bool batch_place(struct batch_job *batch);

/* For this folder. These fail as batch_place does, except that a greedy STATUS_NO_FIT proves
 * nothing. They may reorder the contenders, and leave the fleet and the query as they were. */
bool batch_greedy_by_index(struct batch_job *batch);
bool batch_greedy(struct batch_job *batch, const struct contenders *contenders);
bool batch_exact(struct batch_job *batch, struct contenders *contenders);

bool batch_no_fit(struct batch_job *batch, int64_t placed);

/* Orders the contenders by domain, the domain with the best host first, and by rank within each.
 * False when memory runs out. */
bool batch_sort_by_domain(const struct group *group, struct contenders *contenders);
/* Where the domain of contender `at` ends. */
size_t batch_domain_end(const struct group *group, const struct contenders *contenders, size_t at);

#endif
