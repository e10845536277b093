#include "model/field.h"

#include <stdlib.h>
#include <string.h>

#include "model/limits.h"

union field_value field_get(const struct field *field, const void *record)
{
    if (!record)
        return field->initial;
    if (field->get && !field->size)
        return field->get(record);
    void *member = (char *)record + field->offset;
    const struct optional_int *optional = member;
    const struct allowance *allowance = member;
    union field_value value = {0};
    switch (field->type) {
    case FIELD_FLAG:
        value.integer = *(bool *)member;
        break;
    case FIELD_INT32:
    case FIELD_CHOICE:
    case FIELD_BITS:
        value.integer = *(int32_t *)member;
        break;
    case FIELD_OPTIONAL:
        value.optional = (struct field_optional){optional->value, optional->known};
        break;
    case FIELD_ALLOWANCE:
        value.optional = (struct field_optional){allowance->limit, allowance->limited};
        break;
    case FIELD_RECORD:
        value.record = member;
        break;
    case FIELD_LIST:
        memcpy(&value.list.items, member, sizeof(void *));
        value.list.count = *(const size_t *)((const char *)record + field->count_offset);
        break;
    case FIELD_READING:
    case FIELD_NAMES:
    case FIELD_LABELS:
        memcpy(&value, member, sizeof value);
        break;
    default:
        memcpy(&value, member, sizeof(int64_t));
    }
    return value;
}

void field_set(const struct field *field, void *record, union field_value value)
{
    void *member = (char *)record + field->offset;
    switch (field->type) {
    case FIELD_FLAG:
        *(bool *)member = value.integer;
        break;
    case FIELD_INT32:
    case FIELD_CHOICE:
    case FIELD_BITS:
        *(int32_t *)member = (int32_t)value.integer;
        break;
    case FIELD_OPTIONAL:
        *(struct optional_int *)member =
            (struct optional_int){(int32_t)value.optional.value, value.optional.known};
        break;
    case FIELD_ALLOWANCE:
        *(struct allowance *)member =
            (struct allowance){.limit = value.optional.value, .limited = value.optional.known};
        break;
    case FIELD_RECORD:
        FIELD_FOREACH(part, field->record)
            if (!(part->traits & FIELD_DERIVED))
                field_set(part, member, field_get(part, value.record));
        break;
    case FIELD_LIST:
        *(size_t *)((char *)record + field->count_offset) = value.list.count;
        memcpy(member, &value.list.items, sizeof(void *));
        break;
    default:
        memcpy(member, &value, field->size);
    }
}

void field_reset(const struct field *field, void *record)
{
    field_set(field, record, field->initial);
}

static bool record_is_default(const struct record_type *type, const void *record)
{
    FIELD_FOREACH(field, type)
        if (!(field->traits & FIELD_DERIVED) && !field_is_default(field, record))
            return false;
    return true;
}

bool field_value_is_default(const struct field *field, union field_value value)
{
    switch (field->type) {
    case FIELD_REAL:
        return value.real == field->initial.real;
    case FIELD_OPTIONAL:
    case FIELD_ALLOWANCE:
        return !value.optional.known;
    case FIELD_READING:
        return !value.reading.known;
    case FIELD_TEXT:
        return value.text == field->initial.text || text_equal(value.text, field->initial.text);
    case FIELD_NAMES:
        return value.names.count == 0;
    case FIELD_LABELS:
        return value.labels.count == 0;
    case FIELD_LIST:
        return value.list.count == 0;
    case FIELD_RECORD:
    case FIELD_POINTER:
        return !value.record || record_is_default(field->record, value.record);
    default:
        return value.integer == field->initial.integer;
    }
}

bool field_is_default(const struct field *field, const void *record)
{
    return field_value_is_default(field, field_get(field, record));
}

struct number_text field_amount_text(enum field_unit unit, int64_t amount)
{
    return unit == UNIT_MIB         ? text_mib(amount)
           : unit == UNIT_CPU_MILLI ? text_thousandths(amount)
           : unit == UNIT_SECONDS   ? text_duration(amount)
                                    : text_grouped(amount);
}

int64_t field_most(const struct field *field)
{
    if (field->most)
        return field->most;
    switch (field->type) {
    case FIELD_INT32:
    case FIELD_OPTIONAL:
        return INT32_MAX;
    case FIELD_NAMES:
    case FIELD_LIST:
        return LIMIT_NAMES;
    default:
        return field->unit == UNIT_SECONDS ? LIMIT_SECONDS : LIMIT_AMOUNT;
    }
}

bool record_find(const struct record_type *type, const char *path, struct field *found)
{
    size_t length = strcspn(path, ".");
    FIELD_FOREACH(field, type) {
        if (strncmp(field->name, path, length) != 0 || field->name[length])
            continue;
        *found = *field;
        if (!path[length])
            return true;
        if (field->type != FIELD_RECORD || !record_find(field->record, path + length + 1, found))
            return false;
        found->offset += field->offset;
        found->count_offset += field->offset;
        return found->size || !field->offset; /* a getter would be given the wrong record */
    }
    return false;
}

/* Building and copying. */

void record_init(const struct record_type *type, void *record)
{
    FIELD_FOREACH(field, type)
        if (field->initial.integer || field->type == FIELD_RECORD)
            field_reset(field, record);
}

void *record_new(const struct record_type *type)
{
    void *record = calloc(1, type->size);
    if (record)
        record_init(type, record);
    return record;
}

/* Frees what is not in the arena. */
static void free_parts(const struct record_type *type, void *record)
{
    FIELD_FOREACH(field, type) {
        if (field->type == FIELD_POINTER && field->record->arena_offset &&
            !(field->traits & FIELD_DERIVED)) {
            record_free(field->record, field_get(field, record).record);
        } else if (field->traits & FIELD_ON_HEAP) {
            struct field_list list = field_get(field, record).list;
            for (size_t i = 0; i < list.count; i++)
                free_parts(field->record, field_item(field, list, i));
            free(list.items);
        }
    }
}

void record_free(const struct record_type *type, void *record)
{
    if (!record)
        return;
    free_parts(type, record);
    arena_clear(record_arena(type, record));
    free(record);
}

struct field_list field_make_list(const struct field *field, void *record, size_t count,
                                  struct arena *arena)
{
    size_t capacity = count > 0; /* as arena_grow expects it */
    while (capacity < count)
        capacity *= 2;
    void *items = field->traits & FIELD_ON_HEAP && count
                      ? calloc(count, field->record->size)
                      : arena_array(arena, capacity, field->record->size);
    arena->failed |= count && !items;
    struct field_list list = {items, items ? count : 0};
    field_set(field, record, (union field_value){.list = list});
    return list;
}

void *field_make_record(const struct field *field, void *record, struct arena *arena)
{
    const struct record_type *type = field->record;
    void *part = type->arena_offset ? calloc(1, type->size) : arena_array(arena, 1, type->size);
    if (part)
        record_init(type, part);
    arena->failed |= !part;
    field_set(field, record, (union field_value){.record = part});
    return part;
}

static void copy_fields(const struct record_type *type, void *to, const void *from,
                        struct arena *arena)
{
    FIELD_FOREACH(field, type)
        if (!(field->traits & FIELD_DERIVED))
            field_copy(field, to, from, arena);
}

static void own_list(const struct field *field, void *record, struct arena *arena)
{
    struct field_list from = field_get(field, record).list;
    struct field_list list = field_make_list(field, record, field->add ? 0 : from.count, arena);
    for (size_t i = 0; field->add && i < from.count; i++)
        field->add(record, field_item(field, from, i));
    if (list.count)
        memcpy(list.items, from.items, list.count * field->record->size);
    for (size_t i = 0; i < list.count; i++)
        record_own(field->record, field_item(field, list, i), arena);
} // NOLINT(clang-analyzer-unix.Malloc): it loses the list in the union that field_set stores

static void own_pointer(const struct field *field, void *record, struct arena *arena)
{
    const void *from = field_get(field, record).record;
    void *part = from ? field_make_record(field, record, arena) : NULL;
    if (!part)
        return;
    struct arena *own = field->record->arena_offset ? record_arena(field->record, part) : arena;
    copy_fields(field->record, part, from, own);
    arena->failed |= own->failed;
}

static void own_field(const struct field *field, void *record, struct arena *arena)
{
    void *member = (char *)record + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        if (*(const char **)member != field->initial.text)
            *(const char **)member = arena_text(arena, *(const char **)member);
        break;
    case FIELD_NAMES:
        *(struct names *)member = names_copy(arena, member);
        break;
    case FIELD_LABELS:
        *(struct labels *)member = labels_copy(arena, member);
        break;
    case FIELD_RECORD:
        record_own(field->record, member, arena);
        break;
    case FIELD_POINTER:
        own_pointer(field, record, arena);
        break;
    case FIELD_LIST:
        own_list(field, record, arena);
        break;
    default:
        break;
    }
}

void record_own(const struct record_type *type, void *record, struct arena *arena)
{
    FIELD_FOREACH(field, type)
        if (field->type >= FIELD_TEXT && !(field->traits & FIELD_DERIVED))
            own_field(field, record, arena);
}

void field_copy(const struct field *field, void *to, const void *from, struct arena *arena)
{
    field_set(field, to, field_get(field, from));
    own_field(field, to, arena);
}

void *record_clone(const struct record_type *type, const void *record)
{
    void *copy = calloc(1, type->size);
    if (!copy)
        return NULL;
    copy_fields(type, copy, record, record_arena(type, copy));
    if (!record_arena(type, copy)->failed)
        return copy;
    record_free(type, copy);
    return NULL;
}

/* Checking. */

static bool check_list(const struct field *field, struct field_list list, struct arena *arena,
                       struct status *status)
{
    if (!number_check((int64_t)list.count, 0, field_most(field),
                      field->label ? field->label : field->name, status))
        return false;
    for (size_t i = 0; !field->add && i < list.count; i++) {
        if (!record_check(field->record, field_item(field, list, i), arena, status)) {
            if (field->record->form == FORM_OBJECT)
                status_prefix(status, "%s[%zu].", field->name, i);
            return false;
        }
    }
    return true;
}

bool field_check(const struct field *field, void *record, struct arena *arena,
                 struct status *status)
{
    const char *label = field->label ? field->label : field->name;
    void *member = (char *)record + field->offset;
    union field_value value = field_get(field, record);
    switch (field->type) {
    case FIELD_INT32:
    case FIELD_INT64:
        /* A default that JSON leaves out means "not set", whatever the bounds. */
        return (value.integer == field->initial.integer && !(field->traits & FIELD_ALWAYS)) ||
               field->unit == UNIT_TIME ||
               number_check(value.integer, field->least, field_most(field), label, status);
    case FIELD_OPTIONAL:
    case FIELD_ALLOWANCE:
        return number_check(value.optional.value, amount_min(field->least, 0), field_most(field),
                            label, status);
    case FIELD_READING:
        field_drop_absurd(field, record);
        return true;
    case FIELD_TEXT:
        if (field->check_text)
            return field->check_text(value.text, label, status);
        return field->initial.text ? text_require_name(value.text, label, status)
                                   : !value.text || text_check_name(value.text, label, status);
    case FIELD_NAMES:
        return names_settle(member, (size_t)field_most(field), label, status);
    case FIELD_LABELS:
        return labels_check(member, label, status);
    case FIELD_RECORD:
        if (record_check(field->record, member, arena, status))
            return true;
        if (*label)
            status_prefix(status, "%s.", label);
        return false;
    case FIELD_LIST:
        return check_list(field, value.list, arena, status);
    default:
        return true;
    }
}

bool record_check(const struct record_type *type, void *record, struct arena *arena,
                  struct status *status)
{
    if (arena->failed)
        return status_no_memory(status);
    FIELD_FOREACH(field, type)
        if (!(field->traits & FIELD_DERIVED) && !field_check(field, record, arena, status))
            return false;
    return !type->check || type->check(record, arena, status);
}

/* Digests. */

static void digest_list(struct digest *digest, const struct field *field, struct field_list list)
{
    struct digest all = {0};
    for (size_t i = 0; i < list.count; i++) {
        struct digest item = record_digest(field->record, field_item(field, list, i));
        if (field->traits & FIELD_UNORDERED)
            all = (struct digest){all.high + item.high, all.low + item.low};
        else
            digest_bytes(&all, &item, sizeof item);
    }
    digest_numbers(digest, (int64_t)list.count, (int64_t)all.high, (int64_t)all.low);
}

/* `tag` tells the fields of a record apart. */
static void digest_value(struct digest *digest, const struct field *field, union field_value value,
                         int64_t tag)
{
    if (field->type <= FIELD_REAL) {
        digest_numbers(digest, tag, value.integer);
        return;
    }
    digest->low += (uint64_t)tag;
    struct digest part;
    switch (field->type) {
    case FIELD_TEXT:
        digest_text(digest, value.text);
        break;
    case FIELD_NAMES:
        digest_names(digest, &value.names);
        break;
    case FIELD_LABELS:
        digest_labels(digest, &value.labels);
        break;
    case FIELD_RECORD:
    case FIELD_POINTER:
        part = record_digest(field->record, value.record);
        digest_bytes(digest, &part, sizeof part);
        break;
    case FIELD_LIST:
        digest_list(digest, field, value.list);
        break;
    default: /* a reading is laid out as an optional is */
        digest_numbers(digest, value.optional.known, value.optional.known * value.optional.value);
    }
}

void field_digest(struct digest *digest, const struct field *field, const void *record)
{
    digest_value(digest, field, field_get(field, record), 0);
}

struct digest record_digest(const struct record_type *type, const void *record)
{
    struct digest digest = {0};
    FIELD_FOREACH(field, type) {
        if (!field_is_stored(field))
            continue;
        union field_value value = field_get(field, record);
        if (!field_value_is_default(field, value))
            digest_value(&digest, field, value, field - type->fields);
    }
    return digest;
}
