/* Entering the queue, and the passes that serve it. For the ledger's own use. */
#ifndef BERTH_LEDGER_TIME_QUEUEING_H
#define BERTH_LEDGER_TIME_QUEUEING_H

#include "ledger/transaction.h"

/* Whether a request that does not fit now may wait, by the caps and queue_admits. If not, it fails
 * with STATUS_NO_FIT and the reason. */
bool queueing_admits(const struct transaction *tx, const struct request *request);

/* Makes a pass if one is needed. Call it between transactions: each grant is one of its own, so a
 * pass that fails takes nothing else with it. It may replace any allocation. */
void queueing_serve(struct ledger *ledger, struct instant now);
/* The same, and also when time alone calls for one. */
void queueing_tick(struct ledger *ledger, struct instant now);

/* Tells the observer of the waits that a committed journal has ended. */
void queueing_announce(const struct ledger *ledger);

#endif
