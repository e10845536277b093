/* Turns a search's picks into a placement. */
#ifndef BERTH_PLACEMENT_GRANTS_H
#define BERTH_PLACEMENT_GRANTS_H

#include "model/allocation.h"
#include "placement/scorer.h"

/* Takes the picks of one instance. The grants come by entry and then in the host's order, with
 * `device` and `mig_place` set, which hold until the fleet changes. */
bool grants_make(const struct request *request, const struct host *host, const struct pick *picks,
                 struct arena *arena, struct placement *placement, struct status *status);

#endif
