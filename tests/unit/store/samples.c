#include "samples.h"
#include "model/meter.h"

#include <stdlib.h>
#include <string.h>

#include "model/booking.h"
#include "model/resource.h"
#include "model/text.h"
#include "store/kind_table.h"
#include "wire/record_json.h"
#include "wire/rule_json.h"

static struct arena texts;
static struct sample {
    struct host *host;
    struct allocation *allocation;
    struct sample *next;
} * samples;

static void keep(struct host *host, struct allocation *allocation)
{
    samples = arena_copy(&texts, &(struct sample){host, allocation, samples}, 1, sizeof *samples);
    REQUIRE(samples && (host || allocation));
}

void samples_free(void)
{
    for (; samples; samples = samples->next) {
        host_free(samples->host);
        allocation_free(samples->allocation);
    }
    arena_clear(&texts);
}

static const char *with_quotes(const char *text)
{
    char *copy = arena_copy(&texts, text, strlen(text) + 1, 1);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static struct host *parse_host(const char *name, const char *text)
{
    struct status status = {0};
    struct json_document document;
    struct host *host = wire_read_host(
        json_parse(&document, with_quotes(text), strlen(text), JSON_STRICT, &status), name);
    json_close(&document);
    CHECK_TEXT(status.detail, "");
    REQUIRE(host);
    return host;
}

struct host *sample_host(const char *name, const char *document)
{
    keep(parse_host(name, document), NULL);
    return samples->host;
}

static void add_placement(struct allocation *allocation, struct placements *list, int32_t instance,
                          const char *host, const struct grant *grants, size_t count)
{
    struct placement placement = {host, (struct grant *)grants, count, .instance = instance};
    list->items = arena_grow(&allocation->arena, list->items, list->count, sizeof placement);
    list->items[list->count++] = placement_copy(&allocation->arena, &placement);
}

struct allocation *sample_holder(const char *id, const char *host, const struct grant *grants,
                                 size_t count)
{
    struct status status;
    struct request *request = request_new();
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = request_add_entry(request);
        entry->sharing = grants[i].sharing;
        entry->mig_profile = grants[i].mig_profile;
        entry->memory_mib = grants[i].sharing == SHARING_HAMI ? grants[i].memory_mib : 0;
    }
    request->cpu_milli = 1000;
    REQUIRE(request_prepare(request, &status));
    struct allocation *allocation = allocation_new(id, request);
    request_free(request);
    keep(NULL, allocation);
    add_placement(allocation, &allocation->placements, 0, host, grants, count);
    return allocation;
}

struct allocation *sample_in_state(const struct allocation *allocation, enum allocation_state state)
{
    keep(NULL, allocation_clone(allocation));
    samples->allocation->state = state;
    return samples->allocation;
}

static struct host *rich_host(void)
{
    struct host *host = parse_host(
        "rich",
        "{'zone': 'z\\u00fcrich', 'source': 'agent', 'owner': 'libvirt', 'cpu_milli': 4294967295,"
        " 'memory_mib': 786432, 'heartbeat_ttl_seconds': 30, 'labels': {'rack': 'r\\\\1; --'},"
        " 'card_sets': [['z', 'a']], 'devices': ["
        "  {'id': 'z', 'vendor': 'nvidia', 'model': 'A100', 'memory_mib': 81920, 'numa_node': 0,"
        "   'iommu_group': 7, 'pci_address': '0000:07:00.0', 'pci_id': '10de:20b0', 'path': "
        "'/dev/z',"
        "   'driver': 'vfio-pci', 'companions': ['0000:07:00.1'], 'guests': ['vm1']},"
        "  {'id': 'a', 'model': 'A100', 'sharing': 'hami', 'memory_mib': 40960, 'slots': 10,"
        "   'memory_reserved_mib': 512, 'numa_node': 1, 'healthy': false, 'health_reason': 'ECC'},"
        "  {'id': 'm', 'sharing': 'mig', 'memory_mib': 40960, 'mig_profiles':"
        "   [{'name': '2g.10gb', 'memory_mib': 9984, 'size': 2, 'starts': [0, 2, 4]}],"
        "   'mig_instances': [{'profile': '2g.10gb', 'start': 2},"
        "                     {'id': 'MIG-1', 'profile': '1g.5gb', 'memory_mib': 4864}]},"
        "  {'id': 'v', 'type': 'npu', 'parent': 'z', 'mdev_type': 'nvidia-471'}],"
        " 'links': [{'a': 'a', 'b': 'z', 'kind': 'nvlink', 'lanes': 12},"
        "           {'a': 'z', 'b': 'm', 'kind': 'sys'}]}");
    host->registration = 41;
    host->cordoned = true;
    host->cordon_reason = "it's \"hot\" $1 %s";
    host->settings = (struct host_settings){.cpu_overcommit = 1.15,
                                            .memory_overcommit = 2,
                                            .cpu_milli_per_free_gpu = 4000,
                                            .memory_mib_per_free_gpu = 16384};
    labels_set(&host->settings.labels, &host->arena, "tier", "gold");
    names_add(&host->settings.projects, &host->arena, "vision");
    struct device *device = &host->devices[3];
    device->missing = device->cordoned = true;
    device->cordon_reason = "";
    device->failures = 3;
    device->failed_at_ms = INT64_C(1700000000123);
    struct status status;
    REQUIRE(host_prepare(host, &status));
    return host;
}

static struct allocation *add_allocation(struct fleet *fleet, const char *id, const char *text,
                                         enum allocation_state state)
{
    struct status status;
    struct request *request = wire_parse_request(with_quotes(text), strlen(text), &status);
    REQUIRE(request);
    struct allocation *allocation = allocation_new(id, request);
    request_free(request);
    allocation->state = state;
    allocation->generation = INT64_C(5000000000000001) + (int64_t)fleet->allocation_count;
    allocation->created_ms = INT64_C(1700000000001);
    allocation->held_since_ms = INT64_C(1700000000002);
    return allocation;
}

static void add_allocations(struct fleet *fleet)
{
    struct allocation *shares =
        add_allocation(fleet, "shares",
                       "{'project': 'vision', 'owner': 'libvirt', 'ttl_seconds': 60, 'devices': ["
                       "{'sharing': 'hami', 'memory_mib': 8192, 'cores_percent': 25},"
                       "{'sharing': 'mig', 'mig_profile': '2g.10gb'},"
                       "{'sharing': 'mig', 'mig_profile': '1g.5gb'}], 'share_cards': true}",
                       ALLOCATION_RESERVED);
    struct grant parts[] = {
        {"a", 0, SHARING_HAMI, 8192, .cores_percent = 25},
        {"m", 1, SHARING_MIG, 9984, .mig_profile = "2g.10gb", .mig_start = optional_of(2)},
        {"m", 2, SHARING_MIG, 4864, .mig_profile = "1g.5gb", .mig_id = "MIG-1"},
    };
    add_placement(shares, &shares->placements, 0, "rich", parts, COUNT_OF(parts));
    fleet_add_allocation(fleet, shares);

    struct grant z = {"z", .memory_mib = 81920, .cores_percent = 100};
    struct grant g0 = {"g0", .cores_percent = 100, .memory_unverified = true};
    struct grant g1 = {"g1", .cores_percent = 100};
    struct allocation *mover =
        add_allocation(fleet, "mover", "{'instances': 3, 'devices': [{}]}", ALLOCATION_MOVING);
    mover->evicted_by = "waiter";
    add_placement(mover, &mover->placements, 0, "plain", &g0, 1);
    add_placement(mover, &mover->placements, 2, "rich", &z, 1);
    add_placement(mover, &mover->destination, 2, "plain", &g1, 1);
    fleet_add_allocation(fleet, mover);

    struct allocation *waiter =
        add_allocation(fleet, "waiter", "{'devices': [{}]}", ALLOCATION_WAITING);
    add_placement(waiter, &waiter->placements, 0, "rich", &z, 1);
    fleet_add_allocation(fleet, waiter);

    struct allocation *cpu = add_allocation(fleet, "cpu", "{'cpu_milli': 1}", ALLOCATION_ACTIVE);
    cpu->guest = (struct sighting){"vm", "uuid", "origin", GUEST_IDLE, IDLE_BY_CPU, 1700000000003};
    add_placement(cpu, &cpu->placements, 0, "bare", NULL, 0);
    fleet_add_allocation(fleet, cpu);
}

static struct fleet *rich_fleet(void)
{
    struct fleet *fleet = fleet_new();
    struct host *bare = parse_host("bare", "{'discovering': true}");
    bare->unreconciled = true;
    fleet_put_host(fleet, bare);
    fleet_put_host(fleet, parse_host("plain", "{'devices': [{'id': 'g0'}, {'id': 'g1'}]}"));
    fleet_put_host(fleet, rich_host());
    add_allocations(fleet);
    struct quota *quota = quota_new("vision");
    quota->cpu_milli = (struct allowance){.limit = 0, .limited = true};
    quota->memory_mib = (struct allowance){.limit = 2, .limited = true};
    quota->share_memory_mib = (struct allowance){.limit = 3, .limited = true};
    quota_limit_cards(quota, "A100", 8);
    quota_limit_cards(quota, "*", 16);
    fleet_put_quota(fleet, quota);
    fleet_put_quota(fleet, quota_new("open"));
    return fleet;
}

/* These came with version 2. */
static void add_vgpus(struct fleet *fleet)
{
    fleet_put_host(
        fleet,
        parse_host("virtual",
                   "{'devices': [{'id': 'g', 'sharing': 'vgpu', 'vgpu': {'mixing': 'one_size',"
                   " 'functions': ['0000:01:00.4'], 'profiles': [{'name': 'NVIDIA A10-4Q', 'type': "
                   "'nvidia-593',"
                   " 'memory_mib': 4096, 'max_instances': 6, 'max_per_guest': 16}],"
                   " 'instances': [{'type': 'nvidia-593', 'function': '0000:01:00.4'}]}}]}"));
    struct allocation *desktop = add_allocation(
        fleet, "desktop", "{'devices': [{'sharing': 'vgpu', 'vgpu_profile': 'a10-4q'}]}",
        ALLOCATION_ACTIVE);
    struct grant grant = {"g",
                          0,
                          SHARING_VGPU,
                          4096,
                          .vgpu_profile = "NVIDIA A10-4Q",
                          .vgpu_type = "nvidia-593",
                          .vgpu_function = "0000:01:00.4",
                          .vgpu_uuid = "4b20d080-1b54-8048-85b3-a6a62d165c01"};
    add_placement(desktop, &desktop->placements, 0, "virtual", &grant, 1);
    fleet_add_allocation(fleet, desktop);
}

static void add_booking(struct fleet *fleet)
{
    struct booking *booking = record_new(&booking_record);
    REQUIRE(booking);
    struct arena *arena = &booking->node.arena;
    struct grant grant = {"g0", .cores_percent = 100};
    struct placement part = {"timed", &grant, .grant_count = 1};
    booking->name = "course";
    booking->risk = "its card is closed";
    booking->promise.span = (struct span){1900000000000, 1900003600000};
    booking->promise.placements = placements_copy(arena, &(struct placements){&part, 1});
    struct field field;
    REQUIRE(record_find(&booking_record, "request", &field));
    struct request *request = field_make_record(&field, booking, arena);
    REQUIRE(request);
    request->entries = arena_array(arena, request->entry_count = 1, sizeof *request->entries);
    record_init(&entry_record, request->entries);
    request->project = "timely";
    struct status status;
    REQUIRE(record_check(&booking_record, booking, arena, &status));
    fleet_swap_booking(fleet, NULL, booking);
}

/* As did leases, waiters, windows, bookings and a quota's terms. */
static void add_times(struct fleet *fleet)
{
    struct host *host = parse_host("timed", "{'devices': [{'id': 'g0'}]}");
    host->window = (struct span){1800000000000, 1800007200000};
    host->devices->window = (struct span){1900000000000, 1900000060000};
    struct status status;
    REQUIRE(host_prepare(host, &status));
    fleet_put_host(fleet, host);
    struct quota *quota = quota_new("timely");
    quota->max_lease_seconds = 86400;
    quota->default_lease_seconds = 3600;
    quota->weight = 2.5;
    fleet_put_quota(fleet, quota);
    struct allocation *leased = add_allocation(
        fleet, "on-lease", "{'devices': [{}], 'lease_seconds': 60}", ALLOCATION_ACTIVE);
    leased->lease_ends_ms = 1700000060001;
    add_placement(leased, &leased->placements, 0, "timed",
                  &(struct grant){"g0", .cores_percent = 100}, 1);
    fleet_add_allocation(fleet, leased);
    fleet_add_allocation(
        fleet,
        add_allocation(fleet, "queued",
                       "{'devices': [{}], 'queue': true, 'booking': 'course', 'project': 'timely'}",
                       ALLOCATION_QUEUED));
    add_booking(fleet);
}

#define RICH_SERIAL INT64_C(5000000000000009)
static const struct token rich_token = {"agent-1",
                                        "9f86d081",
                                        ROLE_AGENT,
                                        "rich",
                                        .created_ms = 1700000000003,
                                        .expires_ms = 1900000000005};
static const struct log_event rich_event = {7,      1700000000004, "admin",   "place",   "shares",
                                            "rich", "vision",      "3 cards", "why\tnot"};
static const struct meter rich_meter = {"usage", 1700000000006, .wall_ms = 1700000000007};
static const struct site_rule rich_rule = {
    "cheap",   {[SITE_PREFER] = "host.zone == \"é\""},  "request.gpus > 1",
    "is dear", {(const char *[]){"batch", "night"}, 2}, .weight = 2.5};
static const struct resource rich_resource = {"watts", 5000000000, .per = "rack"};
static const struct usage rich_usage = {"vision", "A100", 19700, 0.1, "vm-1"};

void sample_store_everything(struct site *site)
{
    struct fleet *fleet = rich_fleet();
    add_vgpus(fleet);
    add_times(fleet);
    struct change changes[32] = {
        TOKEN(NULL, &rich_token),
        {&event_record, .after = &rich_event},
        {&usage_record, .after = &rich_usage},
        {&meter_record, .after = &rich_meter},
        {&site_rule_record, .after = &rich_rule},
        {&resource_record, .after = &rich_resource},
    };
    size_t count = 6;
    for (struct host *host = fleet_host_after(fleet, NULL); host; host = fleet_next_host(host))
        changes[count++] = (struct change)HOST(NULL, host);
    for (struct allocation *at = fleet_allocation_after(fleet, NULL); at;
         at = fleet_next_allocation(at))
        changes[count++] = (struct change)ALLOCATION(NULL, at);
    for (struct quota *quota = fleet_first_quota(fleet); quota; quota = fleet_next_quota(quota))
        changes[count++] = (struct change)QUOTA(NULL, quota);
    changes[count++] = (struct change){&booking_record, .after = fleet_booking_after(fleet, NULL)};
    site->serial = RICH_SERIAL;
    CHECK_TEXT(site_commit(site, changes, count) == COMMIT_DONE ? "" : site->status.detail, "");
    fleet_free(fleet);
}

/* What the API shows, and then what it does not. */
static void describe_fleet(struct json_writer *writer, const struct fleet *fleet, int64_t serial)
{
    for (struct host *host = fleet_host_after(fleet, NULL); host; host = fleet_next_host(host)) {
        wire_write_host(writer, NULL, host, VIEW_SERVED);
        json_put_integer(writer, NULL, host->registration);
        json_put_flag(writer, NULL, host->unreconciled);
        for (size_t i = 0; i < host->device_count; i++) {
            json_put_integer(writer, NULL, host->devices[i].failures);
            json_put_integer(writer, NULL, host->devices[i].failed_at_ms);
        }
    }
    for (struct allocation *at = fleet_allocation_after(fleet, NULL); at;
         at = fleet_next_allocation(at)) {
        wire_write_allocation(writer, NULL, at);
        json_put_integer(writer, NULL, at->held_since_ms);
    }
    for (struct quota *quota = fleet_first_quota(fleet); quota; quota = fleet_next_quota(quota))
        wire_write_quota(writer, NULL, quota, NULL);
    if (fleet_booking_after(fleet, NULL))
        wire_write_record(writer, NULL, &booking_record, fleet_booking_after(fleet, NULL),
                          VIEW_SERVED);
    json_put_integer(writer, NULL, serial);
}

static void describe_token(void *writer, const struct token *token)
{
    json_put_text(writer, NULL, token->name);
    json_put_text(writer, NULL, token->hash);
    json_put_text(writer, NULL, role_names[token->role]);
    json_put_text(writer, NULL, token->scope);
    json_put_integer(writer, NULL, token->created_ms);
    json_put_integer(writer, NULL, token->expires_ms);
}

static void describe_meter(void *writer, const struct meter *meter)
{
    json_put_integer(writer, NULL, meter->metered_ms);
    json_put_integer(writer, NULL, meter->wall_ms);
}

static bool describe_event(void *writer, const struct log_event *event)
{
    wire_write_event(writer, NULL, event);
    return true;
}

static bool describe_usage(void *writer, const struct usage *usage)
{
    json_put_text(writer, NULL, usage->project);
    json_put_text(writer, NULL, usage->model);
    json_put_integer(writer, NULL, usage->day);
    json_put_number(writer, NULL, usage->card_seconds);
    return true;
}

static const char *finish(struct json_writer *writer, struct fleet *fleet)
{
    struct status status;
    const char *text = arena_text(&texts, json_writer_text(writer, &status));
    json_writer_clear(writer);
    fleet_free(fleet);
    return text;
}

const char *sample_as_of(int64_t version)
{
    struct json_writer writer = {0};
    struct fleet *fleet = rich_fleet();
    struct token token = rich_token;
    if (version < 2)
        token.expires_ms = 0;
    if (version < 2)
        fleet_find_allocation(fleet, "cpu")->guest = (struct sighting){0};
    describe_token(&writer, &token);
    if (version >= 2)
        describe_meter(&writer, &rich_meter);
    if (version >= 2) {
        add_vgpus(fleet);
        add_times(fleet);
        wire_write_rule(&writer, NULL, &rich_rule);
        wire_write_record(&writer, NULL, &resource_record, &rich_resource, VIEW_SERVED);
    }
    describe_fleet(&writer, fleet, RICH_SERIAL);
    describe_event(&writer, &rich_event);
    describe_usage(&writer, &rich_usage);
    return finish(&writer, fleet);
}

const char *sample_everything(void)
{
    return sample_as_of(INT64_MAX);
}

const char *sample_contents(struct site *site)
{
    struct json_writer writer = {0};
    struct store_contents contents = {.fleet = fleet_new()};
    bool ok = store_load(site->store, &contents, &site->status);
    for (const struct token *token = NULL;
         (token = kind_next(kind_of(&token_record), contents.fleet, token));)
        describe_token(&writer, token);
    const struct meter *meter = kind_next(kind_of(&meter_record), contents.fleet, NULL);
    if (meter)
        describe_meter(&writer, meter);
    for (const struct site_rule *rule = NULL; (rule = fleet_next_rule(contents.fleet, rule));)
        wire_write_rule(&writer, NULL, rule);
    const struct resource *resource = fleet_resource_after(contents.fleet, NULL);
    if (resource)
        wire_write_record(&writer, NULL, &resource_record, resource, VIEW_SERVED);
    describe_fleet(&writer, contents.fleet, contents.serial);
    ok = ok &&
         store_read_events(site->store, &(struct event_filter){0}, describe_event, &writer,
                           &site->status) &&
         store_read_usage(site->store, NULL, 0, INT64_MAX, describe_usage, &writer, &site->status);
    const char *text = finish(&writer, contents.fleet);
    return ok ? text : site->status.detail;
}
