/* The routes that make, list and revoke tokens. */
#ifndef BERTH_SERVER_TOKENS_H
#define BERTH_SERVER_TOKENS_H

#include "server/route.h"

extern const struct route_table token_routes;

#endif
