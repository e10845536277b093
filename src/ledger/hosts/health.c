/* Heartbeats, and what follows from a change of health. */
#include "ledger/hosts/health.h"

#include <string.h>

#include "ledger/allocations/waiting.h"
#include "ledger/hosts.h"
#include "ledger/hosts/host_edit.h"
#include "model/static_tree.h"
#include "model/text.h"

enum {
    FAILURE_LIMIT = 3,
    FAILURE_WINDOW_HOURS = 24
};

static int compare_hosts(const struct host *a, const struct host *b)
{
    return strcmp(a->name, b->name);
}

// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot know the tree's invariants
STATIC_TREE(unsaved_tree, host, by_name, compare_hosts)

static bool count_failure(struct transaction *tx, struct host *host, struct device *device)
{
    int64_t now_ms = tx->call->now.wall_ms;
    if (!device->failures ||
        now_ms - device->failed_at_ms > FAILURE_WINDOW_HOURS * INT64_C(3600000)) {
        device->failures = 0;
        device->failed_at_ms = now_ms;
    }
    if (++device->failures < FAILURE_LIMIT || device_is_cordoned_for_good(device))
        return true;
    char reason[LIMIT_TEXT_BYTES] = "";
    text_append(reason, sizeof reason, "turned unhealthy %d times within %d hours",
                device->failures, FAILURE_WINDOW_HOURS);
    if (device->health_reason)
        text_append(reason, sizeof reason, "; last: %s", device->health_reason);
    return host_edit_cordon(tx, host, device, reason);
}

bool health_record(struct transaction *tx, struct host *host, struct device *device,
                   bool was_healthy)
{
    if (device->healthy == was_healthy)
        return true;
    const char *action = device->healthy ? "healthy" : device->missing ? "missing" : "unhealthy";
    struct log_event event = {.action = action,
                              .host = host->name,
                              .detail = device->id,
                              .reason = device->health_reason};
    return transaction_log(tx, event) && (device->healthy || count_failure(tx, host, device));
}

/* A missing device returns only by registration. */
static struct device *reported_device(const struct host *host, const struct device_report *report)
{
    struct device *device = host_named_device(host, report->id);
    return device && !device->missing ? device : NULL;
}

static const char *reported_reason(const struct device_report *report)
{
    return report->healthy ? NULL : report->health_reason;
}

static bool is_news(const struct device *device, const struct device_report *report)
{
    if (report->has_guests && !names_equal(&report->guests, &device->guests))
        return true;
    if (!report->has_health)
        return false;
    const char *reason = reported_reason(report);
    return report->healthy != device->healthy ||
           (reason && !text_equal(reason, device->health_reason));
}

static bool enter_report(struct transaction *tx, struct host *host, struct device *device,
                         const struct device_report *report)
{
    if (report->has_guests)
        device->guests = names_copy(&host->arena, &report->guests);
    if (!report->has_health)
        return true;
    bool was_healthy = device->healthy;
    device->healthy = report->healthy;
    if (reported_reason(report) || was_healthy != report->healthy)
        device->health_reason = arena_text(&host->arena, reported_reason(report));
    return health_record(tx, host, device, was_healthy);
}

static bool write_news(struct transaction *tx, const struct host *host,
                       const struct device_report *reports, size_t count)
{
    bool has_news = false;
    for (size_t i = 0; !has_news && i < count; i++) {
        const struct device *device = reported_device(host, &reports[i]);
        has_news = device && is_news(device, &reports[i]);
    }
    if (!has_news)
        return true;
    struct host *copy = host_edit_begin(tx, host);
    bool entered = copy != NULL;
    for (size_t i = 0; entered && i < count; i++) {
        struct device *device = reported_device(copy, &reports[i]);
        entered = !device || enter_report(tx, copy, device, &reports[i]);
    }
    return host_edit_end(tx, copy, entered) && waiting_promote(tx, host->name);
}

static bool write_unsaved(struct transaction *tx, const struct host *unsaved)
{
    struct device_report reports[LIMIT_DEVICES];
    for (size_t i = 0; i < unsaved->device_count; i++) {
        const struct device *device = &unsaved->devices[i];
        reports[i] = (struct device_report){.id = device->id,
                                            .has_health = true,
                                            .healthy = device->healthy,
                                            .health_reason = device->health_reason,
                                            .has_guests = true,
                                            .guests = device->guests};
    }
    const struct host *host = fleet_find_host(tx->fleet, unsaved->name);
    return !host || write_news(tx, host, reports, unsaved->device_count);
}

static struct host *find_unsaved(struct ledger *ledger, const char *name)
{
    struct host key;
    key.name = name;
    return RB_FIND(unsaved_tree, &ledger->unsaved, &key);
}

void health_forget(struct ledger *ledger, const char *name)
{
    struct host *unsaved = find_unsaved(ledger, name);
    if (unsaved)
        host_free(RB_REMOVE(unsaved_tree, &ledger->unsaved, unsaved));
}

void health_forget_all(struct ledger *ledger)
{
    while (!RB_EMPTY(&ledger->unsaved))
        health_forget(ledger, RB_ROOT(&ledger->unsaved)->name);
}

/* Changes are undone latest first, so the first host of a name knows most. One that is here from
 * an earlier failure stays: any report since then would have taken it away. */
bool health_salvage(struct ledger *ledger, struct host *restored, struct host *undone)
{
    restored->seen_ms = undone->seen_ms;
    restored->silent_since_ms = undone->silent_since_ms;
    fleet_set_stale(ledger->fleet, restored, undone->stale);
    deadlines_watch(&ledger->deadlines, restored);
    return !RB_INSERT(unsaved_tree, &ledger->unsaved, undone);
}

bool health_retry(struct ledger *ledger, struct instant now, struct status *status)
{
    const struct call call = {.now = now, .actor = LEDGER_OWN_ACTOR};
    while (!RB_EMPTY(&ledger->unsaved)) {
        const struct host *unsaved = RB_ROOT(&ledger->unsaved);
        struct transaction tx;
        if (!transaction_begin(&tx, ledger, &call, status) ||
            !transaction_end(&tx, write_unsaved(&tx, unsaved)))
            return false;
        health_forget(ledger, unsaved->name);
    }
    return true;
}

static bool check_reports(struct device_report *reports, size_t count, struct status *status)
{
    for (size_t i = 0; i < count; i++) {
        if (!text_check_prose(reports[i].health_reason, "health_reason", status) ||
            !names_settle(&reports[i].guests, LIMIT_NAMES, "guests", status)) {
            status_prefix(status, "devices[%zu].", i);
            return false;
        }
    }
    return true;
}

static void take_readings(struct host *host, struct device_report *reports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct telemetry *readings = reports[i].telemetry;
        struct device *device = readings ? reported_device(host, &reports[i]) : NULL;
        if (!device)
            continue;
        telemetry_drop_absurd(readings);
        reports[i].telemetry = device->telemetry;
        device->telemetry = readings;
    }
}

/* Readings go into the host before it is copied, so that they outlast a failed commit. */
static bool heartbeat(struct transaction *tx, const char *name, struct device_report *reports,
                      size_t count)
{
    struct host *host = transaction_host(tx, name);
    if (!host || !check_reports(reports, count, tx->status))
        return false;
    deadlines_hear(&tx->ledger->deadlines, tx->fleet, host);
    take_readings(host, reports, count);
    fleet_note_readings(tx->fleet, host);
    const struct host *unsaved = find_unsaved(tx->ledger, name);
    if (!unsaved)
        return write_news(tx, host, reports, count);
    if (!write_unsaved(tx, unsaved) || !write_news(tx, transaction_host(tx, name), reports, count))
        return false;
    health_forget(tx->ledger, name);
    return true;
}

bool ledger_heartbeat(struct ledger *ledger, const struct call *call, const char *name,
                      struct device_report *reports, size_t count, struct status *status)
{
    struct transaction tx;
    return transaction_begin_reading(&tx, ledger, call, status) &&
           transaction_end(&tx, heartbeat(&tx, name, reports, count));
}
