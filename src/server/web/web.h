/* The web page's routes: its files, and the one listing that the API does not give it. */
#ifndef BERTH_SERVER_WEB_WEB_H
#define BERTH_SERVER_WEB_WEB_H

#include "server/route.h"

extern const struct route_table web_routes;

#endif
