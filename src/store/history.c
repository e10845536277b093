/* Reading events and usage, which are not kept in memory. */
#include "store/row.h"
#include "store/store.h"

/* The casts tell PostgreSQL the types. */
#define EVENTS_MATCHING(indexed)                                                                   \
    "events WHERE " indexed "serial > $1 AND serial < $6 "                                         \
    "AND (CAST($2 AS TEXT) IS NULL OR allocation = $2) "                                           \
    "AND (CAST($3 AS TEXT) IS NULL OR host = $3) AND (CAST($4 AS TEXT) IS NULL OR project = $4) "

/* The first events, and the last. */
#define EVENT_QUERIES(indexed)                                                                     \
    (EVENTS_MATCHING(indexed) "ORDER BY serial LIMIT $5"),                                         \
        ("(SELECT * FROM " EVENTS_MATCHING(indexed) "ORDER BY serial DESC LIMIT $5) AS e "         \
                                                    "ORDER BY serial")

#define ALLOCATION_USAGE(where)                                                                    \
    ("allocation_usage WHERE " where " ORDER BY project, allocation LIMIT $3")

enum query {
    ALL_EVENTS = 0,
    EVENTS_OF_ALLOCATION = 2,
    EVENTS_OF_HOST = 4,
    EVENTS_OF_PROJECT = 6,
    USAGE_OF_DAYS = 8,
    USAGE_OF_ALLOCATIONS,
    USAGE_OF_PROJECT
};

static const char *const sources[] = {
    [ALL_EVENTS] = EVENT_QUERIES(""),
    [EVENTS_OF_ALLOCATION] = EVENT_QUERIES("allocation = $2 AND "),
    [EVENTS_OF_HOST] = EVENT_QUERIES("host = $3 AND "),
    [EVENTS_OF_PROJECT] = EVENT_QUERIES("project = $4 AND "),
    [USAGE_OF_DAYS] =
        ("usage WHERE day >= $1 AND day <= $2 "
         "AND (CAST($3 AS TEXT) IS NULL OR project = $3) ORDER BY day, project, model"),
    [USAGE_OF_ALLOCATIONS] = ALLOCATION_USAGE("(project, allocation) > ($1, $2)"),
    [USAGE_OF_PROJECT] = ALLOCATION_USAGE("project = $1 AND allocation > $2"),
};

/* It has one of the visitors. */
struct reader {
    struct row row;
    bool (*visit_event)(void *context, const struct log_event *event);
    bool (*visit_usage)(void *context, const struct usage *usage);
    void *context;
};

static bool visit_row(void *context, const struct value *values, struct status *status)
{
    struct reader *reader = context;
    union {
        struct log_event event;
        struct usage usage;
    } record = {0};
    reader->row.values = values;
    if (!row_read(&reader->row, &record, NULL, NULL, status))
        return row_fail(reader->row.store, status);
    return (reader->visit_event ? reader->visit_event(reader->context, &record.event)
                                : reader->visit_usage(reader->context, &record.usage)) ||
           status_no_memory(status);
}

static bool ask(struct reader *reader, enum query query, struct statement statement,
                struct status *status)
{
    struct store *store = reader->row.store;
    if (!store->history_sql[query])
        store->history_sql[query] = arena_format(&store->arena, "SELECT %s FROM %s",
                                                 reader->row.table->column_list, sources[query]);
    statement.sql = store->history_sql[query];
    return statement.sql ? store_query(store, statement, visit_row, reader, status)
                         : status_no_memory(status);
}

bool store_read_events(struct store *store, const struct event_filter *filter,
                       bool (*visit)(void *context, const struct log_event *event), void *context,
                       struct status *status)
{
    struct reader reader = {
        {store, .table = tables_find(store, &event_record)}, visit, NULL, context};
    int64_t limit = filter->limit && filter->limit < INT64_MAX ? (int64_t)filter->limit : INT64_MAX;
    enum query query = filter->allocation ? EVENTS_OF_ALLOCATION
                       : filter->host     ? EVENTS_OF_HOST
                       : filter->project  ? EVENTS_OF_PROJECT
                                          : ALL_EVENTS;
    return ask(&reader, query + filter->newest,
               STATEMENT(NULL, value_integer(filter->after), value_text(filter->allocation),
                         value_text(filter->host), value_text(filter->project),
                         value_integer(limit),
                         value_integer(filter->before ? filter->before : INT64_MAX)),
               status);
}

bool store_read_usage(struct store *store, const char *project, int64_t first_day, int64_t last_day,
                      bool (*visit)(void *context, const struct usage *usage), void *context,
                      struct status *status)
{
    struct reader reader = {
        {store, .table = tables_find(store, &usage_record)}, NULL, visit, context};
    return ask(
        &reader, USAGE_OF_DAYS,
        STATEMENT(NULL, value_integer(first_day), value_integer(last_day), value_text(project)),
        status);
}

bool store_read_allocation_usage(struct store *store, struct usage_key after, bool stays_in_project,
                                 int64_t limit,
                                 bool (*visit)(void *context, const struct usage *usage),
                                 void *context, struct status *status)
{
    struct reader reader = {
        {store, .table = tables_find(store, &allocation_usage_record)}, NULL, visit, context};
    return ask(&reader, stays_in_project ? USAGE_OF_PROJECT : USAGE_OF_ALLOCATIONS,
               STATEMENT(NULL, value_text(after.project), value_text(after.allocation),
                         value_integer(limit)),
               status);
}
