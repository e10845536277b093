#include "wire/record_json.h"

static struct allowance read_allowance(struct json value)
{
    return (struct allowance){.limit = json_amount(value), .limited = json_present(value)};
}

struct quota *wire_read_quota(struct json value, const char *project)
{
    struct quota *quota = quota_new(project);
    if (!quota) {
        json_no_memory(value);
        return NULL;
    }
    for (struct json model = json_members(json_get(value, "cards")); json_step(&model);)
        quota_limit_cards(quota, model.key, json_amount(model));
    quota->share_memory_mib = read_allowance(json_get(value, "share_memory_mib"));
    quota->cpu_milli = read_allowance(json_get(value, "cpu_milli"));
    quota->memory_mib = read_allowance(json_get(value, "memory_mib"));
    json_skip(json_get(value, "project"));
    json_skip(json_get(value, "used"));
    if (json_finish(value) &&
        (quota_prepare(quota, value.document->status) || json_fail_within(value)))
        return quota;
    quota_free(quota);
    return NULL;
}

static void write_limit(struct json_writer *writer, const char *key,
                        const struct allowance *allowance)
{
    if (allowance->limited)
        json_put_integer(writer, key, allowance->limit);
    else
        json_put_null(writer, key);
}

static void write_used(struct json_writer *writer, const char *key,
                       const struct allowance *allowance)
{
    json_put_integer(writer, key, allowance->used);
}

static void write_allowances(struct json_writer *writer, const struct quota *quota,
                             void (*write)(struct json_writer *, const char *,
                                           const struct allowance *))
{
    json_begin_object(writer, "cards");
    for (size_t i = 0; i < quota->model_count; i++)
        write(writer, quota->models[i].model, &quota->models[i].cards);
    json_end_object(writer);
    write(writer, "share_memory_mib", &quota->share_memory_mib);
    write(writer, "cpu_milli", &quota->cpu_milli);
    write(writer, "memory_mib", &quota->memory_mib);
}

void wire_write_quota(struct json_writer *writer, const char *key, const struct quota *quota)
{
    json_begin_object(writer, key);
    json_put_text(writer, "project", quota->project);
    write_allowances(writer, quota, write_limit);
    json_begin_object(writer, "used");
    write_allowances(writer, quota, write_used);
    json_end_object(writer);
    json_end_object(writer);
}

void wire_write_event(struct json_writer *writer, const char *key, const struct log_event *event)
{
    json_begin_object(writer, key);
    json_put_integer(writer, "serial", event->serial);
    json_put_time(writer, "time", event->time_ms);
    json_put_text(writer, "actor", event->actor);
    json_put_text(writer, "action", event->action);
    json_put_text(writer, "allocation", event->allocation);
    json_put_text(writer, "host", event->host);
    json_put_text(writer, "project", event->project);
    json_put_text(writer, "detail", event->detail);
    json_put_text(writer, "reason", event->reason);
    json_end_object(writer);
}
