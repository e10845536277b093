/* Booking card time. For the ledger's own use. */
#ifndef BERTH_LEDGER_HISTORY_BOOK_H
#define BERTH_LEDGER_HISTORY_BOOK_H

#include "ledger/state.h"

/* Books what an allocation of the fleet has used from `held_since_ms` until now. The caller then
 * replaces or removes it. */
bool history_book_usage(struct operation *op, const struct allocation *allocation);

#endif
