#include "wire/host_json.h"

#include "model/limits.h"
#include "model/text.h"
#include "wire/device_json.h"

const char *const host_state_names[HOST_STATE_COUNT] = {"ready", "cordoned", "stale", "discovering",
                                                        "unreconciled"};

enum host_state host_state_of(const struct host *host)
{
    return host->cordoned       ? HOST_CORDONED
           : host->unreconciled ? HOST_UNRECONCILED
           : host->stale        ? HOST_STALE
           : host->discovering  ? HOST_DISCOVERING
                                : HOST_READY;
}

static void read_links(struct json array, struct host *host)
{
    json_count(array, LIMIT_DEVICES * (LIMIT_DEVICES - 1) / 2);
    for (struct json item = json_items(array); json_step(&item);) {
        const char *a = json_text(json_required(json_get(item, "a")));
        const char *b = json_text(json_required(json_get(item, "b")));
        int kind =
            json_choice(json_required(json_get(item, "kind")), link_kind_names, LINK_KIND_COUNT, 0);
        int64_t lanes = json_integer(json_get(item, "lanes"), 0, LIMIT_LANES, 0);
        if (json_ok(item))
            host_add_link(host, a, b, (enum link_kind)kind, (int32_t)lanes);
    }
}

static void read_card_sets(struct json array, struct host *host)
{
    struct arena scratch = {0};
    json_count(array, LIMIT_CARD_SETS);
    for (struct json item = json_items(array); json_step(&item);) {
        struct names ids = json_names(item, LIMIT_DEVICES, &scratch);
        host_add_card_set(host, &ids);
    }
    arena_clear(&scratch);
}

static void read_inventory(struct json value, struct host *host)
{
    struct arena *arena = &host->arena;
    const char *source = json_text_copy(json_get(value, "source"), arena);
    host->source = source ? source : host->source;
    host->zone = json_text_copy(json_get(value, "zone"), arena);
    host->owner = json_text_copy(json_get(value, "owner"), arena);
    host->discovering = json_flag(json_get(value, "discovering"), false);
    host->cpu_milli = json_amount(json_get(value, "cpu_milli"));
    host->memory_mib = json_amount(json_get(value, "memory_mib"));
    host->heartbeat_ttl_seconds = json_amount(json_get(value, "heartbeat_ttl_seconds"));
    host->labels = json_labels(json_get(value, "labels"), arena);
    struct json devices = json_get(value, "devices");
    json_count(devices, LIMIT_DEVICES);
    for (struct json item = json_items(devices); json_step(&item);)
        wire_read_device(item, host);
    read_links(json_get(value, "links"), host);
    read_card_sets(json_get(value, "card_sets"), host);
}

/* Sending back what the server returned must not make a lost card look present. */
static void drop_missing(struct host *host)
{
    for (size_t i = host->device_count; i-- > 0;)
        if (host->devices[i].missing)
            host_remove_device(host, &host->devices[i]);
}

struct host *wire_read_host(struct json value, const char *name)
{
    static const char *const computed[] = {"state",
                                           "cordoned",
                                           "cordon_reason",
                                           "utilization_percent",
                                           "settings",
                                           "cpu_milli_allocated",
                                           "memory_mib_allocated"};
    const char *own_name = json_text(json_get(value, "name"));
    struct host *host = host_new(name ? name : own_name);
    if (!host) {
        json_no_memory(value);
        return NULL;
    }
    read_inventory(value, host);
    for (size_t i = 0; i < COUNT_OF(computed); i++)
        json_skip(json_get(value, computed[i]));
    drop_missing(host);
    if (json_finish(json_required(value)) &&
        (host_prepare(host, value.document->status) || json_fail_within(value)))
        return host;
    host_free(host);
    return NULL;
}

static void write_links(struct json_writer *writer, const struct host *host)
{
    json_begin_array(writer, "links");
    for (size_t i = 0; i < host->link_count; i++) {
        const struct link *link = &host->links[i];
        json_begin_object(writer, NULL);
        json_put_text(writer, "a", link->a);
        json_put_text(writer, "b", link->b);
        json_put_text(writer, "kind", link_kind_names[link->kind]);
        json_offer_integer(writer, "lanes", link->lanes);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static void write_card_sets(struct json_writer *writer, const struct host *host)
{
    json_begin_array(writer, "card_sets");
    for (size_t i = 0; i < host->card_set_count; i++)
        json_put_names(writer, NULL, &host->card_sets[i]);
    json_end_array(writer);
}

static void write_computed(struct json_writer *writer, const struct host *host, enum host_view view)
{
    json_put_text(writer, "state", host_state_names[host_state_of(host)]);
    json_put_flag(writer, "cordoned", host->cordoned);
    json_put_text(writer, "cordon_reason", host->cordon_reason);
    json_put_integer(writer, "cpu_milli_allocated", host->cpu_milli_allocated);
    json_put_integer(writer, "memory_mib_allocated", host->memory_mib_allocated);
    json_put_reading(writer, "utilization_percent", host_utilization(host));
    struct host_settings settings = host->settings;
    if (view == HOST_DISCREET)
        settings.projects.count = 0;
    wire_write_settings(writer, "settings", &settings);
}

void wire_write_host(struct json_writer *writer, const char *key, const struct host *host,
                     enum host_view view)
{
    json_begin_object(writer, key);
    json_offer_text(writer, "name", host->name);
    json_offer_text(writer, "zone", host->zone);
    json_put_labels(writer, "labels", &host->labels);
    json_put_text(writer, "source", host->source);
    json_offer_text(writer, "owner", host->owner);
    json_offer_flag(writer, "discovering", host->discovering);
    json_offer_integer(writer, "heartbeat_ttl_seconds", host->heartbeat_ttl_seconds);
    json_put_integer(writer, "cpu_milli", host->cpu_milli);
    json_put_integer(writer, "memory_mib", host->memory_mib);
    if (view != HOST_INVENTORY)
        write_computed(writer, host, view);
    json_begin_array(writer, "devices");
    for (size_t i = 0; i < host->device_count; i++)
        wire_write_device(writer, &host->devices[i], view);
    json_end_array(writer);
    write_links(writer, host);
    if (host->card_set_count)
        write_card_sets(writer, host);
    json_end_object(writer);
}

bool wire_read_settings(struct json value, struct arena *arena, struct host_settings *settings)
{
    *settings = HOST_SETTINGS_DEFAULT;
    settings->labels = json_labels(json_get(value, "labels"), arena);
    settings->projects = json_names(json_get(value, "projects"), LIMIT_NAMES, arena);
    settings->cpu_overcommit =
        json_number(json_get(value, "cpu_overcommit"), settings->cpu_overcommit);
    settings->memory_overcommit =
        json_number(json_get(value, "memory_overcommit"), settings->memory_overcommit);
    settings->cpu_milli_per_free_gpu = json_amount(json_get(value, "cpu_milli_per_free_gpu"));
    settings->memory_mib_per_free_gpu = json_amount(json_get(value, "memory_mib_per_free_gpu"));
    return json_finish(value);
}

void wire_write_settings(struct json_writer *writer, const char *key,
                         const struct host_settings *settings)
{
    json_begin_object(writer, key);
    json_put_labels(writer, "labels", &settings->labels);
    json_put_names(writer, "projects", &settings->projects);
    json_put_number(writer, "cpu_overcommit", settings->cpu_overcommit);
    json_put_number(writer, "memory_overcommit", settings->memory_overcommit);
    json_put_integer(writer, "cpu_milli_per_free_gpu", settings->cpu_milli_per_free_gpu);
    json_put_integer(writer, "memory_mib_per_free_gpu", settings->memory_mib_per_free_gpu);
    json_end_object(writer);
}

void wire_write_heartbeat(struct json_writer *writer, const char *key, const struct host *host)
{
    json_begin_object(writer, key);
    json_begin_array(writer, "devices");
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        json_begin_object(writer, NULL);
        json_put_text(writer, "id", device->id);
        json_put_flag(writer, "healthy", device->healthy);
        json_offer_text(writer, "health_reason", device->health_reason);
        json_put_names(writer, "guests", &device->guests);
        wire_write_telemetry(writer, device->telemetry, HOST_INVENTORY);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
}
