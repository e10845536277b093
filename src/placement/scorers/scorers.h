/* The scorers that policy.c lists, beside `pack`, and what they share. */
#ifndef BERTH_PLACEMENT_SCORERS_SCORERS_H
#define BERTH_PLACEMENT_SCORERS_SCORERS_H

#include "placement/scorer.h"

extern const struct scorer scorer_preference, scorer_mig_profile, scorer_binpack, scorer_spread,
    scorer_lowload, scorer_interconnect, scorer_mig_room, scorer_small_card, scorer_full_host,
    scorer_empty_host, scorer_intact_sets;

#define SCORE_FULL (100 * SCORE_POINT)

static inline const struct device *choice_device(const struct choice *choice, size_t pick)
{
    return &choice->host->devices[choice->picks[pick].device];
}

/* How full a pick's card is with all picks on it, from 0 to SCORE_FULL. */
int64_t choice_card_fill(const struct choice *choice, size_t pick);
/* How full the fuller of the host's CPU and memory is with the request, likewise. */
int64_t choice_host_fill(const struct choice *choice);

bool request_has_cards(const struct request *request);
bool request_has_mig(const struct request *request);

#endif
