/* What has happened, and who has used how much. */
#ifndef BERTH_LEDGER_HISTORY_H
#define BERTH_LEDGER_HISTORY_H

#include "ledger/ledger.h"

/* Committed events, as store_read_events gives them. */
bool ledger_read_events(struct ledger *ledger, const struct event_filter *filter,
                        bool (*visit)(void *context, const struct log_event *event), void *context,
                        struct status *status);

struct card_hours {
    const char *project; /* "" for none */
    const char *model;   /* "" for none */
    double hours;
};

/* Ready when zeroed, and freed by clearing its arena. */
struct usage_report {
    struct card_hours *rows; /* by project, then model */
    size_t count;
    struct arena arena;
};

/* Sums whole days (since 1970, UTC; both included), with running allocations up to now. A call that
 * is confined to a project sees only that. */
bool ledger_read_usage(struct ledger *ledger, const struct call *call, int64_t first_day,
                       int64_t last_day, struct usage_report *report, struct status *status);

#endif
