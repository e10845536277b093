/* Building, copying and looking into a host. */
#include "model/host.h"

#include <stdlib.h>
#include <string.h>

#include "model/text.h"

const char *const link_kind_names[LINK_KIND_COUNT] = {"nvlink", "pix", "pxb", "phb", "node", "sys"};

struct host *host_new(const char *name)
{
    struct host *host = calloc(1, sizeof *host);
    if (!host)
        return NULL;
    host->name = arena_text(&host->arena, name);
    host->source = "api";
    host->settings = HOST_SETTINGS_DEFAULT;
    if (host->arena.failed) {
        free(host);
        return NULL;
    }
    return host;
}

void host_free(struct host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->device_count; i++)
        telemetry_free(host->devices[i].telemetry);
    free(host->devices);
    arena_clear(&host->arena);
    free(host);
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
    devices[host->device_count] = (struct device){.id = copy, .type = "gpu", .healthy = true};
    return &devices[host->device_count++];
}

struct mig *host_device_mig(struct host *host, struct device *device)
{
    if (!device->mig)
        device->mig = arena_array(&host->arena, 1, sizeof *device->mig);
    return device->mig;
}

struct telemetry *host_device_telemetry(struct host *host, struct device *device)
{
    if (!device->telemetry)
        device->telemetry = telemetry_new();
    host->arena.failed |= !device->telemetry;
    return device->telemetry;
}

static void copy_mig(struct host *host, struct device *copy, const struct mig *from)
{
    struct mig *mig = host_device_mig(host, copy);
    for (size_t i = 0; mig && i < from->profile_count; i++)
        mig_add_profile(mig, &host->arena, &from->profiles[i]);
    for (size_t i = 0; mig && i < from->instance_count; i++)
        mig_add_instance(mig, &host->arena, &from->instances[i]);
}

struct device *host_copy_device(struct host *host, const struct device *device)
{
    struct arena *arena = &host->arena;
    struct device *copy = host_add_device(host, NULL);
    if (!copy)
        return NULL;
    *copy = *device;
    const char **texts[] = {&copy->id,          &copy->type,          &copy->vendor,
                            &copy->model,       &copy->path,          &copy->pci_id,
                            &copy->pci_address, &copy->driver,        &copy->parent,
                            &copy->mdev_type,   &copy->health_reason, &copy->cordon_reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_text(arena, *texts[i]);
    copy->companions = names_copy(arena, &device->companions);
    copy->guests = names_copy(arena, &device->guests);
    copy->mig = NULL;
    if (device->mig)
        copy_mig(host, copy, device->mig);
    if (device->telemetry) {
        copy->telemetry = telemetry_clone(device->telemetry);
        arena->failed |= !copy->telemetry;
    }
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

/* Shares the device's own string where it can: a full matrix names each device many times. */
static const char *link_end(struct host *host, const char *id)
{
    const struct device *device = host_find_device(host, id);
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
    copy.labels = labels_copy(&host->arena, &settings->labels);
    copy.projects = names_copy(&host->arena, &settings->projects);
    host->settings = copy;
}

struct host *host_clone(const struct host *host)
{
    struct host *copy = host_new(host->name);
    if (!copy)
        return NULL;
    struct arena *arena = &copy->arena;
    copy->stale = host->stale;
    copy->cordoned = host->cordoned;
    copy->unreconciled = host->unreconciled;
    copy->cordon_reason = arena_text(arena, host->cordon_reason);
    host_set_settings(copy, &host->settings);
    copy->registration = host->registration;
    copy->seen_ms = host->seen_ms;
    copy->zone = arena_text(arena, host->zone);
    copy->source = arena_text(arena, host->source);
    copy->owner = arena_text(arena, host->owner);
    copy->discovering = host->discovering;
    copy->cpu_milli = host->cpu_milli;
    copy->memory_mib = host->memory_mib;
    copy->heartbeat_ttl_seconds = host->heartbeat_ttl_seconds;
    copy->labels = labels_copy(arena, &host->labels);
    for (size_t i = 0; i < host->device_count; i++)
        host_copy_device(copy, &host->devices[i]);
    for (const struct link *link = host->links; link && link < host->links + host->link_count;
         link++)
        host_add_link(copy, link->a, link->b, link->kind, link->lanes);
    for (size_t i = 0; i < host->card_set_count; i++)
        host_add_card_set(copy, &host->card_sets[i]);
    if (!arena->failed)
        return copy;
    host_free(copy);
    return NULL;
}

struct device *host_find_device(const struct host *host, const char *id)
{
    for (size_t i = 0; id && i < host->device_count; i++)
        if (text_equal(host->devices[i].id, id))
            return &host->devices[i];
    return NULL;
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
