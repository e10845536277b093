#include "model/host.h"

#include <stdlib.h>
#include <string.h>

#include "model/host_derive.h"
#include "model/limits.h"

const char *const link_kind_names[LINK_KIND_COUNT] = {"nvlink", "pix", "pxb", "phb", "node", "sys"};

const char *const host_state_names[HOST_STATE_COUNT] = {"ready", "cordoned", "stale", "discovering",
                                                        "unreconciled"};

static const char *const platform_state_names[PLATFORM_STATE_COUNT] = {"ready", "cordoned",
                                                                       "not_ready"};

enum host_state host_state_of(const struct host *host)
{
    bool is_cordoned = host->cordoned || host->platform_state == PLATFORM_CORDONED;
    bool is_stale = host->stale || host->platform_state == PLATFORM_NOT_READY;
    return is_cordoned          ? HOST_CORDONED
           : host->unreconciled ? HOST_UNRECONCILED
           : is_stale           ? HOST_STALE
           : host->discovering  ? HOST_DISCOVERING
                                : HOST_READY;
}

static bool check_ratio(double ratio, const char *field, struct status *status)
{
    if (ratio >= 0.01 && ratio <= LIMIT_OVERCOMMIT)
        return true;
    return status_fail(status, STATUS_INVALID, "%s: must be from 0.01 to %d", field,
                       LIMIT_OVERCOMMIT);
}

static bool check_settings(void *record, struct arena *arena, struct status *status)
{
    (void)arena;
    const struct host_settings *settings = record;
    return check_ratio(settings->cpu_overcommit, "cpu_overcommit", status) &&
           check_ratio(settings->memory_overcommit, "memory_overcommit", status);
}

static const struct field settings_fields[] = {
    {FIELD_OF(host_settings, labels), .traits = FIELD_ALWAYS, .column = "operator_labels",
     .flag = {"label", "KEY=VALUE,...", "add labels, which go before those that the host registers",
              1}},
    {FIELD_OF(host_settings, projects), .traits = FIELD_ALWAYS | FIELD_PRIVATE,
     .flag = {"project", "NAME,...", .help = "dedicate the host to these projects"}},
    {FIELD_OF(host_settings, cpu_overcommit), .traits = FIELD_ALWAYS, .initial.real = 1,
     .flag = {"cpu-overcommit", "RATIO", .help = "give out this many times its CPU"}},
    {FIELD_OF(host_settings, memory_overcommit), .traits = FIELD_ALWAYS, .initial.real = 1,
     .flag = {"memory-overcommit", "RATIO", .help = "give out this many times its memory"}},
    {FIELD_OF(host_settings, cpu_milli_per_free_gpu), .traits = FIELD_ALWAYS,
     .unit = UNIT_CPU_MILLI,
     .flag = {"cpus-per-free-gpu", "CORES",
              .help = "keep this from workloads without a GPU, for each free GPU"}},
    {FIELD_OF(host_settings, memory_mib_per_free_gpu), .traits = FIELD_ALWAYS, .unit = UNIT_MIB,
     .flag = {"memory-per-free-gpu", "SIZE", .help = "the same for memory"}},
    {FIELD_OF(host_settings, connect), .check_text = text_check_prose, .column = "connect_uri",
     .flag = {"connect", "URI", .help = "where berth vm reaches it"}},
};

const struct record_type host_settings_record = {RECORD_OF(host_settings, settings_fields),
                                                 .check = check_settings};

static const struct field link_fields[] = {
    {FIELD_OF(link, a), .traits = FIELD_REQUIRED | FIELD_ALWAYS},
    {FIELD_OF(link, b), .traits = FIELD_REQUIRED | FIELD_ALWAYS},
    {FIELD_OF(link, kind), .traits = FIELD_REQUIRED | FIELD_ALWAYS, FIELD_WORDS(link_kind_names)},
    {FIELD_OF(link, lanes), .most = LIMIT_LANES},
};

static const struct field card_set_fields[] = {
    {.name = "card_sets", .type = FIELD_NAMES, .size = sizeof(struct names), .most = LIMIT_DEVICES},
};

static const struct record_type link_record = {RECORD_OF(link, link_fields)};
static const struct record_type card_set_record = {RECORD_OF(names, card_set_fields),
                                                   .form = FORM_VALUE};

static void add_link(void *host, const void *item)
{
    const struct link *link = item;
    host_add_link(host, link->a, link->b, link->kind, link->lanes);
}

static union field_value get_state(const void *host)
{
    return (union field_value){.integer = host_state_of(host)};
}

static union field_value get_utilization(const void *host)
{
    return (union field_value){.reading = host_utilization(host)};
}

static const struct field host_fields[] = {
    {FIELD_OF(host, name), .check_text = text_require_name},
    {FIELD_OF(host, zone)},
    {FIELD_OF(host, labels), .traits = FIELD_ALWAYS},
    {FIELD_OF(host, source), .traits = FIELD_ALWAYS, .initial.text = "api"},
    {FIELD_OF(host, owner)},
    {FIELD_OF(host, discovering)},
    {FIELD_OF(host, platform_state), FIELD_WORDS(platform_state_names)},
    {FIELD_OF(host, heartbeat_ttl_seconds), .unit = UNIT_SECONDS},
    {FIELD_OF(host, cpu_milli), .traits = FIELD_ALWAYS},
    {FIELD_OF(host, memory_mib), .traits = FIELD_ALWAYS},
    {FIELD_FROM("state", FIELD_CHOICE, get_state), .traits = FIELD_DERIVED | FIELD_ALWAYS,
     FIELD_WORDS(host_state_names)},
    {FIELD_OF(host, cordoned), .traits = FIELD_KEPT | FIELD_ALWAYS},
    {FIELD_OF(host, cordon_reason), .traits = FIELD_KEPT | FIELD_ALWAYS | FIELD_PRIVATE,
     .label = "reason", .check_text = text_check_prose},
    {FIELD_TYPED("window", FIELD_RECORD, host, maintenance), .record = &window_record,
     .traits = FIELD_KEPT},
    {FIELD_OF(host, unreconciled), .traits = FIELD_KEPT | FIELD_IF_ASKED},
    {FIELD_OF(host, registration), .traits = FIELD_KEPT | FIELD_HIDDEN, .most = INT64_MAX},
    {FIELD_OF(host, stale), .traits = FIELD_KEPT | FIELD_TRANSIENT | FIELD_HIDDEN},
    {FIELD_OF(host, seen_ms), .traits = FIELD_KEPT | FIELD_TRANSIENT | FIELD_HIDDEN,
     .unit = UNIT_TIME},
    {FIELD_AS("silent_since", host, silent_since_ms),
     .traits = FIELD_KEPT | FIELD_TRANSIENT | FIELD_IF_ASKED, .unit = UNIT_TIME},
    {FIELD_OF(host, cpu_milli_allocated), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_OF(host, memory_mib_allocated), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_OF(host, cpu_milli_free), .traits = FIELD_DERIVED | FIELD_HIDDEN},
    {FIELD_OF(host, memory_mib_free), .traits = FIELD_DERIVED | FIELD_HIDDEN},
    {FIELD_FROM("utilization_percent", FIELD_READING, get_utilization),
     .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_TYPED("settings", FIELD_RECORD, host, settings), .record = &host_settings_record,
     .traits = FIELD_KEPT | FIELD_ALWAYS, .label = ""},
    {FIELD_LIST_OF("devices", &device_record, host, devices, device_count),
     .traits = FIELD_ALWAYS | FIELD_ON_HEAP, .most = LIMIT_DEVICES, .label = "number of devices"},
    {FIELD_LIST_OF("links", &link_record, host, links, link_count),
     .traits = FIELD_ALWAYS | FIELD_UNORDERED, .most = LIMIT_DEVICES * (LIMIT_DEVICES - 1) / 2,
     .add = add_link},
    {FIELD_LIST_OF("card_sets", &card_set_record, host, card_sets, card_set_count),
     .most = LIMIT_CARD_SETS, .label = "number of card_sets"},
};

const struct record_type host_record = {RECORD_WITH_ARENA(host, host_fields)};

struct host_settings host_settings_default(void)
{
    struct host_settings settings = {0};
    record_init(&host_settings_record, &settings);
    return settings;
}

struct host *host_new(const char *name)
{
    struct host *host = record_new(&host_record);
    if (!host)
        return NULL;
    host->name = arena_text(&host->arena, name);
    if (!host->arena.failed)
        return host;
    free(host);
    return NULL;
}

struct host *host_clone(const struct host *host)
{
    return record_clone(&host_record, host);
}

void host_free(struct host *host)
{
    record_free(&host_record, host);
}

struct device *host_add_device(struct host *host, const char *id)
{
    const char *copy = arena_text(&host->arena, id);
    struct device *devices = realloc(host->devices, (host->device_count + 1) * sizeof *devices);
    if (!devices) {
        host->arena.failed = true;
        return NULL;
    }
    host->devices = devices;
    if (id && !copy)
        return NULL;
    devices[host->device_count] = (struct device){.id = copy};
    record_init(&device_record, &devices[host->device_count]);
    return &devices[host->device_count++];
}

struct mig *host_device_mig(struct host *host, struct device *device)
{
    if (!device->mig)
        device->mig = arena_array(&host->arena, 1, sizeof *device->mig);
    return device->mig;
}

struct vgpu *host_device_vgpu(struct host *host, struct device *device)
{
    if (!device->vgpu)
        device->vgpu = arena_array(&host->arena, 1, sizeof *device->vgpu);
    return device->vgpu;
}

struct telemetry *host_device_telemetry(struct host *host, struct device *device)
{
    if (!device->telemetry)
        device->telemetry = telemetry_new();
    host->arena.failed |= !device->telemetry;
    return device->telemetry;
}

struct device *host_copy_device(struct host *host, const struct device *device)
{
    struct arena *arena = &host->arena;
    struct device *copy = host_add_device(host, NULL);
    if (!copy)
        return NULL;
    *copy = *device;
    record_own(&device_record, copy, arena);
    if (!arena->failed)
        return copy;
    telemetry_free(copy->telemetry);
    host->device_count--;
    return NULL;
}

void host_remove_device(struct host *host, struct device *device)
{
    size_t kept = 0;
    for (size_t i = 0; i < host->link_count; i++)
        if (!text_equal(host->links[i].a, device->id) && !text_equal(host->links[i].b, device->id))
            host->links[kept++] = host->links[i];
    host->link_count = kept;
    kept = 0;
    for (size_t i = 0; i < host->card_set_count; i++)
        if (!names_contain_unsettled(&host->card_sets[i], device->id))
            host->card_sets[kept++] = host->card_sets[i];
    host->card_set_count = kept;
    telemetry_free(device->telemetry);
    size_t after = --host->device_count - (size_t)(device - host->devices);
    memmove(device, device + 1, after * sizeof *device);
}

/* Shares the device's own string where it can: a full matrix names each device many times. Among
 * many devices a copy is cheaper than the search. */
static const char *link_end(struct host *host, const char *id)
{
    const size_t few = 32;
    const struct device *device = host->device_count <= few ? host_find_device(host, id) : NULL;
    return device ? device->id : arena_text(&host->arena, id);
}

void host_add_link(struct host *host, const char *a, const char *b, enum link_kind kind,
                   int32_t lanes)
{
    struct link *links = arena_grow(&host->arena, host->links, host->link_count, sizeof *links);
    if (!links)
        return;
    host->links = links;
    links[host->link_count++] = (struct link){link_end(host, a), link_end(host, b), kind, lanes};
}

void host_add_card_set(struct host *host, const struct names *ids)
{
    struct names *sets =
        arena_grow(&host->arena, host->card_sets, host->card_set_count, sizeof *sets);
    if (!sets)
        return;
    host->card_sets = sets;
    sets[host->card_set_count++] = names_copy(&host->arena, ids);
}

void host_set_settings(struct host *host, const struct host_settings *settings)
{
    struct host_settings copy = *settings;
    record_own(&host_settings_record, &copy, &host->arena);
    host->settings = copy;
}

static bool check_card_set(const struct host *host, const struct names *set, struct status *status)
{
    if (set->count == 0)
        return status_fail(status, STATUS_INVALID, "card_sets: a set must not be empty");
    for (size_t i = 0; i < set->count; i++) {
        const struct device *device = host_find_device(host, set->items[i]);
        if (!device || !text_equal_nocase(device->type, "gpu"))
            return status_fail(status, STATUS_INVALID, "card_sets: the host has no GPU %s",
                               set->items[i]);
    }
    return true;
}

bool host_prepare(struct host *host, struct status *status)
{
    if (!record_check(&host_record, host, &host->arena, status))
        return false;
    for (size_t i = 0; i < host->device_count; i++)
        if (host_find_device(host, host->devices[i].id) != &host->devices[i])
            return status_fail(status, STATUS_INVALID, "devices[%zu].id: %s is listed twice", i,
                               host->devices[i].id);
    for (size_t i = 0; i < host->card_set_count; i++)
        if (!check_card_set(host, &host->card_sets[i], status))
            return false;
    if (!host_derive_structure(host, status))
        return false;
    host_derive_state(host);
    return true;
}

bool host_settings_check(const struct host_settings *settings, struct status *status)
{
    struct arena arena = {0};
    struct host_settings copy = *settings;
    record_own(&host_settings_record, &copy, &arena);
    bool valid = record_check(&host_settings_record, &copy, &arena, status);
    arena_clear(&arena);
    return valid;
}

struct device *host_find_device(const struct host *host, const char *id)
{
    for (size_t i = 0; id && i < host->device_count; i++)
        if (text_equal(host->devices[i].id, id))
            return &host->devices[i];
    return NULL;
}

struct device *host_named_device(const struct host *host, const char *name)
{
    char address[PCI_ADDRESS_SIZE];
    struct device *found = host_find_device(host, name);
    if (found || !name || !pci_address_read(name, address))
        return found;
    int best = 0;
    for (size_t i = 0; i < host->device_count; i++) {
        struct device *device = &host->devices[i];
        if (!text_equal(device->pci_address, address) && !text_equal(device->id, address))
            continue;
        int claim = 1 + !device->missing + 2 * !device->parent;
        if (claim >= best) {
            found = claim > best ? device : NULL;
            best = claim;
        }
    }
    return found;
}

const char *host_label(const struct host *host, const char *key)
{
    const char *value = labels_get(&host->settings.labels, key);
    return value ? value : labels_get(&host->labels, key);
}

bool host_has_label(const struct host *host, const struct label *label)
{
    return text_equal(host_label(host, label->key), label->value);
}

int64_t host_count_labels(const struct host *host, const struct labels *labels)
{
    const struct labels *set = &host->settings.labels, *own = &host->labels;
    int64_t count = 0;
    if (labels->count <= set->count + own->count) {
        for (size_t i = 0; i < labels->count; i++)
            count += host_has_label(host, &labels->items[i]);
        return count;
    }
    for (size_t i = 0; i < set->count; i++)
        count += text_equal(labels_get(labels, set->items[i].key), set->items[i].value);
    for (size_t i = 0; i < own->count; i++)
        count += text_equal(labels_get(labels, own->items[i].key), own->items[i].value) &&
                 !labels_get(set, own->items[i].key);
    return count;
}

const char *host_domain(const struct host *host, const char *over)
{
    if (strcmp(over, "host") == 0)
        return host->name;
    return strcmp(over, "zone") == 0 ? host->zone : host_label(host, over);
}

bool host_same_iommu_group(const struct host *host, size_t a, size_t b)
{
    return a != b && host->devices[a].group_index == host->devices[b].group_index;
}

static bool descends_from(const struct host *host, size_t child, size_t ancestor)
{
    while (host->devices[child].parent_index != child) {
        child = host->devices[child].parent_index;
        if (child == ancestor)
            return true;
    }
    return false;
}

bool host_same_line(const struct host *host, size_t a, size_t b)
{
    return descends_from(host, a, b) || descends_from(host, b, a);
}

struct reading host_utilization(const struct host *host)
{
    double sum = 0;
    int count = 0;
    for (size_t i = 0; i < host->device_count; i++) {
        const struct telemetry *telemetry = host->devices[i].telemetry;
        if (telemetry && telemetry->utilization_percent.known) {
            sum += telemetry->utilization_percent.value;
            count++;
        }
    }
    return count ? reading_of(sum / count) : (struct reading){0};
}
