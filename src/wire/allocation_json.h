/* Placements and allocations. */
#ifndef BERTH_WIRE_ALLOCATION_JSON_H
#define BERTH_WIRE_ALLOCATION_JSON_H

#include "model/allocation.h"
#include "wire/json_writer.h"

/* A grant whose `device` is set also shows its model, its PCI address and whether its MIG instance
 * exists, so the fleet must not have changed since. */
void wire_write_grants(struct json_writer *writer, const char *key,
                       const struct placement *placement);
void wire_write_placements(struct json_writer *writer, const char *key,
                           const struct placements *placements);
/* They are in the arena, are not charged and have no `request`. A fault is left in the document. */
bool wire_read_placements(struct json array, struct arena *arena, struct placements *placements);

/* The allocation must be in a fleet. */
void wire_write_allocation(struct json_writer *writer, const char *key,
                           const struct allocation *allocation);
/* One that is in no fleet, for the caller to free, or NULL with the fault in the document. */
struct allocation *wire_read_allocation(struct json value);

#endif
