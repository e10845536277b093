/* Card-hours day by day, for the page's plots: the fleet's by project, or one project's by model.
 *
 * A year of thousands of projects is a million rows, so it is a job, and reads beside the loop. */
#include <stdlib.h>
#include <string.h>

#include "api/adapter.h"
#include "api/job.h"
#include "ledger/time/usage.h"
#include "model/sorted.h"
#include "web/listing.h"
#include "web/web.h"
#include "wire/timestamp.h"

enum {
    USUAL_DAYS = 30,
    MOST_DAYS = 366,
    DAYS_OF_A_STEP = 14,
    PLOTTED_USERS = 6,
    LISTED_USERS = 10000
};

/* So many cards for so long. A stored day's use is spread over that day. */
struct stretch {
    struct span span;
    double cards;
    struct stretch *next;
};

/* A project, or a model within one project. */
struct user {
    const char *name;
    double hours;
    struct stretch *stretches;
};

/* What is in use now. The loop only notes it, since finding its user takes longer. */
struct running {
    const char *user;
    struct stretch stretch;
    struct running *next;
};

struct history {
    struct job job;
    const char *project; /* NULL for all, and "" for none */
    int64_t first_day, day_count, days_read;
    struct running *running;
    struct user *users; /* by name, until they are written */
    size_t user_count;
};

static double hours_of(const struct stretch *stretch, struct span within)
{
    int64_t ms = amount_min(stretch->span.until_ms, within.until_ms) -
                 amount_max(stretch->span.from_ms, within.from_ms);
    return ms > 0 ? stretch->cards * (double)ms / MS_PER_HOUR : 0;
}

static struct span days_from(int64_t day, int64_t count)
{
    return (struct span){day * MS_PER_DAY, (day + count) * MS_PER_DAY};
}

static int compare_name(const void *user, const void *name)
{
    return strcmp(((const struct user *)user)->name, name);
}

static int compare_hours(const void *left, const void *right)
{
    const struct user *a = left, *b = right;
    return a->hours > b->hours ? -1 : a->hours < b->hours ? 1 : strcmp(a->name, b->name);
}

static struct user *user_named(struct history *history, const char *name)
{
    struct arena *arena = &history->job.exchange->arena;
    struct user *users = history->users;
    size_t at = sorted_lower_bound(name, users, history->user_count, sizeof *users, compare_name);
    if (at < history->user_count && text_equal(users[at].name, name))
        return &users[at];
    name = arena_text(arena, name);
    users = arena_grow(arena, users, history->user_count, sizeof *users);
    if (arena->failed)
        return NULL;
    memmove(&users[at + 1], &users[at], (history->user_count++ - at) * sizeof *users);
    users[at] = (struct user){.name = name};
    history->users = users;
    return &users[at];
}

static bool add_stretch(struct history *history, const char *name, struct stretch stretch)
{
    double hours = hours_of(&stretch, days_from(history->first_day, history->day_count));
    if (hours <= 0)
        return true;
    struct user *user = user_named(history, name);
    if (!user)
        return false;
    user->hours += hours;
    if (user->stretches &&
        memcmp(&user->stretches->span, &stretch.span, sizeof stretch.span) == 0) {
        user->stretches->cards += stretch.cards;
        return true;
    }
    stretch.next = user->stretches;
    user->stretches = arena_copy(&history->job.exchange->arena, &stretch, 1, sizeof stretch);
    return user->stretches != NULL;
}

static bool note_holding(void *context, const struct holding *holding)
{
    struct history *history = context;
    struct exchange *exchange = history->job.exchange;
    const struct running running = {
        arena_text(&exchange->arena, history->project ? holding->model : holding->project),
        {{holding->since_ms, exchange->call.now.wall_ms}, .cards = holding->cards},
        history->running};
    history->running = arena_copy(&exchange->arena, &running, 1, sizeof running);
    return !exchange->arena.failed;
}

static bool add_stored(void *context, const struct usage *usage)
{
    struct history *history = context;
    struct stretch stretch = {days_from(usage->day, 1),
                              .cards = usage->card_seconds * 1000 / MS_PER_DAY};
    return add_stretch(history, history->project ? usage->model : usage->project, stretch);
}

static bool read_days(struct exchange *exchange, struct history *history)
{
    const char *to = exchange_query(exchange, "to");
    int64_t today = exchange->call.now.wall_ms / MS_PER_DAY, last_day = today;
    history->day_count = USUAL_DAYS;
    if (!exchange_query_number(exchange, "days", 1, MOST_DAYS, &history->day_count) ||
        (to && !date_parse_day(to, "to", &last_day, &exchange->status)))
        return false;
    history->first_day = amount_max(amount_min(last_day, today) - history->day_count + 1, 0);
    return true;
}

static enum job_progress begin(struct job *job)
{
    struct history *history = (struct history *)job;
    struct exchange *exchange = job->exchange;
    exchange->call.now = server_now(exchange->server);
    bool ok = read_days(exchange, history) && listing_read_project(exchange, &history->project) &&
              ledger_read_holdings(exchange->ledger, &exchange->call, history->project,
                                   note_holding, history, &exchange->status);
    return ok ? job_take_snapshot(job) : JOB_FAILED;
}

static enum job_progress add_some_days(struct job *job)
{
    struct history *history = (struct history *)job;
    for (; history->running; history->running = history->running->next)
        if (!add_stretch(history, history->running->user, history->running->stretch))
            return job_next_if(status_no_memory(&job->exchange->status));
    int64_t first_day = history->first_day + history->days_read;
    history->days_read = amount_min(history->days_read + DAYS_OF_A_STEP, history->day_count);
    if (!store_read_usage(job->store, history->project, first_day,
                          history->first_day + history->days_read - 1, add_stored, history,
                          &job->exchange->status))
        return JOB_FAILED;
    return history->days_read < history->day_count ? JOB_AGAIN : JOB_NEXT;
}

/* What those from `first` up to `end` used together on each day. */
static void write_days(const struct history *history, const char *key, size_t first, size_t end)
{
    struct json_writer *reply = &history->job.exchange->json;
    double hours[MOST_DAYS] = {0};
    for (size_t i = first; i < end; i++)
        for (const struct stretch *stretch = history->users[i].stretches; stretch;
             stretch = stretch->next)
            for (int64_t day =
                     amount_max(stretch->span.from_ms / MS_PER_DAY - history->first_day, 0);
                 day < history->day_count &&
                 (history->first_day + day) * MS_PER_DAY < stretch->span.until_ms;
                 day++)
                hours[day] += hours_of(stretch, days_from(history->first_day + day, 1));
    json_begin_array(reply, key);
    for (int64_t day = 0; day < history->day_count; day++)
        json_put_number(reply, NULL, hours[day]);
    json_end_array(reply);
}

static enum job_progress write_history(struct job *job)
{
    struct history *history = (struct history *)job;
    struct json_writer *reply = &job->exchange->json;
    size_t count = history->user_count;
    if (count)
        qsort(history->users, count, sizeof *history->users, compare_hours);
    json_begin_object(reply, NULL);
    json_put_time(reply, "at", job->exchange->call.now.wall_ms);
    json_put_time(reply, "from", history->first_day * MS_PER_DAY);
    json_put_flag(reply, "by_model", history->project != NULL);
    write_days(history, "days", 0, count);
    if (count > PLOTTED_USERS)
        write_days(history, "days_of_others", PLOTTED_USERS, count);
    json_put_integer(reply, "user_count", (int64_t)count);
    json_begin_array(reply, "users");
    for (size_t i = 0; i < count && i < LISTED_USERS; i++) {
        json_begin_object(reply, NULL);
        json_put_text(reply, "name", history->users[i].name);
        json_put_number(reply, "hours", history->users[i].hours);
        if (i < PLOTTED_USERS)
            write_days(history, "days", i, i + 1);
        json_end_object(reply);
    }
    json_end_array(reply);
    json_end_object(reply);
    return JOB_NEXT;
}

static void end(struct job *job, bool succeeded)
{
    exchange_finish(job->exchange, succeeded, 200);
}

static void route_get_card_hours(struct exchange *exchange)
{
    static const struct job_type history = {
        sizeof(struct history),
        {{.run = begin}, {add_some_days, .is_beside = true}, {write_history, .is_beside = true}},
        end,
        .gives_way = true};
    job_submit(exchange, &history);
}

const struct route card_hours_routes[] = {
    {"GET", "/ui/data/card-hours", route_get_card_hours, ADMIT_READERS,
     .query = "days to project no_project"},
    {0},
};
