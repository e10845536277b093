/* Allocations that wait for others to leave their room. For the ledger's own use. */
#ifndef BERTH_LEDGER_WAITING_H
#define BERTH_LEDGER_WAITING_H

#include "ledger/state.h"

/* Adds the ids of the allocations of the host's chosen tenants, and settles the list. Unlike
 * pointers, ids hold while allocations change. */
bool tenants_collect(const struct operation *op, const struct host *host,
                     bool (*chosen)(const struct placement *tenant, const void *context),
                     const void *context, struct arena *arena, struct names *ids);

/* Promotes those on the host whose room is free. */
bool waiting_promote(struct operation *op, const char *host_name);

/* The same for those that an allocation, as it was before a change, may have been holding up. */
bool waiting_promote_after(struct operation *op, const struct allocation *changed);

/* Cancels those that a move, now aborted, was to make room for. `aborted` is as it was before. */
bool waiting_cancel_after(struct operation *op, const struct allocation *aborted);

/* Unmarks the victims of one that waits no more. */
bool waiting_spare_victims(struct operation *op, const struct allocation *waiter);

/* Whether a victim's `evicted_by` is still waiting on one of its hosts. */
bool waiting_wants_out(const struct fleet *fleet, const struct allocation *victim);

#endif
