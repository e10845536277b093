/* The web page's routes: its files, and what the API does not give it. */
#ifndef BERTH_WEB_WEB_H
#define BERTH_WEB_WEB_H

#include "api/route.h"
#include "model/fleet.h"

extern const struct route web_routes[];
extern const struct route host_map_routes[];
extern const struct route host_view_routes[];
extern const struct route queue_summary_routes[];
extern const struct route timeline_routes[];
extern const struct route project_routes[];
extern const struct route card_hours_routes[];
extern const struct route fit_routes[];

/* Whether the caller may learn the names in a request. NULL stands for an operator's own texts. */
bool web_may_name(const struct exchange *exchange, const struct request *request);

/* Of all projects, in the queue or for a plan's room. */
int64_t web_count_waiters(const struct fleet *fleet);

struct web_file {
    const char *name;
    const char *content_type;
    const char *text;
};

/* The files of page/, which tools/cmake/web.cmake compiles in. Ends with a zeroed one. */
extern const struct web_file web_files[];

#endif
