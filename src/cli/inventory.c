#include "cli/inventory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/conditions.h"
#include "cli/describe.h"
#include "cli/display.h"
#include "cli/session.h"
#include "model/device.h"
#include "model/limits.h"
#include "model/sorted.h"

enum {
    BUSY_PERCENT = 5, /* below it lies the noise of a display or a monitor's own queries */
    FEW_HOLDERS = 3
};

const struct option_spec host_filter_options[] = {
    {"zone", "NAME", "only hosts of this zone", false},
    {"label", "KEY=VALUE,...", "only hosts with these labels", true},
    {0},
};

bool host_filter_read(struct invocation *call, struct host_filter *filter)
{
    *filter = (struct host_filter){.zone = flag_text(call, "zone")};
    return flag_labels(call, "label", &filter->labels, call->arena);
}

bool host_filter_admits(const struct host_filter *filter, struct json host)
{
    for (size_t i = 0; i < filter->labels.count; i++) {
        const struct label *wanted = &filter->labels.items[i];
        struct json value = json_get(json_get(json_get(host, "settings"), "labels"), wanted->key);
        if (!json_present(value))
            value = json_get(json_get(host, "labels"), wanted->key);
        if (!text_equal(json_text(value), wanted->value))
            return false;
    }
    return !filter->zone || text_equal(filter->zone, member_text(host, "zone"));
}

struct holding {
    const char *host;
    const char *device;
    const char *allocation;
    int64_t awaited_mib, awaited_cores; /* of a waiting allocation */
};

struct gathering {
    struct invocation *call;
    struct holders *holders;
};

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left;
    const struct holding *b = right;
    int order = strcmp(a->host, b->host);
    order = order ? order : strcmp(a->device, b->device);
    return order ? order : strcmp(a->allocation, b->allocation);
}

static void add_holdings(const struct gathering *gathering, const char *id, bool waits,
                         struct json placements)
{
    struct invocation *call = gathering->call;
    struct holders *holders = gathering->holders;
    for (struct json placement = json_items(placements); json_step(&placement);) {
        const char *host = display_format(call, "%s", member_text(placement, "host"));
        for (struct json grant = json_items(json_get(placement, "devices")); json_step(&grant);) {
            struct holding *items =
                arena_grow(call->arena, holders->items, holders->count, sizeof *items);
            if (!items)
                return;
            items[holders->count++] =
                (struct holding){host, display_format(call, "%s", member_text(grant, "id")), id,
                                 waits ? member_amount(grant, "memory_mib") : 0,
                                 waits ? member_amount(grant, "cores_percent") : 0};
            holders->items = items;
        }
    }
}

static void gather(void *context, struct json allocation)
{
    const struct gathering *gathering = context;
    /* Unmarked, a card that is promised to its next holder would look booked twice. */
    bool waits = text_equal(member_text(allocation, "state"), "waiting");
    const char *id = display_format(gathering->call, "%s%s", member_text(allocation, "id"),
                                    waits ? " (waiting)" : "");
    add_holdings(gathering, id, waits, json_get(allocation, "placements"));
    add_holdings(gathering, id, waits, json_get(allocation, "destination"));
}

bool holders_fetch(struct invocation *call, const char *host, struct holders *holders)
{
    const char *path = client_query(call->arena, "/v1/allocations", "host", host);
    if (!session_walk(call, path, "allocations", gather, &(struct gathering){call, holders}))
        return false;
    if (holders->count)
        qsort(holders->items, holders->count, sizeof *holders->items, compare_holdings);
    return true;
}

/* It goes before all the device's holdings. */
static struct holding key_of(struct json host, struct json device)
{
    return (struct holding){member_text(host, "name"), member_text(device, "id"), .allocation = ""};
}

/* The server counts what is waited for on top of what is held, which can be more than the card. */
static struct card_use held_use(const struct holders *holders, struct json host, struct json device)
{
    const struct holding key = key_of(host, device);
    int64_t mib = member_amount(device, "memory_allocated_mib");
    int64_t cores = member_amount(device, "cores_allocated_percent");
    for (size_t i =
             sorted_lower_bound(&key, holders->items, holders->count, sizeof key, compare_holdings);
         i < holders->count && text_equal(holders->items[i].host, key.host) &&
         text_equal(holders->items[i].device, key.device);
         i++) {
        mib -= holders->items[i].awaited_mib;
        cores -= holders->items[i].awaited_cores;
    }
    return (struct card_use){.memory_mib = amount_max(mib, 0),
                             .cores_percent = (int32_t)amount_max(cores, 0)};
}

/* A token that is bound to a project sees the others' holders only as a number. */
static const char *name_holders(struct invocation *call, const struct holders *holders,
                                struct json host, struct json device)
{
    const struct holding key = key_of(host, device);
    const char *text = "";
    int64_t unnamed = member_amount(device, "holders");
    size_t first =
        sorted_lower_bound(&key, holders->items, holders->count, sizeof key, compare_holdings);
    for (size_t i = first; i < holders->count && i < first + FEW_HOLDERS; i++, unnamed--) {
        const struct holding *holding = &holders->items[i];
        if (!text_equal(holding->host, key.host) || !text_equal(holding->device, key.device))
            break;
        text = display_join(call, text, ", ", holding->allocation);
    }
    return unnamed > 0 ? display_join(call, text, " and ", display_count(call, unnamed, "other"))
                       : text;
}

enum mark device_mark(struct json device)
{
    struct json telemetry = json_get(device, "telemetry");
    struct reading load = json_reading(json_get(telemetry, "utilization_percent"));
    if (member_amount(device, "holders"))
        return load.known && load.value < BUSY_PERCENT ? MARK_IDLE : MARK_NONE;
    bool is_busy = (load.known && load.value >= BUSY_PERCENT) ||
                   member_count(telemetry, "workloads") || member_count(device, "guests");
    /* A card works for whoever holds the virtual functions that are cut from it. */
    return is_busy && device_bar(device) != BAR_PARENT ? MARK_BUSY : MARK_NONE;
}

bool device_is_free(struct json host, struct json device)
{
    return text_equal(member_text(host, "state"), "ready") && !member_amount(device, "holders") &&
           !json_present(json_get(device, "blocked"));
}

static const char *name_workloads(struct invocation *call, struct json device)
{
    const char *text = display_list(call, json_get(device, "guests"), FEW_HOLDERS);
    struct json workloads = json_get(json_get(device, "telemetry"), "workloads");
    for (struct json workload = json_items(workloads); json_step(&workload);)
        text = display_join(call, text, ", ",
                            display_join(call, member_text(workload, "namespace"), "/",
                                         member_text(workload, "pod")));
    return text;
}

enum bar device_bar(struct json device)
{
    return bar_named(member_text(device, "blocked"));
}

/* A cordon and a contest have notes of their own. A newer server may have codes that lack words. */
static const char *note_bar(struct invocation *call, struct json device)
{
    const enum bar bar = device_bar(device);
    if (bar == BAR_CORDONED ||
        (bar == BAR_UNKNOWN_HOLDER && json_flag(json_get(device, "contested"), false)))
        return "";
    const char *words =
        bar ? bar_label(bar) : display_code(call, member_text(device, "blocked"), ' ');
    return display_join(call, words, ": ", *words ? member_text(device, "health_reason") : "");
}

void bars_explain(unsigned bars, FILE *stream)
{
    bars &= ~(1U << BAR_NONE);
    fflush(stdout);
    if (bars)
        fputc('\n', stream);
    for (enum bar bar = BAR_NONE; bar < BAR_COUNT; bar++)
        if (bars >> bar & 1)
            fprintf(stream, "\"%s\": %s\n", bar_label(bar), bar_advice(bar));
}

/* No share can have what is reserved, so with it a card would look larger than it is. */
static int64_t offered_mib(struct json device)
{
    bool has_shares = text_equal(member_text(device, "sharing"), "hami");
    return member_amount(device, "memory_mib") -
           (has_shares ? member_amount(device, "memory_reserved_mib") : 0);
}

static const char *note_device(struct invocation *call, struct json host, struct json device)
{
    static const char *const marks[] = {[MARK_NONE] = "",
                                        [MARK_IDLE] = "allocated but idle",
                                        [MARK_BUSY] = "busy but not allocated"};
    const char *note = note_bar(call, device);
    if (json_flag(json_get(device, "cordoned"), false))
        note = display_join(
            call, note, "; ",
            display_join(call, "cordoned", ": ", member_text(device, "cordon_reason")));
    note = display_join(call, note, "; ", describe_window(call, device));
    if (json_flag(json_get(device, "contested"), false))
        note = display_join(call, "contested: another guest has it", "; ", note);
    if (member_amount(device, "holders") && member_amount(device, "vgpus_most"))
        note = display_join(call, note, "; ",
                            display_format(call, "%" PRId64 " of %" PRId64 " vGPUs",
                                           member_amount(device, "holders"),
                                           member_amount(device, "vgpus_most")));
    const char *conditions = conditions_list(call, host);
    if (*conditions)
        note = display_join(call, note, "; ", display_format(call, "host is %s", conditions));
    return display_join(call, marks[device_mark(device)], "; ", note);
}

void device_add_cells(struct table *table, struct json host, struct json device,
                      const struct holders *holders)
{
    struct invocation *call = table->call;
    struct json telemetry = json_get(device, "telemetry");
    struct json used = json_get(telemetry, "memory_used_mib");
    double used_mib = json_number(used, 0);

    const struct card_use held = held_use(holders, host, device);
    bool has_shares = text_equal(member_text(device, "sharing"), "hami");
    table_member(table, device, "id");
    table_unusual(table, member_text(device, "type"), "gpu");
    table_member(table, device, "model");
    table_member(table, device, "sharing");
    table_text(table, display_size_of(call, held.memory_mib, offered_mib(device)));
    table_text(table, has_shares ? display_format(call, "%d%%", held.cores_percent) : NULL);
    table_text(table, name_holders(call, holders, host, device));
    table_text(table, display_reading(call, json_get(telemetry, "utilization_percent"), "%"));
    table_text(table, json_present(used) && used_mib >= 0 && used_mib < INT32_MAX
                          ? display_size(call, (int64_t)used_mib)
                          : NULL);
    table_text(table, display_reading(call, json_get(telemetry, "temperature_c"), "C"));
    table_text(table, name_workloads(call, device));
    table_text(table, note_device(call, host, device));
}
