#include "cli/conditions.h"
#include "cli/display.h"
#include "cli/inventory.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "model/card_name.h"
#include "wire/record_json.h"

struct host_listing {
    struct listing listing;
    struct host_filter filter;
    int state; /* or -1 for any */
    const char *model;
};

struct gpu_tally {
    int64_t total;
    int64_t free;
    const char *models;
    bool has_wanted_model;
};

static struct gpu_tally tally_gpus(struct invocation *call, struct json host, const char *wanted)
{
    struct gpu_tally tally = {.models = "", .has_wanted_model = !wanted};
    struct labels seen = {0};
    for (struct json device = json_items(json_get(host, "devices")); json_step(&device);) {
        const char *model = member_text(device, "model");
        tally.has_wanted_model |= wanted && card_name_matches(model, wanted);
        if (!text_equal_nocase(member_text(device, "type"), "gpu"))
            continue;
        tally.total++;
        tally.free += device_is_free(host, device);
        if (!labels_get(&seen, model)) {
            tally.models = display_join(call, tally.models, ", ", model);
            labels_set(&seen, call->arena, model, "");
        }
    }
    return tally;
}

static const char *note_host(struct invocation *call, struct json host)
{
    int64_t out = 0;
    for (struct json device = json_items(json_get(host, "devices")); json_step(&device);)
        out += (device_bar(device) && device_bar(device) < BAR_IOMMU) ||
               json_flag(json_get(device, "cordoned"), false);
    return display_join(
        call, conditions_note(call, host), "; ",
        out ? display_format(call, "%s out of service", display_count(call, out, "device")) : "");
}

static void add_host(void *context, struct json host)
{
    struct host_listing *hosts = context;
    struct table *table = &hosts->listing.table;
    struct invocation *call = table->call;
    struct gpu_tally gpus = tally_gpus(call, host, hosts->model);
    if (!gpus.has_wanted_model || !host_filter_admits(&hosts->filter, host) ||
        (hosts->state >= 0 && !conditions_include_state(host, (enum host_state)hosts->state)) ||
        listing_take_json(&hosts->listing, host))
        return;
    table_member(table, host, "name");
    table_member(table, host, "state");
    table_member(table, host, "zone");
    table_number(table, gpus.total);
    table_number(table, gpus.free);
    table_text(table, gpus.models);
    table_text(table, display_cores_of(call, member_amount(host, "cpu_milli_allocated"),
                                       member_amount(host, "cpu_milli")));
    table_text(table, display_size_of(call, member_amount(host, "memory_mib_allocated"),
                                      member_amount(host, "memory_mib")));
    table_text(table, display_reading(call, json_get(host, "utilization_percent"), "%"));
    table_text(table, note_host(call, host));
}

static bool run(struct invocation *call)
{
    struct host_listing hosts = {.state = -1, .model = flag_text(call, "model")};
    if (!host_filter_read(call, &hosts.filter) ||
        !flag_choice(call, "state", host_state_names, HOST_STATE_COUNT, &hosts.state))
        return false;
    hosts.listing = listing_open(
        call, "hosts", "HOST, STATE, ZONE?, >GPUS, >FREE, MODEL, >CPUS, >MEMORY, >LOAD?, NOTE?");
    return listing_finish(&hosts.listing,
                          session_walk(call, "/v1/hosts", "hosts", add_host, &hosts));
}

static const struct option_spec options[] = {
    {"state", "STATE", "ready, cordoned, stale, discovering or unreconciled", false},
    {"model", "NAME", "only hosts with a device of this model", false},
    {0},
};

const struct verb hosts_verb = {
    {.name = "berth hosts",
     .summary = "List the hosts.",
     .details = "FREE counts the GPUs that nobody holds and that can take work. CPUS and MEMORY\n"
                "are allocated/total. STATE is the first thing that closes a host, and NOTE has\n"
                "the others; --state finds either. berth show HOST says what to do about each.\n",
     .examples = "berth hosts\n"
                 "berth hosts --model H100 --label rack=r1\n"
                 "berth hosts --state stale --json\n",
     .options = {options, host_filter_options}},
    .run = run,
};
