/* A screenful of projects against their limits, with those that have reached one first. */
#include <stdlib.h>
#include <string.h>

#include "model/sorted.h"
#include "model/text.h"
#include "web/listing.h"
#include "web/web.h"
#include "wire/record_json.h"

enum {
    PAGE_PROJECTS = 100,
    MOST_LIMITS = LIMIT_QUOTA_MODELS + 5
};

enum pressure {
    PRESSURE_BELOW,
    PRESSURE_AT,
    PRESSURE_OVER
};

static const char *const pressure_names[] = {"below", "at", "over"};

enum show {
    SHOW_ALL,
    SHOW_LIMITED,
    SHOW_WAITING
};

static const char *const show_names[] = {"all", "limited", "waiting"};

struct limit {
    const char *on; /* a field of the quota */
    const char *model;
    double used, most;
    double ahead; /* only of a budget */
};

struct project {
    const char *name; /* "" for none */
    int64_t allocations, waiters, microcards;
    enum pressure pressure;
};

struct projects {
    struct project *items;
    size_t count;
};

/* A limit of 0 forbids a thing. To keep to that is no news. */
static enum pressure pressure_of(const struct limit *limit)
{
    const double rounding = 1e-6;
    if (limit->used > limit->most + rounding)
        return PRESSURE_OVER;
    double sum = limit->used + limit->ahead;
    return sum > 0 && sum >= limit->most - rounding ? PRESSURE_AT : PRESSURE_BELOW;
}

static struct limit limit_of(const char *on, const char *model, struct allowance allowance)
{
    return (struct limit){on, model, (double)allowance.used, .most = (double)allowance.limit};
}

/* The quota may be NULL. The usual bound on instances is listed only once it is reached. */
static size_t list_limits(const struct fleet *fleet, const struct quota *quota,
                          struct limit limits[MOST_LIMITS])
{
    size_t count = 0;
    if (!quota)
        return 0;
    for (size_t i = 0; i < quota->model_count; i++)
        limits[count++] = limit_of("cards", quota->models[i].model, quota->models[i].cards);
    FIELD_FOREACH(field, &quota_record) {
        if (field->type != FIELD_ALLOWANCE)
            continue;
        struct allowance allowance = *quota_allowance(quota, field);
        if (field->offset == offsetof(struct quota, instances)) {
            allowance.limit = quota_instance_limit(quota);
            allowance.limited |= allowance.used >= allowance.limit;
        }
        if (allowance.limited)
            limits[count++] = limit_of(field->name, NULL, allowance);
    }
    if (quota->card_hours.known) {
        struct balance balance = account_balance(fleet, quota);
        limits[count++] = (struct limit){"card_hours", NULL, balance.spent, quota->card_hours.value,
                                         balance.ahead};
    }
    return count;
}

static const struct quota *quota_of(const struct fleet *fleet, const char *name)
{
    return fleet_find_quota(fleet, *name ? name : NULL);
}

static void add_project(struct exchange *exchange, struct projects *projects, const char *name)
{
    struct project *items =
        arena_grow(&exchange->arena, projects->items, projects->count, sizeof *items);
    if (!items)
        return;
    const struct account *account = account_find(exchange->fleet, name);
    struct project project = {name, account ? (int64_t)account->allocation_count : 0,
                              .microcards = account ? account->microcards : 0};
    struct limit limits[MOST_LIMITS];
    for (size_t i = list_limits(exchange->fleet, quota_of(exchange->fleet, name), limits); i-- > 0;)
        if (pressure_of(&limits[i]) > project.pressure)
            project.pressure = pressure_of(&limits[i]);
    items[projects->count++] = project;
    projects->items = items;
}

static int compare_name(const void *project, const void *name)
{
    return strcmp(((const struct project *)project)->name, name);
}

/* The projects are by name, and include each that has an allocation or is the only one wanted. */
static void count_waiters(const struct fleet *fleet, struct projects projects)
{
    const struct allocation *waiter;
    TAILQ_FOREACH(waiter, &fleet->queued, in_queue) {
        const char *name = waiter->request->project ? waiter->request->project : "";
        size_t at = sorted_lower_bound(name, projects.items, projects.count, sizeof *projects.items,
                                       compare_name);
        if (at < projects.count && text_equal(projects.items[at].name, name)) {
            projects.items[at].waiters++;
            projects.items[at].allocations--;
        }
    }
}

static struct projects gather(struct exchange *exchange, const char *only)
{
    const struct fleet *fleet = exchange->fleet;
    struct projects projects = {0};
    if (only)
        add_project(exchange, &projects, only);
    for (const struct account *account = NULL; !only && (account = account_next(fleet, account));)
        if (!account_is_blank(fleet, account))
            add_project(exchange, &projects, account->project);
    count_waiters(fleet, projects);
    for (const struct quota *quota = fleet_first_quota(fleet); !only && quota;
         quota = fleet_next_quota(quota)) {
        const struct account *account = account_find(fleet, quota->project);
        if (quota != fleet->default_quota && (!account || account_is_blank(fleet, account)))
            add_project(exchange, &projects, quota->project);
    }
    return projects;
}

static int compare_projects(const void *left, const void *right)
{
    const struct project *a = left, *b = right;
    if (a->pressure != b->pressure)
        return a->pressure > b->pressure ? -1 : 1;
    if (a->microcards != b->microcards)
        return a->microcards > b->microcards ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void write_quota(struct exchange *exchange, const char *key, const struct quota *quota)
{
    struct json_writer *reply = &exchange->json;
    struct limit limits[MOST_LIMITS];
    size_t count = list_limits(exchange->fleet, quota, limits);
    json_begin_object(reply, key);
    wire_write_fields(reply, &quota_record, quota, VIEW_SERVED);
    struct span period = period_at(quota->period, exchange->fleet->now_ms);
    json_put_time(reply, "period_ends_at", period.until_ms);
    json_begin_array(reply, "limits");
    for (const struct limit *limit = limits; limit < limits + count; limit++) {
        json_begin_object(reply, NULL);
        json_put_text(reply, "on", limit->on);
        json_offer_text(reply, "model", limit->model);
        json_put_number(reply, "used", limit->used);
        json_put_number(reply, "ahead", limit->ahead);
        json_put_number(reply, "most", limit->most);
        json_put_text(reply, "pressure", pressure_names[pressure_of(limit)]);
        json_end_object(reply);
    }
    json_end_array(reply);
    json_end_object(reply);
}

static void write_project(struct exchange *exchange, const struct project *project)
{
    struct json_writer *reply = &exchange->json;
    const struct quota *quota = quota_of(exchange->fleet, project->name);
    const struct quota monthly = {project->name, .period = PERIOD_MONTH};
    json_begin_object(reply, NULL);
    json_put_text(reply, "name", project->name);
    json_put_integer(reply, "allocations", project->allocations);
    json_put_integer(reply, "waiters", project->waiters);
    json_put_number(reply, "cards", cards_of_micro(project->microcards));
    json_put_number(reply, "hours_this_month", account_balance(exchange->fleet, &monthly).spent);
    json_put_text(reply, "pressure", pressure_names[project->pressure]);
    if (quota)
        write_quota(exchange, "quota", quota);
    json_end_object(reply);
}

static bool shows(const struct project *project, const char *search, enum show show)
{
    return (!search || search_contains(project->name, search)) &&
           (show != SHOW_LIMITED || project->pressure != PRESSURE_BELOW) &&
           (show != SHOW_WAITING || project->waiters > 0);
}

static bool write_projects(struct exchange *exchange)
{
    struct json_writer *reply = &exchange->json;
    const char *only, *search = exchange_query(exchange, "search");
    int show = SHOW_ALL;
    int64_t limited = 0;
    struct screenful shown = {.limit = PAGE_PROJECTS};
    if (!listing_read_project(exchange, &only) ||
        !exchange_query_choice(exchange, "show", show_names, COUNT_OF(show_names), &show) ||
        !screenful_read(exchange, &shown))
        return false;
    struct projects projects = gather(exchange, only);
    if (exchange->arena.failed)
        return status_no_memory(&exchange->status);
    if (projects.count)
        qsort(projects.items, projects.count, sizeof *projects.items, compare_projects);
    json_begin_object(reply, NULL);
    json_begin_array(reply, "projects");
    for (size_t i = 0; i < projects.count; i++) {
        limited += projects.items[i].pressure != PRESSURE_BELOW;
        if (shows(&projects.items[i], search, (enum show)show) && screenful_takes(&shown))
            write_project(exchange, &projects.items[i]);
    }
    json_end_array(reply);
    json_put_integer(reply, "matched", shown.matched);
    json_put_integer(reply, "limited", limited);
    json_put_integer(reply, "total", (int64_t)projects.count);
    if (!only && exchange->fleet->default_quota)
        write_quota(exchange, "default_quota", exchange->fleet->default_quota);
    json_end_object(reply);
    return true;
}

static void route_get_projects(struct exchange *exchange)
{
    exchange_finish(exchange, write_projects(exchange), 200);
}

const struct route project_routes[] = {
    {"GET", "/ui/data/projects", route_get_projects, ADMIT_READERS,
     .query = "project no_project search show skip limit"},
    {0},
};
