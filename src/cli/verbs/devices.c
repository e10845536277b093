#include "cli/display.h"
#include "cli/inventory.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "model/card_name.h"
#include "model/device.h"

struct device_listing {
    struct listing listing;
    struct host_filter filter;
    struct holders holders;
    unsigned bars; /* of the rows, as bits */
};

static bool member_is_wanted(struct invocation *call, struct json device, const char *key)
{
    return !flag_given(call, key) ||
           text_equal_nocase(flag_text(call, key), member_text(device, key));
}

/* Of the conditions that are asked for, any one will do. */
static bool condition_is_wanted(struct invocation *call, struct json host, struct json device)
{
    const struct {
        const char *flag;
        bool holds;
    } conditions[] = {
        {"free", device_is_free(host, device)},
        {"idle", device_mark(device) == MARK_IDLE},
        {"busy", device_mark(device) == MARK_BUSY},
        {"blocked", json_present(json_get(device, "blocked"))},
        {"contested", json_flag(json_get(device, "contested"), false)},
    };
    bool any_asked = false;
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        bool asked = flag_given(call, conditions[i].flag);
        if (asked && conditions[i].holds)
            return true;
        any_asked |= asked;
    }
    return !any_asked;
}

static bool is_wanted(struct invocation *call, struct json host, struct json device)
{
    const char *model = flag_text(call, "model");
    return (!model || card_name_matches(member_text(device, "model"), model)) &&
           member_is_wanted(call, device, "type") && member_is_wanted(call, device, "sharing") &&
           condition_is_wanted(call, host, device);
}

static void write_device(struct json_writer *writer, struct json host, struct json device)
{
    static const char *const marks[] = {
        [MARK_IDLE] = "allocated_but_idle", [MARK_BUSY] = "busy_but_not_allocated"};
    json_begin_object(writer, NULL);
    json_put_text(writer, "host", member_text(host, "name"));
    for (struct json member = json_members(device); json_step(&member);)
        json_put_value(writer, member.key, member);
    json_put_text(writer, "mark", marks[device_mark(device)]);
    json_end_object(writer);
}

static void add_host(void *context, struct json host)
{
    struct device_listing *devices = context;
    struct table *table = &devices->listing.table;
    if (!host_filter_admits(&devices->filter, host))
        return;
    for (struct json device = json_items(json_get(host, "devices")); json_step(&device);) {
        if (!is_wanted(table->call, host, device))
            continue;
        if (table->call->json) {
            write_device(&devices->listing.json, host, device);
        } else {
            table_member(table, host, "name");
            device_add_cells(table, host, device, &devices->holders);
            devices->bars |= 1U << device_bar(device);
        }
    }
}

static bool fetch(struct invocation *call, struct device_listing *devices)
{
    const char *name = flag_text(call, "host");
    if (!call->json && !holders_fetch(call, name, &devices->holders))
        return false;
    if (!name)
        return session_walk(call, "/v1/hosts", "hosts", add_host, devices);
    struct json host;
    if (!session_ask(call, "GET", client_path(call->arena, "/v1/hosts/%s", name), &host))
        return false;
    add_host(devices, host);
    return true;
}

static bool run(struct invocation *call)
{
    struct device_listing devices = {0};
    int sharing;
    if (!host_filter_read(call, &devices.filter) ||
        !flag_choice(call, "sharing", sharing_names, SHARING_COUNT, &sharing))
        return false;
    devices.listing = listing_open(call, "devices", "HOST, " DEVICE_HEADINGS);
    if (!listing_finish(&devices.listing, fetch(call, &devices)))
        return false;
    bars_explain(devices.bars, stderr);
    return true;
}

static const struct option_spec options[] = {
    {"host", "NAME", "only this host's", false},
    {"model", "NAME", "only this model", false},
    {"type", "WORD", "only this type, such as gpu or nic", false},
    {"sharing", "MODE", "exclusive, unlimited, hami, mig or vgpu", false},
    {"free", NULL, "those that nobody holds and that can take work", false},
    {"idle", NULL, "those that are allocated but idle", false},
    {"busy", NULL, "those that are busy but not allocated", false},
    {"blocked", NULL, "those that take no work: unhealthy, cordoned and the like", false},
    {"contested", NULL, "those that are booked, and that another guest has", false},
    {0},
};

const struct verb devices_verb = {
    {.name = "berth devices",
     .summary = "List the devices, with their holders and load.",
     .details = "MEMORY and CORES are what is allocated, of what can be. LOAD, USED, TEMP and\n"
                "WORKLOAD are what the host last reported. A card is idle below 5% load, and busy\n"
                "from there on or when its host sees a workload on it.\n",
     .examples = "berth devices --host gpu-17\n"
                 "berth devices --model A100 --free\n"
                 "berth devices --idle --busy\n",
     .options = {options, host_filter_options}},
    .run = run,
};
