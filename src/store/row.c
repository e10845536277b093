#include "store/row.h"

#include <string.h>

#include "model/text.h"

static struct value plain_value(const struct column *column, const void *field)
{
    const struct optional_int *optional = field;
    const struct allowance *allowance = field;
    switch (column->kind) {
    case COLUMN_TEXT:
        return value_text(*(const char *const *)field);
    case COLUMN_INT64:
        return value_integer(*(const int64_t *)field);
    case COLUMN_INT32:
        return value_integer(*(const int32_t *)field);
    case COLUMN_REAL:
        return (struct value){.kind = VALUE_REAL, .real = *(const double *)field};
    case COLUMN_FLAG:
        return value_integer(*(const bool *)field);
    case COLUMN_OPTIONAL:
        return optional->known ? value_integer(optional->value) : (struct value){0};
    case COLUMN_ALLOWANCE:
        return allowance->limited ? value_integer(allowance->limit) : (struct value){0};
    case COLUMN_WORD:
        return value_text(column->words[*(const int *)field]);
    default:
        return (struct value){0};
    }
}

bool row_fill(struct row *row, const struct table *table, const void *record,
              const struct row_context *context, struct status *status)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const char *base = column->in_context ? (const void *)context : record;
        const void *field = base + column->offset;
        if (column->kind != COLUMN_NESTED) {
            row->values[i] = plain_value(column, field);
            continue;
        }
        struct json_writer *writer = &row->nested[i];
        json_writer_reset(writer);
        column->nesting->write(writer, field);
        const char *text = json_writer_text(writer, status);
        if (!text)
            return false;
        row->values[i] = value_text(writer->size ? text : NULL);
    }
    return true;
}

void row_clear(struct row *row)
{
    for (size_t i = 0; i < ROW_VALUES; i++)
        json_writer_clear(&row->nested[i]);
}

static bool suits(const struct column *column, const struct value *value)
{
    bool is_integer = value->kind == VALUE_INTEGER;
    bool is_small = is_integer && value->integer >= INT32_MIN && value->integer <= INT32_MAX;
    switch (column->kind) {
    case COLUMN_INT64:
        return is_integer;
    case COLUMN_INT32:
        return is_small;
    case COLUMN_REAL:
        return value->kind == VALUE_REAL;
    case COLUMN_FLAG:
        return is_integer && (value->integer == 0 || value->integer == 1);
    case COLUMN_OPTIONAL:
        return is_small || value->kind == VALUE_NULL;
    case COLUMN_ALLOWANCE:
        return is_integer || value->kind == VALUE_NULL;
    case COLUMN_WORD:
        return value->kind == VALUE_TEXT;
    default:
        return value->kind == VALUE_TEXT || value->kind == VALUE_NULL;
    }
}

static const char *keep_text(const struct column *column, const char *text,
                             const struct row_target *target)
{
    if (!text || !target->arena)
        return text;
    if (target->neighbour) {
        const char *other =
            *(const char *const *)((const char *)target->neighbour + column->offset);
        if (text_equal(text, other))
            return other;
    }
    return arena_text(target->arena, text);
}

static bool read_nested(const struct column *column, const char *text, void *field,
                        struct arena *arena, struct status *status)
{
    struct json_document document;
    struct json root = json_parse(&document, text, strlen(text), JSON_STRICT, status);
    column->nesting->read(root, field, arena);
    bool ok = json_finish(root);
    json_close(&document);
    if (!ok)
        status_prefix(status, "%s: ", column->name);
    return ok;
}

static bool read_column(const struct column *column, const struct value *value,
                        const struct row_target *target, struct status *status)
{
    if (!suits(column, value))
        return status_fail(status, STATUS_INVALID, "%s: the value is impossible", column->name);
    void *field = (char *)target->record + column->offset;
    bool known = value->kind != VALUE_NULL;
    switch (column->kind) {
    case COLUMN_TEXT:
        *(const char **)field = known ? keep_text(column, value->text, target) : NULL;
        break;
    case COLUMN_INT64:
        *(int64_t *)field = value->integer;
        break;
    case COLUMN_INT32:
        *(int32_t *)field = (int32_t)value->integer;
        break;
    case COLUMN_REAL:
        *(double *)field = value->real;
        break;
    case COLUMN_FLAG:
        *(bool *)field = value->integer;
        break;
    case COLUMN_OPTIONAL:
        *(struct optional_int *)field = (struct optional_int){(int32_t)value->integer, known};
        break;
    case COLUMN_ALLOWANCE:
        *(struct allowance *)field = (struct allowance){.limit = value->integer, .limited = known};
        break;
    case COLUMN_WORD:
        return text_choose(value->text, column->words, column->word_count, column->name, field,
                           status);
    case COLUMN_NESTED:
        return !known || read_nested(column, value->text, field, target->arena, status);
    }
    return true;
}

static bool read_columns(const struct table *table, const struct value *values, bool in_context,
                         const struct row_target *target, struct status *status)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].in_context == in_context &&
            !read_column(&table->columns[i], &values[i], target, status))
            return false;
    return !target->arena || !target->arena->failed || status_no_memory(status);
}

bool row_read(const struct table *table, const struct value *values, struct row_target target,
              struct status *status)
{
    return read_columns(table, values, false, &target, status);
}

bool row_read_context(const struct table *table, const struct value *values,
                      struct row_context *context, struct status *status)
{
    return read_columns(table, values, true, &(struct row_target){.record = context}, status);
}
