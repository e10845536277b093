#include "wire/request_json.h"

#include "model/limits.h"
#include "model/text.h"

static int32_t read_small(struct json value, int32_t least, int32_t most, int32_t fallback)
{
    return (int32_t)json_integer(value, least, most, fallback);
}

static void read_entry(struct json value, struct arena *arena, struct entry *entry)
{
    const char *type = json_text_copy(json_get(value, "type"), arena);
    entry->type = type ? type : entry->type;
    entry->count = read_small(json_get(value, "count"), 1, LIMIT_DEVICES, 1);
    entry->sharing = (enum sharing)json_choice(json_get(value, "sharing"), sharing_names,
                                               SHARING_COUNT, SHARING_EXCLUSIVE);
    entry->vendor = json_text_copy(json_get(value, "vendor"), arena);
    entry->system = json_text_copy(json_get(value, "system"), arena);
    entry->path = json_text_copy(json_get(value, "path"), arena);
    entry->ids = json_some_names(json_get(value, "ids"), LIMIT_NAMES, arena);
    entry->exclude_ids = json_names(json_get(value, "exclude_ids"), LIMIT_NAMES, arena);
    entry->models = json_names(json_get(value, "models"), LIMIT_NAMES, arena);
    entry->exclude_models = json_names(json_get(value, "exclude_models"), LIMIT_NAMES, arena);
    entry->min_memory_mib = json_amount(json_get(value, "min_memory_mib"));
    entry->strict_memory = json_flag(json_get(value, "strict_memory"), false);
    entry->memory_mib = json_amount(json_get(value, "memory_mib"));
    entry->memory_percent = read_small(json_get(value, "memory_percent"), 0, 100, 0);
    entry->cores_percent = read_small(json_get(value, "cores_percent"), 0, CARD_CORES, 0);
    entry->mig_profile = json_text_copy(json_get(value, "mig_profile"), arena);
}

static void read_entries(struct json array, struct request *request)
{
    json_count(array, LIMIT_ENTRIES);
    for (struct json item = json_items(array); json_step(&item);) {
        struct entry *entry = request_add_entry(request);
        if (entry)
            read_entry(item, &request->arena, entry);
        else
            json_no_memory(item);
    }
}

static void read_group(struct json value, struct request *request)
{
    if (!json_present(value))
        return;
    struct group *group = &request->group;
    const char *over = json_text_copy(json_get(value, "over"), &request->arena);
    group->over = over ? over : group->over;
    group->name = json_text_copy(json_required(json_get(value, "name")), &request->arena);
    group->rule = (enum group_rule)json_choice(json_required(json_get(value, "rule")),
                                               group_rule_names, GROUP_RULE_COUNT, GROUP_APART);
}

static void read_host_filters(struct json value, struct request *request)
{
    struct arena *arena = &request->arena;
    request->zone = json_text_copy(json_get(value, "zone"), arena);
    request->hosts = json_some_names(json_get(value, "hosts"), LIMIT_HOST_NAMES, arena);
    request->exclude_hosts = json_names(json_get(value, "exclude_hosts"), LIMIT_HOST_NAMES, arena);
    request->prefer_hosts = json_names(json_get(value, "prefer_hosts"), LIMIT_HOST_NAMES, arena);
    struct json labels = json_get(value, "labels");
    request->require_labels = json_labels(json_get(labels, "require"), arena);
    request->exclude_labels = json_labels(json_get(labels, "exclude"), arena);
    request->prefer_labels = json_labels(json_get(labels, "prefer"), arena);
    request->avoid_labels = json_labels(json_get(labels, "avoid"), arena);
    read_group(json_get(value, "group"), request);
}

static void read_fields(struct json value, struct request *request)
{
    request->cpu_milli = json_amount(json_get(value, "cpu_milli"));
    request->memory_mib = json_amount(json_get(value, "memory_mib"));
    request->instances = read_small(json_get(value, "instances"), 1, LIMIT_INSTANCES, 1);
    request->share_cards = json_flag(json_get(value, "share_cards"), false);
    request->policy = (enum policy)json_choice(json_get(value, "policy"), policy_names,
                                               POLICY_COUNT, POLICY_DEFAULT);
    request->locality = (enum locality)json_choice(json_get(value, "locality"), locality_names,
                                                   LOCALITY_COUNT, LOCALITY_ANY);
    request->project = json_text_copy(json_get(value, "project"), &request->arena);
    request->owner = json_text_copy(json_get(value, "owner"), &request->arena);
    request->priority = read_small(json_get(value, "priority"), INT32_MIN, INT32_MAX, 0);
    request->movable = json_flag(json_get(value, "movable"), false);
    request->ttl_seconds = json_amount(json_get(value, "ttl_seconds"));
}

struct request *wire_read_request(struct json value)
{
    struct request *request = request_new();
    if (!request) {
        json_no_memory(value);
        return NULL;
    }
    read_fields(json_required(value), request);
    read_host_filters(value, request);
    read_entries(json_get(value, "devices"), request);
    if (json_finish(value) &&
        (request_prepare(request, value.document->status) || json_fail_within(value)))
        return request;
    request_free(request);
    return NULL;
}

struct request *wire_parse_request(const char *text, size_t size, struct status *status)
{
    struct json_document document;
    struct request *request =
        wire_read_request(json_parse(&document, text, size, JSON_STRICT, status));
    json_close(&document);
    return request;
}

static void write_entry(struct json_writer *writer, const struct entry *entry)
{
    json_begin_object(writer, NULL);
    if (entry->count != 1)
        json_put_integer(writer, "count", entry->count);
    if (!text_equal_nocase(entry->type, "gpu"))
        json_put_text(writer, "type", entry->type);
    if (entry->sharing != SHARING_EXCLUSIVE)
        json_put_text(writer, "sharing", sharing_names[entry->sharing]);
    json_offer_text(writer, "vendor", entry->vendor);
    json_offer_text(writer, "system", entry->system);
    json_offer_text(writer, "path", entry->path);
    json_offer_names(writer, "ids", &entry->ids);
    json_offer_names(writer, "exclude_ids", &entry->exclude_ids);
    json_offer_names(writer, "models", &entry->models);
    json_offer_names(writer, "exclude_models", &entry->exclude_models);
    json_offer_integer(writer, "min_memory_mib", entry->min_memory_mib);
    json_offer_flag(writer, "strict_memory", entry->strict_memory);
    json_offer_integer(writer, "memory_mib", entry->memory_mib);
    json_offer_integer(writer, "memory_percent", entry->memory_percent);
    json_offer_integer(writer, "cores_percent", entry->cores_percent);
    json_offer_text(writer, "mig_profile", entry->mig_profile);
    json_end_object(writer);
}

static void write_host_filters(struct json_writer *writer, const struct request *request)
{
    json_offer_text(writer, "zone", request->zone);
    json_offer_names(writer, "hosts", &request->hosts);
    json_offer_names(writer, "exclude_hosts", &request->exclude_hosts);
    json_offer_names(writer, "prefer_hosts", &request->prefer_hosts);
    if (request->require_labels.count || request->exclude_labels.count ||
        request->prefer_labels.count || request->avoid_labels.count) {
        json_begin_object(writer, "labels");
        json_offer_labels(writer, "require", &request->require_labels);
        json_offer_labels(writer, "exclude", &request->exclude_labels);
        json_offer_labels(writer, "prefer", &request->prefer_labels);
        json_offer_labels(writer, "avoid", &request->avoid_labels);
        json_end_object(writer);
    }
    if (request->group.name) {
        json_begin_object(writer, "group");
        json_put_text(writer, "name", request->group.name);
        json_put_text(writer, "rule", group_rule_names[request->group.rule]);
        json_put_text(writer, "over", request->group.over);
        json_end_object(writer);
    }
}

void wire_write_request(struct json_writer *writer, const char *key, const struct request *request)
{
    json_begin_object(writer, key);
    json_offer_integer(writer, "cpu_milli", request->cpu_milli);
    json_offer_integer(writer, "memory_mib", request->memory_mib);
    json_begin_array(writer, "devices");
    for (size_t i = 0; i < request->entry_count; i++)
        write_entry(writer, &request->entries[i]);
    json_end_array(writer);
    if (request->instances != 1)
        json_put_integer(writer, "instances", request->instances);
    json_offer_flag(writer, "share_cards", request->share_cards);
    if (request->policy != POLICY_DEFAULT)
        json_put_text(writer, "policy", policy_names[request->policy]);
    if (request->locality != LOCALITY_ANY)
        json_put_text(writer, "locality", locality_names[request->locality]);
    write_host_filters(writer, request);
    json_offer_text(writer, "project", request->project);
    json_offer_text(writer, "owner", request->owner);
    json_offer_integer(writer, "priority", request->priority);
    json_offer_flag(writer, "movable", request->movable);
    json_offer_integer(writer, "ttl_seconds", request->ttl_seconds);
    json_end_object(writer);
}
