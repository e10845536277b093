/* Reading events and usage, which are not kept in memory. */
#include "store/internal.h"

/* The casts tell PostgreSQL the types. */
#define EVENTS_MATCHING                                                                            \
    "SELECT serial, time_ms, actor, action, allocation, host, project, detail, reason FROM "       \
    "events "                                                                                      \
    "WHERE serial > $1 AND (CAST($2 AS TEXT) IS NULL OR allocation = $2) "                         \
    "AND (CAST($3 AS TEXT) IS NULL OR host = $3) AND (CAST($4 AS TEXT) IS NULL OR project = $4) "

struct event_reader {
    bool (*visit)(void *context, const struct log_event *event);
    void *context;
};

static bool visit_event(void *context, const struct value *row, struct status *status)
{
    const struct event_reader *reader = context;
    struct log_event event = {0};
    if (!row_read(&tables[TABLE_EVENTS], row, (struct row_target){.record = &event}, status))
        return database_fail_damaged(status);
    return reader->visit(reader->context, &event) || status_no_memory(status);
}

bool store_read_events(struct store *store, const struct event_filter *filter,
                       bool (*visit)(void *context, const struct log_event *event), void *context,
                       struct status *status)
{
    static const char first[] = EVENTS_MATCHING "ORDER BY serial LIMIT $5";
    static const char last[] =
        "SELECT * FROM (" EVENTS_MATCHING "ORDER BY serial DESC LIMIT $5) AS e ORDER BY serial";
    int64_t limit = filter->limit && filter->limit < INT64_MAX ? (int64_t)filter->limit : INT64_MAX;
    struct statement statement = STATEMENT(
        filter->newest ? last : first, value_integer(filter->after), value_text(filter->allocation),
        value_text(filter->host), value_text(filter->project), value_integer(limit));
    return store_query(store, statement, visit_event, &(struct event_reader){visit, context},
                       status);
}

struct usage_reader {
    bool (*visit)(void *context, const struct usage *usage);
    void *context;
};

static bool visit_usage(void *context, const struct value *row, struct status *status)
{
    const struct usage_reader *reader = context;
    struct usage usage = {0};
    if (!row_read(&tables[TABLE_USAGE], row, (struct row_target){.record = &usage}, status))
        return database_fail_damaged(status);
    return reader->visit(reader->context, &usage) || status_no_memory(status);
}

bool store_read_usage(struct store *store, int64_t first_day, int64_t last_day,
                      bool (*visit)(void *context, const struct usage *usage), void *context,
                      struct status *status)
{
    static const char sql[] = "SELECT day, project, model, card_seconds FROM usage "
                              "WHERE day >= $1 AND day <= $2 ORDER BY day, project, model";
    return store_query(store, STATEMENT(sql, value_integer(first_day), value_integer(last_day)),
                       visit_usage, &(struct usage_reader){visit, context}, status);
}
