/* Who has used how much card time. */
#ifndef BERTH_LEDGER_TIME_USAGE_H
#define BERTH_LEDGER_TIME_USAGE_H

#include "ledger/call.h"

struct card_hours {
    const char *project; /* "" for none */
    const char *model;   /* "" for none */
    double hours;
    const char *allocation; /* "" in the sum of a whole project */
};

/* Ready when zeroed, and freed by clearing its arena. */
struct usage_report {
    struct card_hours *rows; /* by project, allocation and model */
    size_t count;
    struct usage_key next; /* after which another page may follow; NULLs if none does */
    struct arena arena;
};

/* Sums whole days (since 1970, UTC; both included), with running allocations up to now. A call that
 * is confined to a project sees only that. */
bool ledger_read_usage(struct ledger *ledger, const struct call *call, int64_t first_day,
                       int64_t last_day, struct usage_report *report, struct status *status);

struct usage_page {
    int64_t first_day, last_day;
    const char *project;    /* NULL for all that the call may see */
    struct usage_key after; /* NULLs for the first page */
    size_t limit;           /* of rows; those of one allocation stay together */
};

/* The same for each allocation, released or not. A page may be empty and not the last. */
bool ledger_read_allocation_usage(struct ledger *ledger, const struct call *call,
                                  const struct usage_page *page, struct usage_report *report,
                                  struct status *status);

/* What an allocation holds of one model, and since when that has not been booked. */
struct holding {
    const char *project; /* "" for none */
    const char *allocation;
    const char *model;
    double cards;
    int64_t since_ms;
};

/* False when memory runs out. */
typedef bool holding_visitor(void *context, const struct holding *holding);

/* Of one project, or of all for NULL. While nothing is pending, they and the stored usage are the
 * whole. */
bool ledger_read_holdings(struct ledger *ledger, const struct call *call, const char *project,
                          holding_visitor *visit, void *context, struct status *status);

struct transaction;

/* Books what an allocation of the fleet has used from `held_since_ms` until now. The caller then
 * replaces or removes it. */
bool usage_book(struct transaction *tx, const struct allocation *allocation);

/* The `held_since_ms` of what follows `before`, which may be NULL. */
int64_t usage_booked_until(const struct transaction *tx, const struct allocation *before);

/* Before a prepared host takes the place of `old`: books the use of each holder whose cards will
 * count differently. */
bool usage_settle(struct transaction *tx, const struct host *old, const struct host *host);

#endif
