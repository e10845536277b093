/* Asking the placer, also about a fleet as it will be. For the ledger's own use. */
#ifndef BERTH_LEDGER_TRIAL_H
#define BERTH_LEDGER_TRIAL_H

#include "ledger/state.h"

/* placer_decide, with the observer told and a refusal explained. */
bool trial_decide(struct operation *op, const struct request *request, struct arena *arena,
                  struct placements *placements, struct report *report);

/* Passes over the placements that are not charged. */
void trial_uncharge(struct fleet *fleet, const struct placements *placements);

/* Charges an allocation of the fleet as it will be once it has made room: a moving one at its
 * destination, and a victim nowhere. */
void trial_vacate(struct fleet *fleet, struct allocation *allocation, bool is_victim);
/* Charges it as it is again, after any of these. */
void trial_restore(struct fleet *fleet, struct allocation *allocation);

/* Whether a charged placement has a card that is held under another host name too. */
bool trial_is_doubled(const struct placement *placement, struct status *status);

bool trial_exceeds_quota(const struct fleet *fleet, const char *project);

/* Prepares a request that was just cloned and edited. On failure it is freed. */
struct request *trial_prepare(struct request *clone, struct status *status);

#endif
