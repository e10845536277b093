#include "web/fit_form.h"

#include <string.h>

#include "model/limits.h"
#include "system/options.h"
#include "system/units.h"

static const struct field *field_of_flag(const struct record_type *type, const char *flag)
{
    FIELD_FOREACH(field, type)
        if (text_equal(field->flag.name, flag) && field->flag.argument &&
            field->type != FIELD_LABELS && field->type != FIELD_LIST)
            return field;
    return NULL;
}

static bool read_row(const struct field *row, const char *text, void *record, struct arena *arena,
                     struct status *status)
{
    struct field field = *row;
    field.label = field.flag.name;
    if (field.type == FIELD_NAMES) {
        union field_value value = {.names = {0}};
        units_split_list(text, " ", &value.names, arena);
        if (!value.names.count && !arena->failed)
            return status_fail(status, STATUS_INVALID, "%s: names nothing", field.label);
        field_set(&field, record, value);
    } else if (!units_parse_field(text, &field, field.label, record, arena, status)) {
        return false;
    }
    return field_check(&field, record, arena, status);
}

static bool read_field(struct request *request, const char *name, const char *text,
                       struct status *status)
{
    struct entry *entry = request->entries;
    if (text_equal(name, "gpus")) {
        int64_t count = entry->count;
        bool is_read = units_parse_integer(text, 0, LIMIT_DEVICES, name, &count, status);
        entry->count = (int32_t)count;
        return is_read;
    }
    if (text_equal(name, "share-memory"))
        return units_parse_share(text, name, &entry->memory_mib, &entry->memory_percent, status) &&
               (entry->memory_mib || entry->memory_percent ||
                status_fail(status, STATUS_INVALID, "%s: must be above zero", name));
    if (text_equal(name, "share-cores"))
        return units_parse_percent(text, 0, name, &entry->cores_percent, status);
    const struct field *of_entry = field_of_flag(&entry_record, name);
    const struct field *row = of_entry ? of_entry : field_of_flag(&request_record, name);
    if (!row)
        return status_fail(status, STATUS_INVALID, "%s: is no field of the form", name);
    return read_row(row, text, of_entry ? (void *)entry : request, &request->arena, status);
}

bool fit_form_blame(const struct labels *form, const struct status *status, struct labels *faults,
                    struct arena *arena)
{
    for (size_t i = 0; i < form->count; i++) {
        const char *name = form->items[i].key;
        if (text_begins(status->detail, name) && text_begins(status->detail + strlen(name), ": ")) {
            labels_set(faults, arena, name, status->detail + strlen(name) + 2);
            return true;
        }
    }
    return false;
}

static bool read_form(const struct labels *form, struct request *request, struct labels *faults,
                      struct arena *arena, struct status *status)
{
    for (size_t i = 0; i < form->count; i++) {
        const char *text = options_unpaste(form->items[i].value, arena);
        if (text && *text && !read_field(request, form->items[i].key, text, status) &&
            !fit_form_blame(form, status, faults, arena))
            return false;
    }
    const struct entry *entry = request->entries;
    request->entry_count = entry->count > 0;
    if (!entry->count && !request->cpu_milli && !request->memory_mib && !faults->count)
        labels_set(faults, arena, "gpus", "ask for at least one, or for CPU or memory");
    if (entry->count && entry->sharing == SHARING_HAMI && !entry->memory_mib &&
        !entry->memory_percent && !labels_get(faults, "share-memory"))
        labels_set(faults, arena, "share-memory", "give a size such as 8GiB, or 50%");
    if (arena->failed)
        return status_no_memory(status);
    return !faults->count && request_prepare(request, status);
}

struct request *fit_form_read(const struct labels *form, struct labels *faults, struct arena *arena,
                              struct status *status)
{
    struct request *request = request_new();
    if (request && request_add_entry(request) ? read_form(form, request, faults, arena, status)
                                              : status_no_memory(status))
        return request;
    request_free(request);
    return NULL;
}
