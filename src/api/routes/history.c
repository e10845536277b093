/* What the database has kept: events, usage, and whether it agrees with memory. */
#include <stdlib.h>
#include <string.h>

#include "api/job.h"
#include "api/routes/effects.h"
#include "api/routes/event_page.h"
#include "api/routes/page.h"
#include "api/routes/routes.h"
#include "api/tenant_view.h"
#include "ledger/check.h"
#include "ledger/time/usage.h"
#include "wire/timestamp.h"

struct event_page {
    struct exchange *exchange;
    struct json_writer *reply;
    size_t count;
};

static bool write_event(void *context, const struct log_event *event)
{
    struct event_page *page = context;
    tenant_write_event(page->exchange, event);
    page->count++;
    return !page->reply->failed;
}

static bool read_time(struct exchange *exchange, const char *name, int64_t *wall_ms)
{
    const char *text = exchange_query(exchange, name);
    return !text || timestamp_parse(text, wall_ms) ||
           status_fail(
               &exchange->status, STATUS_INVALID,
               "%s: is not a time such as 2026-03-01T14:30:00Z; write an offset's + as %%2B", name);
}

static bool read_times(struct exchange *exchange, struct event_filter *filter)
{
    struct span times = {INT64_MIN, TIME_NEVER};
    return read_time(exchange, "since", &times.from_ms) &&
           read_time(exchange, "until", &times.until_ms) &&
           (times.from_ms <= times.until_ms ||
            status_fail(&exchange->status, STATUS_INVALID, "until: must not be before since")) &&
           event_page_within(exchange, filter, times);
}

static bool read_event_filter(struct exchange *exchange, struct event_filter *filter)
{
    *filter = (struct event_filter){.allocation = exchange_query(exchange, "allocation"),
                                    .host = exchange_query(exchange, "host"),
                                    .project = exchange_query(exchange, "project")};
    int64_t limit;
    bool ok = page_read_limit(exchange, &limit) &&
              exchange_query_number(exchange, "after", 0, JSON_INTEGER_LIMIT, &filter->after) &&
              exchange_query_number(exchange, "before", 1, JSON_INTEGER_LIMIT, &filter->before) &&
              exchange_query_flag(exchange, "newest", &filter->newest) &&
              exchange_confine_project(exchange, &filter->project) && read_times(exchange, filter);
    filter->limit = (size_t)limit;
    return ok;
}

static void route_list_events(struct exchange *exchange)
{
    struct event_page page = {.exchange = exchange, .reply = &exchange->json};
    struct event_filter filter;
    json_begin_object(&exchange->json, NULL);
    json_begin_array(&exchange->json, "events");
    int64_t edge = 0;
    bool ok = read_event_filter(exchange, &filter) && event_page_narrow(exchange, &filter, &edge) &&
              ledger_read_events(exchange->ledger, &filter, write_event, &page, &exchange->status);
    json_end_array(&exchange->json);
    if (edge && filter.newest && page.count < filter.limit)
        json_put_integer(&exchange->json, "cut_short_at", edge);
    if (edge && !filter.newest)
        json_put_integer(&exchange->json, "next", edge);
    else
        json_put_null(&exchange->json, "next");
    json_end_object(&exchange->json);
    exchange_finish(exchange, ok, 200);
}

static bool read_day(struct exchange *exchange, const char *name, int64_t *day)
{
    const char *text = exchange_query(exchange, name);
    return !text || date_parse_day(text, name, day, &exchange->status);
}

static bool read_days(struct exchange *exchange, int64_t *first_day, int64_t *last_day)
{
    *first_day = 0;
    *last_day = INT32_MAX;
    return read_day(exchange, "from", first_day) && read_day(exchange, "to", last_day) &&
           (*first_day <= *last_day ||
            status_fail(&exchange->status, STATUS_INVALID, "to: must not be before from"));
}

static void write_rows(struct json_writer *reply, const struct usage_report *usage)
{
    json_begin_array(reply, "usage");
    for (size_t i = 0; i < usage->count; i++) {
        const struct card_hours *row = &usage->rows[i];
        json_begin_object(reply, NULL);
        json_put_text(reply, "project", *row->project ? row->project : NULL);
        if (*row->allocation)
            json_put_text(reply, "allocation", row->allocation);
        json_put_text(reply, "model", *row->model ? row->model : NULL);
        json_put_number(reply, "card_hours", row->hours);
        json_end_object(reply);
    }
    json_end_array(reply);
}

static void route_get_usage(struct exchange *exchange)
{
    struct usage_report usage = {0};
    int64_t first_day, last_day;
    bool ok = read_days(exchange, &first_day, &last_day) &&
              ledger_read_usage(exchange->ledger, &exchange->call, first_day, last_day, &usage,
                                &exchange->status);
    json_begin_object(&exchange->json, NULL);
    write_rows(&exchange->json, &usage);
    json_end_object(&exchange->json);
    arena_clear(&usage.arena);
    exchange_finish(exchange, ok, 200);
}

/* Names may hold any character, so a page's `next` is "6:visionvm-1": the length of a project, the
 * project and an id. */
static bool read_usage_key(struct exchange *exchange, struct usage_key *key)
{
    const char *text = exchange_query(exchange, "after");
    if (!text)
        return true;
    char *rest;
    size_t length = strtoul(text, &rest, 10);
    if (rest == text || *rest++ != ':' || length >= strlen(rest) || !text_is_utf8(rest, length))
        return status_fail(&exchange->status, STATUS_INVALID, "after: is not the next of a page");
    *key = (struct usage_key){arena_format(&exchange->arena, "%.*s", (int)length, rest),
                              rest + length};
    return key->project || status_no_memory(&exchange->status);
}

static void route_get_allocation_usage(struct exchange *exchange)
{
    struct usage_report usage = {0};
    struct usage_page page = {.project = exchange_query(exchange, "project")};
    int64_t limit = 0;
    bool ok = read_days(exchange, &page.first_day, &page.last_day) &&
              exchange_confine_project(exchange, &page.project) &&
              page_read_limit(exchange, &limit) && read_usage_key(exchange, &page.after);
    page.limit = (size_t)limit;
    ok = ok && ledger_read_allocation_usage(exchange->ledger, &exchange->call, &page, &usage,
                                            &exchange->status);
    char next[2 * LIMIT_TEXT_BYTES] = "";
    if (ok && usage.next.project)
        text_append(next, sizeof next, "%zu:%s%s", strlen(usage.next.project), usage.next.project,
                    usage.next.allocation);
    json_begin_object(&exchange->json, NULL);
    write_rows(&exchange->json, &usage);
    json_put_text(&exchange->json, "next", *next ? next : NULL);
    json_end_object(&exchange->json);
    arena_clear(&usage.arena);
    exchange_finish(exchange, ok, 200);
}

struct check_job {
    struct job job;
    struct check *check;
    struct names problems;
    struct audit *audit; /* of the site's rules */
};

static enum job_progress begin_check(struct job *job)
{
    struct check_job *own = (struct check_job *)job;
    struct exchange *exchange = job->exchange;
    own->audit = audit_new(exchange->fleet, true);
    if (!own->audit)
        return job_next_if(status_no_memory(&exchange->status));
    for (const struct site_rule *rule = NULL; (rule = fleet_next_rule(exchange->fleet, rule));)
        audit_add(own->audit, rule);
    own->check = check_begin(exchange->ledger, &exchange->arena, &own->problems, &exchange->status);
    return own->check ? job_take_snapshot(job) : JOB_FAILED;
}

static enum job_progress load_stored(struct job *job)
{
    return job_next_if(
        check_load(((struct check_job *)job)->check, job->store, &job->exchange->status));
}

static enum job_progress compare_next(struct job *job)
{
    struct check_job *own = (struct check_job *)job;
    return audit_step(own->audit) || check_step(own->check) ? JOB_AGAIN : JOB_NEXT;
}

static enum job_progress unload_stored(struct job *job)
{
    check_unload(((struct check_job *)job)->check);
    return JOB_NEXT;
}

static void end_check(struct job *job, bool succeeded)
{
    const struct check_job *own = (struct check_job *)job;
    struct exchange *exchange = job->exchange;
    if (own->check && !check_end(own->check))
        succeeded = status_no_memory(&exchange->status);
    struct effects effects = {0};
    succeeded = succeeded && audit_effects(own->audit, &effects, &exchange->status);
    json_begin_object(&exchange->json, NULL);
    json_put_flag(&exchange->json, "ok", own->problems.count == 0);
    json_put_names(&exchange->json, "problems", &own->problems);
    effects_write_breaches(&exchange->json, effects);
    json_end_object(&exchange->json);
    audit_free(own->audit);
    exchange_finish(exchange, succeeded, 200);
}

static void route_check(struct exchange *exchange)
{
    static const struct job_type check = {sizeof(struct check_job),
                                          {{.run = begin_check},
                                           {load_stored, .is_beside = true},
                                           {.run = compare_next},
                                           {unload_stored, .is_beside = true}},
                                          .end = end_check};
    job_submit(exchange, &check);
}

const struct route history_routes[] = {
    {"GET", "/v1/events", route_list_events, ADMIT_READERS,
     .query = "after before since until limit newest allocation host project"},
    {"GET", "/v1/usage", route_get_usage, ADMIT_READERS, .query = "from to"},
    {"GET", "/v1/usage/allocations", route_get_allocation_usage, ADMIT_READERS,
     .query = "from to project after limit"},
    {"GET", "/v1/check", route_check, .admits = ADMIT_ADMIN},
    {0},
};
