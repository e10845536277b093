/* A line on standard error that shows how far long work has come. It appears only on a terminal,
 * and only once the work has taken a moment. */
#ifndef BERTH_SYSTEM_PROGRESS_H
#define BERTH_SYSTEM_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *label;
    int64_t total; /* 0: unknown */
    int64_t next_ms;
    bool enabled;
    bool shown;
};

struct progress progress_start(const char *label, int64_t total);
/* Cheap enough to call for every item. */
void progress_update(struct progress *progress, int64_t done);
/* Erases the line. */
void progress_finish(struct progress *progress);

#endif
