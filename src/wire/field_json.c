#include "wire/field_json.h"

static void read_record(struct json value, const struct record_type *type, void *record,
                        struct arena *arena)
{
    if (type->form == FORM_MEMBER) {
        field_set(type->fields, record, (union field_value){.text = arena_text(arena, value.key)});
        wire_read_field(value, &type->fields[1], record, arena);
    } else if (type->form == FORM_VALUE) {
        wire_read_field(value, type->fields, record, arena);
    } else {
        wire_read_fields(value, type, record, arena);
    }
}

static struct json first_item(struct json value, const struct field *field)
{
    return field->record->form == FORM_MEMBER ? json_members(value) : json_items(value);
}

/* Each item is read aside, since `add` copies it. */
static void read_added_items(struct json value, const struct field *field, void *record)
{
    struct arena scratch = {0};
    json_count(value, (size_t)field_most(field));
    for (struct json item = json_items(value); json_step(&item); arena_clear(&scratch)) {
        void *part = arena_array(&scratch, 1, field->record->size);
        if (part)
            read_record(item, field->record, part, &scratch);
        if (scratch.failed)
            json_no_memory(item);
        if (json_ok(item))
            field->add(record, part);
    }
}

static void read_list(struct json value, const struct field *field, void *record,
                      struct arena *arena)
{
    size_t count = 0;
    if (field->record->form != FORM_MEMBER)
        count = json_count(value, (size_t)field_most(field));
    else
        for (struct json item = json_members(value); json_step(&item);)
            count++;
    struct field_list list = field_make_list(field, record, count, arena);
    struct json item = first_item(value, field);
    for (size_t i = 0; i < list.count; i++) {
        record_init(field->record, field_item(field, list, i));
        if (json_step(&item))
            read_record(item, field->record, field_item(field, list, i), arena);
    }
}

static void read_pointer(struct json value, const struct field *field, void *record,
                         struct arena *arena)
{
    const struct record_type *type = field->record;
    void *part = json_is(value, JSON_OBJECT) ? field_make_record(field, record, arena) : NULL;
    if (!part)
        return;
    if (!type->arena_offset) {
        wire_read_fields(value, type, part, arena);
        return;
    }
    wire_read_fields(value, type, part, record_arena(type, part));
    if (json_ok(value) &&
        !record_check(type, part, record_arena(type, part), value.document->status))
        json_fail_within(value);
}

/* Its record is made only if it would say something. */
static void read_inline(struct json object, const struct field *field, void *record,
                        struct arena *arena)
{
    bool is_given = false;
    FIELD_FOREACH(part, field->record)
        is_given |= json_present(json_get(object, part->name));
    if (is_given)
        read_pointer(object, field, record, arena);
    if (field_is_default(field, record))
        field_reset(field, record);
}

static int64_t read_integer(struct json value, const struct field *field)
{
    if (field->unit == UNIT_TIME)
        return json_time_ms(value, 0);
    /* Only what the member could not hold is refused here. record_check has the last word. */
    int64_t most = field->type == FIELD_INT32      ? field_most(field)
                   : field->type == FIELD_OPTIONAL ? INT32_MAX
                                                   : JSON_INTEGER_LIMIT;
    return json_integer(value, field->least, most, 0);
}

void wire_read_field(struct json value, const struct field *field, void *record,
                     struct arena *arena)
{
    union field_value read = {0};
    switch (field->type) {
    case FIELD_FLAG:
        read.integer = json_flag(value, false);
        break;
    case FIELD_INT32:
    case FIELD_INT64:
        read.integer = read_integer(value, field);
        break;
    case FIELD_CHOICE:
        read.integer = json_choice(value, field->words, field->word_count, 0);
        break;
    case FIELD_BITS:
        for (struct json item = json_items(value); json_step(&item);)
            read.integer |= INT64_C(1) << json_integer(item, 0, field->most, 0);
        break;
    case FIELD_REAL:
        read.real = json_number(value, 0);
        break;
    case FIELD_OPTIONAL:
    case FIELD_ALLOWANCE:
        read.optional = (struct field_optional){read_integer(value, field), true};
        break;
    case FIELD_READING:
        read.reading = json_reading(value);
        break;
    case FIELD_TEXT:
        read.text = json_text_copy(value, arena);
        break;
    case FIELD_NAMES:
        read.names =
            (field->least ? json_some_names : json_names)(value, (size_t)field_most(field), arena);
        break;
    case FIELD_LABELS:
        read.labels = json_labels(value, arena);
        break;
    case FIELD_RECORD:
        wire_read_fields(value, field->record, field_get(field, record).record, arena);
        return;
    case FIELD_POINTER:
        read_pointer(value, field, record, arena);
        return;
    case FIELD_LIST:
        if (field->add)
            read_added_items(value, field, record);
        else
            read_list(value, field, record, arena);
        return;
    }
    field_set(field, record, read);
}

void wire_read_fields(struct json object, const struct record_type *type, void *record,
                      struct arena *arena)
{
    FIELD_FOREACH(field, type) {
        if (field->traits & FIELD_HIDDEN)
            continue;
        if (field->traits & FIELD_INLINE) {
            read_inline(object, field, record, arena);
            continue;
        }
        struct json value = json_get(object, field->name);
        if (field->traits & (FIELD_DERIVED | FIELD_KEPT))
            json_skip(value);
        else if (json_present(value))
            wire_read_field(value, field, record, arena);
        else if (field->traits & FIELD_REQUIRED)
            json_required(value);
    }
    if (type->form == FORM_OPEN_OBJECT)
        json_skip(object);
    if (arena->failed)
        json_no_memory(object);
}

static void write_integer(struct json_writer *writer, const char *key, const struct field *field,
                          int64_t value)
{
    (field->unit == UNIT_TIME ? json_put_time : json_put_integer)(writer, key, value);
}

static void write_list(struct json_writer *writer, const char *key, const struct field *field,
                       struct field_list list, enum view view)
{
    const struct record_type *type = field->record;
    (type->form == FORM_MEMBER ? json_begin_object : json_begin_array)(writer, key);
    for (size_t i = 0; i < list.count; i++) {
        const void *item = field_item(field, list, i);
        if (type->form == FORM_MEMBER)
            wire_write_field(writer, field_get(type->fields, item).text, &type->fields[1], item,
                             view);
        else if (type->form == FORM_VALUE)
            wire_write_field(writer, NULL, type->fields, item, view);
        else
            wire_write_record(writer, NULL, type, item, view);
    }
    (type->form == FORM_MEMBER ? json_end_object : json_end_array)(writer);
}

static void write_value(struct json_writer *writer, const char *key, const struct field *field,
                        union field_value value, enum view view)
{
    switch (field->type) {
    case FIELD_FLAG:
        json_put_flag(writer, key, value.integer);
        break;
    case FIELD_INT32:
    case FIELD_INT64:
        write_integer(writer, key, field, value.integer);
        break;
    case FIELD_CHOICE:
        json_put_text(writer, key,
                      (size_t)value.integer < field->word_count ? field->words[value.integer]
                                                                : NULL);
        break;
    case FIELD_BITS:
        json_begin_array(writer, key);
        for (int bit = 0; bit <= field->most; bit++)
            if (value.integer >> bit & 1)
                json_put_integer(writer, NULL, bit);
        json_end_array(writer);
        break;
    case FIELD_REAL:
        json_put_number(writer, key, value.real);
        break;
    case FIELD_OPTIONAL:
    case FIELD_ALLOWANCE:
        if (value.optional.known)
            write_integer(writer, key, field, value.optional.value);
        else
            json_put_null(writer, key);
        break;
    case FIELD_READING:
        json_put_reading(writer, key, value.reading);
        break;
    case FIELD_TEXT:
        json_put_text(writer, key, value.text);
        break;
    case FIELD_NAMES:
        json_put_names(writer, key, &value.names);
        break;
    case FIELD_LABELS:
        json_put_labels(writer, key, &value.labels);
        break;
    case FIELD_RECORD:
    case FIELD_POINTER:
        wire_write_record(writer, key, field->record, value.record, view);
        break;
    case FIELD_LIST:
        write_list(writer, key, field, value.list, view);
        break;
    }
}

static union field_value shown_value(const struct field *field, const void *record, enum view view)
{
    if (field->traits & FIELD_PRIVATE &&
        (view == VIEW_TENANT || (view == VIEW_AGENT && !(field->traits & FIELD_REPORTED))))
        return field->initial;
    return field->get && record ? field->get(record) : field_get(field, record);
}

void wire_write_field(struct json_writer *writer, const char *key, const struct field *field,
                      const void *record, enum view view)
{
    write_value(writer, key, field, shown_value(field, record, view), view);
}

/* A record of its own says something by being there, even with nothing in it. */
static bool is_worth_writing(const struct field *field, union field_value value)
{
    return field->type == FIELD_POINTER ? value.record != NULL
                                        : !field_value_is_default(field, value);
}

void wire_write_fields(struct json_writer *writer, const struct record_type *type,
                       const void *record, enum view view)
{
    unsigned unseen =
        FIELD_HIDDEN | FIELD_IF_ASKED | (view == VIEW_GIVEN ? FIELD_DERIVED | FIELD_KEPT : 0);
    unsigned always = FIELD_ALWAYS | (view == VIEW_GIVEN ? 0 : FIELD_ALWAYS_SERVED);
    FIELD_FOREACH(field, type) {
        if (field->traits & unseen)
            continue;
        union field_value value = shown_value(field, record, view);
        if (!(field->traits & always) && !is_worth_writing(field, value))
            continue;
        if (field->traits & FIELD_INLINE)
            wire_write_fields(writer, field->record, value.record, view);
        else
            write_value(writer, field->name, field, value, view);
    }
}

void wire_write_record(struct json_writer *writer, const char *key, const struct record_type *type,
                       const void *record, enum view view)
{
    json_begin_object(writer, key);
    wire_write_fields(writer, type, record, view);
    json_end_object(writer);
}
