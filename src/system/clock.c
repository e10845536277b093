#include "system/clock.h"

#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

struct instant clock_now(void)
{
    return (struct instant){.monotonic_ms = read_ns(CLOCK_MONOTONIC) / 1000000,
                            .wall_ms = read_ns(CLOCK_REALTIME) / 1000000};
}

int64_t clock_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}
