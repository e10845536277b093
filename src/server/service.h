/* The routes that are about the server itself: health, readiness, metrics and backup. */
#ifndef BERTH_SERVER_SERVICE_H
#define BERTH_SERVER_SERVICE_H

#include "server/route.h"

extern const struct route_table service_routes;

#endif
