/* What a choice costs: the worth that its host loses to the requests that are likely to follow. */
#ifndef BERTH_PLACEMENT_PACK_COST_H
#define BERTH_PLACEMENT_PACK_COST_H

#include "placement/pack/survey.h"
#include "placement/scorer.h"

/* In cards, within ±10,000. It is the same throughout a class, until the next survey. */
double cost_of(const struct outlook *outlook, const struct choice *choice);

#endif
