/* For benchmarks that call the engine themselves. */
#ifndef BERTH_BENCHMARKS_MEASURE_H
#define BERTH_BENCHMARKS_MEASURE_H

#include <err.h>
#include <stdint.h>
#include <time.h>

#include "model/status.h"

/* Ends the program unless it holds. A NULL status stands for a lack of memory. */
static inline void need(bool holds, const struct status *status)
{
    if (!holds)
        errx(1, "%s", status ? status->detail : "out of memory");
}

/* The CPU time of this process, which other programs disturb less than they do the clock. */
static inline int64_t processor_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline double processor_seconds(void)
{
    return (double)processor_ns() / 1e9;
}

#endif
