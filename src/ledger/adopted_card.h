/* From a card as a workload names it to a grant and a request's entry. For the ledger's own use. */
#ifndef BERTH_LEDGER_ADOPTED_CARD_H
#define BERTH_LEDGER_ADOPTED_CARD_H

#include "ledger/adoption.h"

/* A detail begins with the field's name. */
bool adopted_card_check(const struct adopted_device *wanted, struct status *status);

/* The grant has `device` set and no entry yet, and its strings are the host's. A card's companion
 * function stands for the card. */
bool adopted_card_find(const struct host *host, const struct adopted_device *wanted,
                       struct grant *grant, struct status *status);

/* Whether two grants are of one card, and of one place in it. */
bool adopted_card_is_same(const struct grant *a, const struct grant *b);

/* Asks in the request for a card like the grant's, not for that very one, so that the workload can
 * move. `others` are the grants so far. A lack of memory is left in the request's arena. */
void adopted_card_enter(struct request *request, const struct placement *others,
                        struct grant *grant);

#endif
