/* A cordon of a host or a card that has a start and an end. */
#ifndef BERTH_MODEL_WINDOW_H
#define BERTH_MODEL_WINDOW_H

#include "model/field.h"

/* Zeroed, it is none. */
struct window {
    struct span span; /* it ends at TIME_NEVER if it was given no end */
    const char *reason;
    bool has_begun; /* the cordon that is in force is its own */
};

extern const struct record_type window_record;

static inline bool window_is_ahead(const struct window *window)
{
    return window->span.until_ms && !window->has_begun;
}

/* The wall time at which it begins, or ends if it has begun. TIME_NEVER for none. */
static inline int64_t window_next_ms(const struct window *window)
{
    return !window->span.until_ms ? TIME_NEVER
           : window->has_begun    ? window->span.until_ms
                                  : window->span.from_ms;
}

#endif
