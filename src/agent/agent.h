/* The three ways in which berth-agent runs. */
#ifndef BERTH_AGENT_AGENT_H
#define BERTH_AGENT_AGENT_H

#include "agent/settings.h"

/* Writes the host document to standard output. */
bool agent_print(const struct settings *settings, struct status *status);

/* Registers the host once. Since no heartbeats follow, it goes stale only if the settings say so.
 */
bool agent_once(const struct settings *settings, bool take_over, struct status *status);

/* Reports until SIGTERM or SIGINT. It fails only if it cannot start. */
bool agent_loop(const struct settings *settings, bool take_over, struct status *status);

#endif
