/* Passing the holders of a card to the one that has taken its place. For the ledger's own use. */
#ifndef BERTH_LEDGER_HANDOVER_H
#define BERTH_LEDGER_HANDOVER_H

#include "ledger/state.h"

struct handover {
    const char *old_id;
    const char *new_id;
};

/* Puts a host in the fleet as host_edit_end does, with every grant of an old id rewritten to the
 * new one. Adds the ids of those allocations to an empty list. The handovers' strings must last
 * until it returns, even if the host is freed. */
bool handover_put_host(struct operation *op, struct host *host, const struct handover *handovers,
                       size_t count, struct arena *arena, struct names *holders);

#endif
