/* What closes a host to new work, or will. Several can hold at once, and the host's state names
 * only the first. */
#ifndef BERTH_MODEL_CONDITION_H
#define BERTH_MODEL_CONDITION_H

#include "model/history.h"
#include "model/host.h"

enum condition {
    CONDITION_CORDONED,
    CONDITION_PLATFORM_CORDONED,
    CONDITION_UNRECONCILED,
    CONDITION_STALE,
    CONDITION_PLATFORM_NOT_READY,
    CONDITION_DISCOVERING,
    CONDITION_MAINTENANCE, /* a window that has yet to begin */
    CONDITION_COUNT
};

struct condition_kind {
    const char *label;  /* follows "the host is" */
    const char *advice; /* whole sentences on what it means and what ends it */
    bool is_fault;      /* the host is out of touch, so its cards' health is not known */
};

extern const struct condition_kind condition_kinds[CONDITION_COUNT];

bool host_has_condition(const struct host *host, enum condition condition);

/* The books do not say when a cordon began, but the log does. Begin with 0, and pass each of the
 * host's newest events, oldest first. The result is 0 if none began the cordon that is in force. */
int64_t cordon_since(int64_t since_ms, const struct log_event *event);

enum {
    CORDON_SINCE_EVENTS = 500 /* as many as are worth reading for it */
};

#endif
