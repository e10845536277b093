/* All that closes one of the server's hosts, or will, in words. Texts are as in cli/display.h. */
#ifndef BERTH_CLI_CONDITIONS_H
#define BERTH_CLI_CONDITIONS_H

#include "cli/display.h"
#include "model/host.h"

/* Whether it has that state, or would if an earlier condition did not hide it. */
bool conditions_include_state(struct json host, enum host_state state);
/* "cordoned and stale". */
const char *conditions_list(struct invocation *call, struct json host);
/* What a table's column of states leaves out: "new fans; stale since 2026-03-01 14:30:00". */
const char *conditions_note(struct invocation *call, struct json host);

/* From the log. It is 0 if the host is not cordoned, or the caller cannot see since when. */
bool conditions_fetch_cordon_time(struct invocation *call, const char *host, int64_t *since_ms);
/* Prints a paragraph for each condition, with what to do. */
void conditions_explain(struct invocation *call, struct json host, int64_t cordoned_ms);

#endif
