/* GET /metrics. docs/monitoring.md lists what it shows. */
#ifndef BERTH_SERVER_SCRAPE_H
#define BERTH_SERVER_SCRAPE_H

#include "server/exchange.h"

void scrape_handle(struct exchange *exchange);

#endif
