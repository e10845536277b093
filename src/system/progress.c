#include "system/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "model/text.h"
#include "system/clock.h"

enum {
    QUIET_MS = 300,
    REDRAW_MS = 100
};

struct progress progress_start(const char *label, int64_t total)
{
    return (struct progress){.label = label,
                             .total = total,
                             .next_ms = clock_now().monotonic_ms + QUIET_MS,
                             .enabled = isatty(STDERR_FILENO)};
}

void progress_update(struct progress *progress, int64_t done)
{
    if (!progress->enabled)
        return;
    int64_t now_ms = clock_now().monotonic_ms;
    if (now_ms < progress->next_ms)
        return;
    progress->next_ms = now_ms + REDRAW_MS;
    progress->shown = true;
    if (progress->total)
        fprintf(stderr, "\r%s: %s of %s (%d%%)\033[K", progress->label, text_grouped(done).text,
                text_grouped(progress->total).text, (int)(100 * done / progress->total));
    else
        fprintf(stderr, "\r%s: %s\033[K", progress->label, text_grouped(done).text);
}

void progress_finish(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
