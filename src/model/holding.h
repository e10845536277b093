/* What is really held of a host. A waiting allocation is charged like a holder, so that nobody else
 * gets its room, but it has nothing yet. */
#ifndef BERTH_MODEL_HOLDING_H
#define BERTH_MODEL_HOLDING_H

#include "model/allocation.h"
#include "model/host.h"

static inline bool tenant_holds(const struct placement *tenant)
{
    return tenant->allocation->state != ALLOCATION_WAITING;
}

/* Sets an entry for each device: its use without what is only waited for. */
void host_held_uses(const struct host *host, struct card_use *uses);

/* The part of the device that `use` takes, from 0 to 1: of the memory that shares can have, or of
 * its slots. */
double device_part_taken(const struct device *device, const struct card_use *use);

#endif
