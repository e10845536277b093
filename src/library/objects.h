/* What stands behind the public library's opaque types. */
#ifndef BERTH_LIBRARY_OBJECTS_H
#define BERTH_LIBRARY_OBJECTS_H

#include "berth/berth.h"
#include "model/report.h"
#include "placement/placer.h"

struct berth_host {
    struct host *host;
    struct status *fault; /* the first; NULL in the view that a predicate gets */
};

struct berth_request {
    struct request *request;
    struct status fault; /* the first */
};

struct berth_ranking {
    struct report report;
};

/* Sets the mode, or else keeps the fault unless there is one already. */
bool library_read_sharing(const char *word, enum sharing *sharing, struct status *fault);

#endif
