/* The server's requests, allocations and refusals in words. Texts are as in cli/display.h. */
#ifndef BERTH_CLI_DESCRIBE_H
#define BERTH_CLI_DESCRIBE_H

#include "cli/display.h"

/* "2 x A100 of at least 40 GiB, 8 cores, 32 GiB". */
const char *describe_request(struct invocation *call, struct json request);
/* "gpu0, gpu1 (8 GiB, 25% of cores)". */
const char *describe_grants(struct invocation *call, struct json grants);
/* "gpu-1: gpu0, gpu1; gpu-2: gpu4". */
const char *describe_placements(struct invocation *call, struct json placements);
/* What about an allocation needs attention: "lapses in 40s, degraded". */
const char *describe_cautions(struct invocation *call, struct json allocation);
/* An allocation's `queue`: "number 3 in the queue, to start at about 2026-03-01 14:30:00". */
const char *describe_standing(struct invocation *call, struct json standing);
/* Of a host or a device that has one: "maintenance from 2027-03-01 08:00:00 until ...". */
const char *describe_window(struct invocation *call, struct json owner);
/* The state of its guest, if its host reports one: "stopped for 3d". */
const char *describe_guest(struct invocation *call, struct json allocation);

/* A line of a page about one thing, unless the value is "". */
void describe_field(const char *name, const char *value);
/* Those of a host's settings that are not the default, as such lines. Returns whether there was
 * one. */
bool describe_settings(struct invocation *call, struct json settings);

/* A table of all that the allocation holds, or of a plan's `placements`. */
bool describe_holdings(struct invocation *call, struct json allocation);
/* The result of a change to an allocation, with what to do next; or its JSON. */
bool describe_outcome(struct invocation *call, struct json allocation);
/* Each predicate's count of hosts and nearest miss. */
bool describe_rejections(struct invocation *call, struct json rejections, FILE *stream);

#endif
