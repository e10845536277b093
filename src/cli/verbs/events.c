#include "cli/display.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/time_flags.h"
#include "cli/verbs.h"
#include "system/clock.h"
#include "wire/timestamp.h"

enum {
    NEWEST_EVENTS = 50,
    PAGE_EVENTS = 1000
};

static void add_event(struct listing *listing, struct json event)
{
    struct table *table = &listing->table;
    if (listing_take_json(listing, event))
        return;
    const char *reason = member_text(event, "reason");
    table_text(table, display_reading(table->call, json_get(event, "serial"), ""));
    table_text(table, display_time(table->call, json_get(event, "time")));
    table_member(table, event, "actor");
    table_text(table, display_code(table->call, member_text(event, "action"), ' '));
    table_member(table, event, "allocation");
    table_member(table, event, "host");
    table_member(table, event, "project");
    table_text(table, display_join(table->call, member_text(event, "detail"), " ",
                                   *reason ? display_format(table->call, "(%s)", reason) : ""));
}

/* Returns the number of events, or -1. `*after` becomes 0 on the last page. */
static int64_t add_page(struct listing *listing, const char *path, int64_t limit, int64_t *after)
{
    struct invocation *call = listing->table.call;
    path = session_query_number(call, session_query_number(call, path, "limit", limit), "after",
                                *after);
    struct json page;
    if (!session_ask(call, "GET", path, &page))
        return -1;
    for (struct json event = json_items(json_required(json_get(page, "events")));
         json_step(&event);)
        add_event(listing, event);
    *after = member_amount(page, "next");
    return (int64_t)member_count(page, "events");
}

static bool add_from(struct listing *listing, const char *path, int64_t limit, int64_t after)
{
    do {
        int64_t count = add_page(listing, path, limit < PAGE_EVENTS ? limit : PAGE_EVENTS, &after);
        if (count < 0)
            return false;
        limit -= count;
    } while (after && limit > 0);
    return true;
}

/* The server may cut a page short, so it first goes back to find where the newest begin. */
static bool add_newest(struct listing *listing, const char *path, int64_t limit)
{
    struct invocation *call = listing->table.call;
    const char *newest = session_query_switch(call, path, "newest", true);
    int64_t found = 0, after = 0, before = 0;
    do {
        const char *part = before ? session_query_number(call, newest, "before", before) : newest;
        struct json page;
        if (!session_ask(call, "GET", session_query_number(call, part, "limit", limit - found),
                         &page))
            return false;
        struct json first = json_items(json_get(page, "events"));
        if (json_step(&first))
            after = member_amount(first, "serial") - 1;
        found += (int64_t)member_count(page, "events");
        before = member_amount(page, "cut_short_at");
    } while (before);
    return found == 0 || add_from(listing, path, found, after);
}

static bool add_time(struct invocation *call, const char *flag, const char **path)
{
    const char *text = flag_text(call, flag + 2);
    int64_t wall_ms;
    if (!text)
        return true;
    if (!time_parse_past(text, clock_now().wall_ms, flag, &wall_ms, &call->status))
        return verb_blame_usage(call);
    *path = client_query(call->arena, *path, flag + 2, timestamp_format(wall_ms).text);
    return true;
}

static bool run(struct invocation *call)
{
    static const char *const filters[] = {"allocation", "host", "project"};
    bool forwards = flag_given(call, "after") || flag_given(call, "since");
    int64_t after = 0;
    int64_t limit = forwards ? INT64_MAX : NEWEST_EVENTS;
    if (!flag_integer(call, "after", 0, JSON_INTEGER_LIMIT, &after) ||
        !flag_integer(call, "limit", 1, forwards ? JSON_INTEGER_LIMIT : PAGE_EVENTS, &limit))
        return false;
    const char *path = "/v1/events";
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        path = session_filter(call, path, filters[i]);
    if (!add_time(call, "--since", &path) || !add_time(call, "--until", &path))
        return false;
    struct listing listing = listing_open(
        call, "events", ">SERIAL, TIME, ACTOR?, ACTION, ALLOCATION?, HOST?, PROJECT?, DETAIL");
    return listing_finish(&listing, forwards ? add_from(&listing, path, limit, after)
                                             : add_newest(&listing, path, limit));
}

static const struct option_spec options[] = {
    {"allocation", "ID", "only this allocation's", false},
    {"host", "NAME", "only this host's", false},
    {"project", "NAME", "only this project's", false},
    {"after", "SERIAL", "all events after this one; 0 for the whole log", false},
    {"since", "TIME", "all events from then: \"2026-03-01 09:00\", yesterday or \"2h ago\"", false},
    {"until", "TIME", "only those before then", false},
    {"limit", "N", "at most this many; by default the newest (50, up to 1000)", false},
    {0},
};

const struct verb events_verb = {
    {.name = "berth events",
     .summary = "Show who did what, when and why.",
     .details = "The oldest comes first, and times are local. Among the actions, lapse is a\n"
                "reservation that was not confirmed, grant a request that left the queue with its\n"
                "cards, promote one that got the room that a plan made, spare an eviction that\n"
                "was called off, and window a cordon for a set time.\n",
     .examples = "berth events\n"
                 "berth events --allocation vm-1\n"
                 "berth events --since 'yesterday 18:00' --until 8:00\n"
                 "berth events --after 0 --json\n",
     .options = {options}},
    .run = run,
};
