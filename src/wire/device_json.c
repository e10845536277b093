#include "wire/device_json.h"

#include "model/card_name.h"
#include "model/limits.h"
#include "model/text.h"

/* dcgm-exporter leaves these empty for a card without a pod. */
static const char *read_workload_name(struct json value)
{
    const char *name = json_text(value);
    return name && *name ? json_name(value) : name;
}

static void read_workloads(struct json array, struct telemetry *telemetry)
{
    json_count(array, LIMIT_NAMES);
    for (struct json item = json_items(array); json_step(&item);) {
        const char *namespace_name = read_workload_name(json_get(item, "namespace"));
        const char *pod = read_workload_name(json_get(item, "pod"));
        if (!telemetry_add_workload(telemetry, namespace_name, pod))
            json_no_memory(item);
    }
}

struct telemetry *wire_read_telemetry(struct json value)
{
    if (!json_is(value, JSON_OBJECT))
        return NULL;
    struct telemetry *telemetry = telemetry_new();
    if (!telemetry) {
        json_no_memory(value);
        return NULL;
    }
    telemetry->utilization_percent = json_reading(json_get(value, "utilization_percent"));
    telemetry->memory_used_mib = json_reading(json_get(value, "memory_used_mib"));
    telemetry->temperature_c = json_reading(json_get(value, "temperature_c"));
    telemetry->memory_temperature_c = json_reading(json_get(value, "memory_temperature_c"));
    telemetry->xid = json_reading(json_get(value, "xid"));
    read_workloads(json_get(value, "workloads"), telemetry);
    json_skip(value);
    telemetry_drop_absurd(telemetry);
    if (json_ok(value))
        return telemetry;
    telemetry_free(telemetry);
    return NULL;
}

void wire_write_telemetry(struct json_writer *writer, const struct telemetry *telemetry,
                          enum host_view view)
{
    static const struct telemetry unknown;
    if (!telemetry)
        telemetry = &unknown;
    json_begin_object(writer, "telemetry");
    json_put_reading(writer, "utilization_percent", telemetry->utilization_percent);
    json_put_reading(writer, "memory_used_mib", telemetry->memory_used_mib);
    json_put_reading(writer, "temperature_c", telemetry->temperature_c);
    json_put_reading(writer, "memory_temperature_c", telemetry->memory_temperature_c);
    json_put_reading(writer, "xid", telemetry->xid);
    json_begin_array(writer, "workloads");
    for (size_t i = 0; view != HOST_DISCREET && i < telemetry->workload_count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "namespace", telemetry->workloads[i].namespace_name);
        json_put_text(writer, "pod", telemetry->workloads[i].pod);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
}

static struct mig_profile read_profile(struct json value)
{
    struct mig_profile profile = {.name = json_text(json_get(value, "name"))};
    profile.memory_mib = json_amount(json_get(value, "memory_mib"));
    profile.size = (int32_t)json_integer(json_get(value, "size"), 1, LIMIT_MIG_SLICES, 0);
    for (struct json start = json_items(json_get(value, "starts")); json_step(&start);)
        profile.starts |= 1U << json_integer(start, 0, LIMIT_MIG_SLICES - 1, 0);
    return profile;
}

static struct mig_instance read_instance(struct json value)
{
    struct mig_instance instance = {.id = json_text(json_get(value, "id"))};
    instance.profile = json_text(json_get(value, "profile"));
    instance.memory_mib = json_amount(json_get(value, "memory_mib"));
    instance.start = json_optional(json_get(value, "start"));
    return instance;
}

static void read_mig(struct json value, struct host *host, struct device *device)
{
    struct json profiles = json_get(value, "mig_profiles");
    struct json instances = json_get(value, "mig_instances");
    size_t count = json_count(profiles, LIMIT_MIG_PROFILES);
    count += json_count(instances, LIMIT_MIG_INSTANCES);
    if (count == 0)
        return;
    struct mig *mig = host_device_mig(host, device);
    if (!mig) {
        json_no_memory(value);
        return;
    }
    for (struct json item = json_items(profiles); json_step(&item);) {
        struct mig_profile profile = read_profile(item);
        mig_add_profile(mig, &host->arena, &profile);
    }
    for (struct json item = json_items(instances); json_step(&item);) {
        struct mig_instance instance = read_instance(item);
        mig_add_instance(mig, &host->arena, &instance);
    }
}

static void read_texts(struct json value, struct arena *arena, struct device *device)
{
    const char *type = json_text_copy(json_get(value, "type"), arena);
    device->type = type ? type : device->type;
    device->vendor = json_text_copy(json_get(value, "vendor"), arena);
    device->model = json_text_copy(json_get(value, "model"), arena);
    device->path = json_text_copy(json_get(value, "path"), arena);
    device->pci_address = json_text_copy(json_get(value, "pci_address"), arena);
    device->pci_id = json_text_copy(json_get(value, "pci_id"), arena);
    device->driver = json_text_copy(json_get(value, "driver"), arena);
    device->parent = json_text_copy(json_get(value, "parent"), arena);
    device->mdev_type = json_text_copy(json_get(value, "mdev_type"), arena);
    device->health_reason = json_text_copy(json_get(value, "health_reason"), arena);
    device->companions = json_names(json_get(value, "companions"), LIMIT_NAMES, arena);
    device->guests = json_names(json_get(value, "guests"), LIMIT_NAMES, arena);
}

void wire_read_device(struct json value, struct host *host)
{
    static const char *const computed[] = {
        "system",        "holders", "memory_allocated_mib", "cores_allocated_percent", "cordoned",
        "cordon_reason", "blocked"};
    struct device *device = host_add_device(host, json_text(json_get(value, "id")));
    if (!device) {
        json_no_memory(value);
        return;
    }
    read_texts(value, &host->arena, device);
    device->sharing = (enum sharing)json_choice(json_get(value, "sharing"), sharing_names,
                                                SHARING_COUNT, SHARING_EXCLUSIVE);
    device->memory_mib = json_amount(json_get(value, "memory_mib"));
    device->memory_reserved_mib = json_amount(json_get(value, "memory_reserved_mib"));
    /* Zero could mean no holder or no cap. */
    device->slots = json_integer(json_get(value, "slots"), 1, LIMIT_AMOUNT, 0);
    device->healthy = json_flag(json_get(value, "healthy"), true);
    device->numa_node = json_optional(json_get(value, "numa_node"));
    device->iommu_group = json_optional(json_get(value, "iommu_group"));
    device->missing = json_flag(json_get(value, "missing"), false);
    device->telemetry = wire_read_telemetry(json_get(value, "telemetry"));
    read_mig(value, host, device);
    for (size_t i = 0; i < COUNT_OF(computed); i++)
        json_skip(json_get(value, computed[i]));
}

static void write_profiles(struct json_writer *writer, const struct mig *mig)
{
    json_begin_array(writer, "mig_profiles");
    for (size_t i = 0; i < mig->profile_count; i++) {
        const struct mig_profile *profile = &mig->profiles[i];
        json_begin_object(writer, NULL);
        json_put_text(writer, "name", profile->name);
        json_put_integer(writer, "memory_mib", profile->memory_mib);
        json_put_integer(writer, "size", profile->size);
        json_begin_array(writer, "starts");
        for (int start = 0; start < LIMIT_MIG_SLICES; start++)
            if (profile->starts >> start & 1)
                json_put_integer(writer, NULL, start);
        json_end_array(writer);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static void write_instances(struct json_writer *writer, const struct mig *mig)
{
    json_begin_array(writer, "mig_instances");
    for (size_t i = 0; i < mig->instance_count; i++) {
        const struct mig_instance *instance = &mig->instances[i];
        json_begin_object(writer, NULL);
        json_put_text(writer, "id", instance->id);
        json_put_text(writer, "profile", instance->profile);
        json_put_integer(writer, "memory_mib", instance->memory_mib);
        json_put_optional(writer, "start", instance->start);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static void write_inventory(struct json_writer *writer, const struct device *device)
{
    json_put_text(writer, "id", device->id);
    json_put_text(writer, "type", device->type);
    json_offer_text(writer, "vendor", device->vendor);
    json_offer_text(writer, "model", device->model);
    json_offer_text(writer, "path", device->path);
    json_put_text(writer, "sharing", sharing_names[device->sharing]);
    json_put_integer(writer, "memory_mib", device->memory_mib);
    json_put_integer(writer, "memory_reserved_mib", device->memory_reserved_mib);
    json_offer_integer(writer, "slots", device->slots);
    json_put_flag(writer, "healthy", device->healthy);
    json_offer_text(writer, "health_reason", device->health_reason);
    if (device->numa_node.known)
        json_put_optional(writer, "numa_node", device->numa_node);
    if (device->iommu_group.known)
        json_put_optional(writer, "iommu_group", device->iommu_group);
    json_offer_text(writer, "pci_address", device->pci_address);
    json_offer_text(writer, "pci_id", device->pci_id);
    json_offer_text(writer, "driver", device->driver);
    json_offer_text(writer, "parent", device->parent);
    json_offer_text(writer, "mdev_type", device->mdev_type);
    json_offer_names(writer, "companions", &device->companions);
    if (device->mig && device->mig->profile_count)
        write_profiles(writer, device->mig);
    if (device->mig && device->mig->instance_count)
        write_instances(writer, device->mig);
}

static void write_computed(struct json_writer *writer, const struct device *device)
{
    json_put_text(writer, "system", card_name_system(device->model));
    json_put_flag(writer, "missing", device->missing);
    json_put_flag(writer, "cordoned", device->cordoned);
    json_put_text(writer, "cordon_reason", device->cordon_reason);
    json_put_text(writer, "blocked", device->bar == BAR_NONE ? NULL : bar_name(device->bar));
    json_put_integer(writer, "holders", device->use.holders);
    json_put_integer(writer, "memory_allocated_mib", device->use.memory_mib);
    json_put_integer(writer, "cores_allocated_percent", device->use.cores_percent);
}

void wire_write_device(struct json_writer *writer, const struct device *device, enum host_view view)
{
    json_begin_object(writer, NULL);
    write_inventory(writer, device);
    if (view != HOST_DISCREET)
        json_offer_names(writer, "guests", &device->guests);
    if (view != HOST_INVENTORY)
        write_computed(writer, device);
    else
        json_offer_flag(writer, "missing", device->missing);
    if (view != HOST_INVENTORY || device->telemetry)
        wire_write_telemetry(writer, device->telemetry, view);
    json_end_object(writer);
}
