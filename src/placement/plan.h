/* How to make room. A plan changes nothing: the fleet is as it was when these return. */
#ifndef BERTH_PLACEMENT_PLAN_H
#define BERTH_PLACEMENT_PLAN_H

#include "placement/placer.h"

/* What a holder's priority counts as against a plan. An overdue one's is below any request's. */
#define PRIORITY_OVERDUE ((int64_t)INT32_MIN - 1)
int64_t plan_priority(const struct allocation *holder);

/* For a platform that evicts by itself, and knows more of the holders than the books do. */
struct eviction_terms {
    /* Stands for plan_priority, in any scale, and alone says who may be a victim. */
    int64_t (*rank)(const void *context, const struct allocation *holder);
    const void *context;
    struct names certain; /* settled ids of holders that are victims whatever the request needs */
};
#define RANK_LEAVING (PRIORITY_OVERDUE - 1) /* it goes anyway */
#define RANK_IMMUNE INT64_MAX

/* Where a holder stands among the possible victims of the request. `terms` may be NULL. */
int64_t plan_rank(const struct eviction_terms *terms, const struct allocation *holder,
                  const struct request *by);

/* Finds the fewest moves after which the request fits; or, if moves alone cannot do it, the
 * cheapest victims: the lowest priority first, then the fewest that are not overdue, then the
 * fewest, then the least card share. A request that fits now gets a plan with its placements alone.
 * Fails with STATUS_NO_FIT if no plan exists, and with STATUS_SEARCH_LIMIT if none was found in the
 * time allowed. */
bool plan_request(struct placer *placer, const struct request *request, struct plan *plan,
                  struct status *status);

/* After plan_request has failed with STATUS_NO_FIT: if there would be a plan but for holders that
 * are pinned, adds to the detail who they are and what would free them. It searches once more. */
void plan_blame_pins(struct placer *placer, const struct request *request, struct status *status);

/* As plan_request, on a platform's terms and without moves. */
bool plan_evictions(struct placer *placer, const struct request *request,
                    const struct eviction_terms *terms, struct plan *plan, struct status *status);

/* Finds destinations for as much of what is on the host as it can, and lists the rest as obstacles.
 * `minimal` says that no plan leaves fewer behind. */
bool plan_drain(struct placer *placer, const struct host *host, struct plan *plan,
                struct status *status);

#endif
