/* What to do about a request that does not fit, as the server advises it. */
#ifndef BERTH_CLI_NEXT_STEPS_H
#define BERTH_CLI_NEXT_STEPS_H

#include "cli/verb.h"

/* Escaped lines, each step with its command, after an empty one. `request` is JSON, and `id` may be
 * NULL. It leaves the call's status and last answer as they are, and gives "" if the request fits,
 * with --json, or if the server has no advice. The search for a plan can hold the server up, so
 * it is not for a command that scripts retry. */
const char *next_steps(struct invocation *call, const char *id, const char *request,
                       bool seeks_plan);

#endif
