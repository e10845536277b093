/* The large parts of a load. A failure leaves the fleet sound but incomplete. */
#ifndef BERTH_STORE_LOAD_H
#define BERTH_STORE_LOAD_H

#include "store/internal.h"

bool load_hosts(struct store *store, struct fleet *fleet, struct status *status);
/* The fleet must have its hosts. */
bool load_allocations(struct store *store, struct fleet *fleet, struct status *status);

#endif
