/* Keeps the server's record of the host in step: registers it when that is needed, and otherwise
 * sends a heartbeat. */
#ifndef BERTH_AGENT_REPORTER_H
#define BERTH_AGENT_REPORTER_H

#include "agent/settings.h"
#include "client/client.h"

/* Ready once it has its client, which stays the caller's. */
struct reporter {
    struct client *client;
    bool takes_over;          /* from another source, at the first registration */
    struct digest registered; /* the inventory that the server is believed to have */
    int heartbeats;           /* since then */
    int failures;             /* in a row */
};

struct client_config reporter_client_config(const struct settings *settings);

bool reporter_send(struct reporter *reporter, const struct host *host, struct status *status);

/* How long to wait before the next report. After failures it doubles from an eighth of the interval
 * up to three intervals. `chance` is any random number, and spreads a fleet's hosts out in time. */
int64_t reporter_pause_ms(int64_t interval_ms, int failures, uint32_t chance);

#endif
