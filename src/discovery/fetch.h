/* Reading an exporter's page, or a file that holds it. */
#ifndef BERTH_DISCOVERY_FETCH_H
#define BERTH_DISCOVERY_FETCH_H

#include "discovery/tool.h"

/* `place` is a URL if it begins with http:// or https://. Clear the file in any case. */
bool fetch(const char *place, const struct patience *patience, struct file *file,
           struct status *status);

#endif
