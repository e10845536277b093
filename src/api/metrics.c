#include "api/metrics.h"

#define HASH_NONFATAL_OOM 1
#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

#include "api/server.h"
#include "api/summary.h"
#include "ledger/queue.h"
#include "model/booking.h"
#include "model/limits.h"
#include "model/resource.h"
#include "model/text.h"
#include "system/clock.h"

/* A hash table of counts. A key is a word with its NUL, such as a predicate, or a `reply_kind`. */
struct counter {
    int64_t count;
    UT_hash_handle hh;
    char key[];
};

enum {
    WORD_LIMIT = 512
};

struct reply_kind {
    const struct route *route; /* NULL: none matched */
    int http_status;
};

/* Of a histogram's units. Its bounds then run from 1 µs to 30 s, or from 0.1 s to 35 days. */
enum {
    WORK_PER_SECOND = 1000000000,
    WAIT_PER_SECOND = 10000
};

static const int64_t histogram_bounds[HISTOGRAM_BOUNDS] = {
    1000,     3000,     10000,     30000,     100000,     300000,     1000000,     3000000,
    10000000, 30000000, 100000000, 300000000, 1000000000, 3000000000, 10000000000, 30000000000,
};

static void observe(struct histogram *histogram, int64_t elapsed)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && elapsed > histogram_bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += elapsed;
}

static void add_one(struct counter **counters, const void *key, size_t size)
{
    struct counter *item;
    HASH_FIND(hh, *counters, key, size, item);
    if (item) {
        item->count++;
    } else if ((item = malloc(sizeof *item + size))) {
        item->count = 1;
        memcpy(item->key, key, size);
        HASH_ADD(hh, *counters, key, size, item);
        if (!item->hh.tbl)
            free(item);
    }
}

/* A site names its rules, and may rename them without end. */
static void count_word(struct counter **counters, const char *word)
{
    struct counter *known = NULL;
    if (HASH_COUNT(*counters) >= WORD_LIMIT) {
        HASH_FIND(hh, *counters, word, strlen(word) + 1, known);
        word = known ? word : "(other)";
    }
    add_one(counters, word, strlen(word) + 1);
}

static void clear_counters(struct counter **counters)
{
    struct counter *item = *counters;
    HASH_CLEAR(hh, *counters);
    for (struct counter *next; item; item = next) {
        next = item->hh.next;
        free(item);
    }
}

void metrics_clear(struct metrics *metrics)
{
    clear_counters(&metrics->refusals);
    clear_counters(&metrics->events);
    clear_counters(&metrics->evictions);
    clear_counters(&metrics->replies);
}

static void decision_begins(void *context)
{
    ((struct metrics *)context)->decision_start_ns = clock_monotonic_ns();
}

static void decision_ends(void *context, enum status_code outcome, const char *predicate)
{
    struct metrics *metrics = context;
    observe(&metrics->decisions, clock_monotonic_ns() - metrics->decision_start_ns);
    if (outcome != STATUS_OK)
        count_word(&metrics->refusals, predicate ? predicate : status_code_name(outcome));
}

static void committed(void *context, const struct log_event *event)
{
    count_word(&((struct metrics *)context)->events, event->action);
}

struct ledger_observer metrics_observer(struct metrics *metrics)
{
    return (struct ledger_observer){.decision_begins = decision_begins,
                                    .decision_ends = decision_ends,
                                    .committed = committed,
                                    .context = metrics};
}

void metrics_count_commit(struct metrics *metrics, int64_t elapsed_ns, bool ok)
{
    observe(&metrics->commits, elapsed_ns);
    metrics->commit_failures += !ok;
}

void metrics_count_wait(struct metrics *metrics, int64_t queued_ms)
{
    observe(&metrics->waits, queued_ms * (WAIT_PER_SECOND / 1000));
}

void metrics_count_eviction(struct metrics *metrics, const char *outcome)
{
    count_word(&metrics->evictions, outcome);
}

void metrics_count_reply(struct metrics *metrics, const struct route *route, int http_status)
{
    struct reply_kind kind;
    memset(&kind, 0, sizeof kind); /* it is hashed as bytes */
    kind.route = route;
    kind.http_status = http_status;
    add_one(&metrics->replies, &kind, sizeof kind);
}

/* Users name the models, so only this many kinds of device get series of their own. */
enum {
    KIND_LIMIT = 200
};

struct exposition {
    FILE *stream;
    const char *family;
};

/* Names and values in turn, ending with NULL. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Begins a family. `type` is "counter" or "gauge". */
static void write_family(struct exposition *out, const char *name, const char *type,
                         const char *help)
{
    out->family = name;
    fprintf(out->stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_escaped(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n')
            fputc('\\', stream);
        fputc(*text == '\n' ? 'n' : *text, stream);
    }
}

/* One sample of the current family. */
static void write_sample(struct exposition *out, const char *const *labels, double value)
{
    fputs(out->family, out->stream);
    for (size_t i = 0; labels[i]; i += 2) {
        fprintf(out->stream, "%c%s=\"", i ? ',' : '{', labels[i]);
        write_escaped(out->stream, labels[i + 1]);
        fputc('"', out->stream);
    }
    fprintf(out->stream, "%s %.17g\n", *labels ? "}" : "", value);
}

/* A whole family of one sample without labels. */
static void write_single(struct exposition *out, const char *name, const char *type,
                         const char *help, double value)
{
    write_family(out, name, type, help);
    write_sample(out, LABELS(NULL), value);
}

static void write_histogram(struct exposition *out, const char *name, const char *help,
                            const struct histogram *histogram, double per_second)
{
    write_family(out, name, "histogram", help);
    int64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        fprintf(out->stream, "%s_bucket{le=\"%g\"} %" PRId64 "\n", name,
                (double)histogram_bounds[i] / per_second, count);
    }
    count += histogram->counts[HISTOGRAM_BOUNDS];
    fprintf(out->stream, "%s_bucket{le=\"+Inf\"} %" PRId64 "\n", name, count);
    fprintf(out->stream, "%s_sum %.9f\n", name, (double)histogram->sum / per_second);
    fprintf(out->stream, "%s_count %" PRId64 "\n", name, count);
}

static void add_row(struct model_summary *sum, const struct model_summary *row)
{
    sum->total += row->total;
    sum->free += row->free;
    sum->unavailable += row->unavailable;
    sum->held_cards += row->held_cards;
    sum->free_cards += row->free_cards;
    sum->stranded_cards += row->stranded_cards;
    sum->utilization_percent.sum += row->utilization_percent.sum;
    sum->utilization_percent.count += row->utilization_percent.count;
}

/* No real kind has an empty type, so the sums cannot be mistaken for one. */
static void fold_surplus(struct fleet_summary *summary)
{
    struct model_summary others[SHARING_COUNT];
    for (size_t i = 0; i < SHARING_COUNT; i++)
        others[i] =
            (struct model_summary){.model = "other", .type = "", .sharing = (enum sharing)i};
    while (summary->model_count > KIND_LIMIT) {
        const struct model_summary *row = &summary->models[--summary->model_count];
        add_row(&others[row->sharing], row);
    }
    for (size_t i = 0; i < SHARING_COUNT; i++)
        if (others[i].total)
            summary->models[summary->model_count++] = others[i];
}

static void write_capacity(struct exposition *out, const struct fleet_summary *summary)
{
    static const char *const families[][2] = {
        {"berth_devices", "Registered devices."},
        {"berth_devices_idle", "Devices that take work and have no holder."},
        {"berth_devices_unavailable", "Devices that take no new work, or whose hosts take none."},
        {"berth_capacity_held_cards", "What is in use, in cards, on closed hosts too."},
        {"berth_capacity_free_cards", "What is left on devices that take work, in cards."},
        {"berth_capacity_stranded_cards", "The part of that which lacks slots, CPU or memory."},
        {"berth_devices_utilization_ratio", "Mean measured load of the devices that report one."},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        write_family(out, families[family][0], "gauge", families[family][1]);
        for (size_t i = 0; i < summary->model_count; i++) {
            const struct model_summary *row = &summary->models[i];
            struct reading load = mean_reading(row->utilization_percent);
            const struct reading values[COUNT_OF(families)] = {
                reading_of((double)row->total),       reading_of((double)row->free),
                reading_of((double)row->unavailable), reading_of(row->held_cards),
                reading_of(row->free_cards),          reading_of(row->stranded_cards),
                {load.value / 100, load.known},
            };
            if (values[family].known)
                write_sample(out,
                             LABELS("model", row->model ? row->model : "", "type", row->type,
                                    "sharing", sharing_names[row->sharing]),
                             values[family].value);
        }
    }
}

static void write_bars(struct exposition *out, const size_t counts[BAR_COUNT])
{
    write_family(out, "berth_devices_blocked", "gauge",
                 "Devices that take no new work for a cause of their own.");
    for (enum bar bar = BAR_NONE + 1; bar < BAR_COUNT; bar++)
        write_sample(out, LABELS("cause", bar_name(bar)), (double)counts[bar]);
}

static void write_states(struct exposition *out, const char *const *names, const size_t *counts,
                         size_t state_count)
{
    for (size_t i = 0; i < state_count; i++)
        write_sample(out, LABELS("state", names[i]), (double)counts[i]);
}

static void write_allocations(struct exposition *out, const struct fleet *fleet, size_t degraded)
{
    write_family(out, "berth_allocations", "gauge", "Allocations, by state.");
    write_states(out, allocation_state_names, fleet->allocations_by_state, ALLOCATION_STATE_COUNT);
    write_single(out, "berth_allocations_degraded", "gauge",
                 "Allocations that hold a missing or unhealthy device.", (double)degraded);
    write_single(out, "berth_allocations_overdue", "gauge",
                 "Allocations that hold their cards after their lease has ended.",
                 (double)fleet->overdue_count);
}

static void write_bookings(struct exposition *out, const struct fleet *fleet)
{
    size_t by_state[BOOKING_STATE_COUNT] = {0}, at_risk = 0;
    for (const struct booking *at = NULL; (at = fleet_next_booking(fleet, at));) {
        by_state[at->state]++;
        at_risk += at->risk != NULL;
    }
    write_family(out, "berth_bookings", "gauge", "Bookings, by state.");
    write_states(out, booking_state_names, by_state, BOOKING_STATE_COUNT);
    write_single(out, "berth_bookings_at_risk", "gauge",
                 "Bookings that can neither be kept where they are nor move.", (double)at_risk);
}

/* No scope has a series of its own, since there may be one for each host. */
static bool write_resources(struct exposition *out, const struct fleet *fleet)
{
    static const char *const families[][2] = {
        {"berth_resource_limit", "The most of a counted resource that one scope may use."},
        {"berth_resource_used", "The use of a counted resource in all its scopes."},
        {"berth_resource_used_max", "The use of a counted resource in its fullest scope."},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        write_family(out, families[family][0], "gauge", families[family][1]);
        for (struct resource *resource = fleet_resource_after(fleet, NULL); resource;
             resource = fleet_resource_after(fleet, resource->name)) {
            struct status status;
            if (!resource_count(resource, fleet, &status))
                return false;
            const struct resource_use use = resource_sum_up(resource);
            const int64_t values[COUNT_OF(families)] = {resource->limit, use.total,
                                                        use.fullest ? use.fullest->used : 0};
            write_sample(out, LABELS("resource", resource->name), (double)values[family]);
        }
    }
    return true;
}

static bool write_fleet(struct exposition *out, const struct fleet *fleet)
{
    struct fleet_summary summary = {0};
    struct status status;
    bool ok = fleet_summarize(fleet, &summary, &status);
    if (ok) {
        write_family(out, "berth_hosts", "gauge", "Hosts, by state.");
        write_states(out, host_state_names, summary.hosts_by_state, HOST_STATE_COUNT);
        write_allocations(out, fleet, summary.degraded_allocations);
        fold_surplus(&summary);
        write_capacity(out, &summary);
        write_bars(out, summary.devices_by_bar);
        write_single(out, "berth_devices_contested", "gauge",
                     "Booked devices that another guest has.", (double)summary.contested_devices);
    }
    arena_clear(&summary.arena);
    return ok;
}

static void write_words(struct exposition *out, const char *label, const struct counter *counts)
{
    for (; counts; counts = counts->hh.next)
        write_sample(out, LABELS(label, counts->key), (double)counts->count);
}

static void write_ledger(struct exposition *out, const struct metrics *metrics)
{
    write_histogram(out, "berth_decision_duration_seconds",
                    "Time taken to place or refuse a request.", &metrics->decisions,
                    WORK_PER_SECOND);
    write_family(out, "berth_refusals_total", "counter",
                 "Refused placements, by the predicate that came nearest.");
    write_words(out, "predicate", metrics->refusals);
    write_family(out, "berth_events_total", "counter", "Committed events, by action.");
    write_words(out, "action", metrics->events);
    write_family(out, "berth_evictions_total", "counter",
                 "Evictions asked of a platform, by outcome.");
    write_words(out, "outcome", metrics->evictions);
    write_histogram(out, "berth_commit_duration_seconds", "Time taken to write a batch of changes.",
                    &metrics->commits, WORK_PER_SECOND);
    write_single(out, "berth_commit_failures_total", "counter",
                 "Batches that could not be written.", (double)metrics->commit_failures);
}

static void write_queue(struct exposition *out, const struct metrics *metrics,
                        const struct ledger *ledger)
{
    const struct fleet *fleet = ledger_fleet(ledger);
    int64_t oldest_ms = fleet->now_ms;
    const struct allocation *waiter;
    TAILQ_FOREACH(waiter, &fleet->queued, in_queue)
        oldest_ms = amount_min(oldest_ms, waiter->created_ms);
    write_histogram(out, "berth_queue_wait_seconds",
                    "Time that a request was queued for before it got its cards.", &metrics->waits,
                    WAIT_PER_SECOND);
    write_single(out, "berth_queue_longest_wait_seconds", "gauge",
                 "Time that the oldest request in the queue has waited.",
                 (double)(fleet->now_ms - oldest_ms) / 1000);
    write_single(out, "berth_queue_idle_cards", "gauge", "Earmarked cards that nobody holds.",
                 (double)queue_idle_cards(ledger_queue(ledger)));
}

static void write_http(struct exposition *out, const struct metrics *metrics)
{
    static const char *const causes[DROP_CAUSE_COUNT] = {
        [DROP_SLOW] = "request_timeout",
        [DROP_CONNECTIONS] = "connections",
        [DROP_BUFFERS] = "buffers",
    };
    write_family(out, "berth_http_requests_total", "counter", "Answered requests.");
    for (const struct counter *item = metrics->replies; item; item = item->hh.next) {
        struct reply_kind kind;
        memcpy(&kind, item->key, sizeof kind);
        const struct route *route = kind.route;
        char code[16];
        snprintf(code, sizeof code, "%d", kind.http_status);
        write_sample(out,
                     LABELS("method", route ? route->method : "none", "route",
                            route ? route->path : "none", "code", code),
                     (double)item->count);
    }
    write_single(out, "berth_http_connections", "gauge", "Open connections.",
                 (double)metrics->connections.open);
    write_single(out, "berth_http_long_polls", "gauge",
                 "Requests that are waiting for an allocation to start.",
                 (double)metrics->connections.put_off);
    write_single(out, "berth_http_buffer_bytes", "gauge", "Memory that connections hold.",
                 (double)metrics->connections.held_bytes);
    write_single(out, "berth_http_rate_limited_total", "counter",
                 "Requests past their token's rate.", (double)metrics->connections.over_rate);
    write_family(out, "berth_http_connections_dropped_total", "counter",
                 "Connections closed by the server, by the limit that they met.");
    for (size_t i = 0; i < DROP_CAUSE_COUNT; i++)
        write_sample(out, LABELS("limit", causes[i]), (double)metrics->connections.drops[i]);
}

static void write_platforms(struct exposition *out, const struct server *server)
{
    write_family(out, "berth_platform_trouble", "gauge",
                 "1 while a platform that berthd calls is out of reach or refuses it.");
    for (const struct mount *mount = server->mounts; mount->routes; mount++)
        if (mount->adapter && mount->adapter->trouble)
            write_sample(out, LABELS("platform", mount->adapter->section),
                         mount_trouble(mount) != NULL);
}

/* A standby cannot check the caller's token, so it shows little more than /readyz does. */
bool metrics_write(FILE *stream, const struct server *server, const struct ledger *ledger)
{
    const struct metrics *metrics = &server->metrics;
    const struct fleet *fleet = ledger ? ledger_fleet(ledger) : NULL;
    struct exposition *out = &(struct exposition){.stream = stream};
    write_single(out, "berth_leader", "gauge", "1 if this process leads, else 0.", fleet != NULL);
    write_single(out, "berth_loads_total", "counter",
                 "Times that this process has taken the lead and loaded the database.",
                 (double)metrics->loads);
    if (!fleet)
        return true;
    write_family(out, "berth_build_info", "gauge", "The running version.");
    write_sample(out, LABELS("version", BERTH_VERSION), 1);
    write_ledger(out, metrics);
    write_queue(out, metrics, ledger);
    write_http(out, metrics);
    write_platforms(out, server);
    write_bookings(out, fleet);
    return write_resources(out, fleet) && write_fleet(out, fleet);
}
