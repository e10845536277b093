#include "cli/fields.h"

#include <string.h>

static bool set_integer(struct invocation *call, const struct field *field, int32_t *member)
{
    int64_t value = *member;
    bool valid = flag_integer(call, field->flag, field->least, field->most, &value);
    *member = (int32_t)value;
    return valid;
}

static bool set_names(struct invocation *call, const char *flag, struct names *member,
                      struct arena *arena)
{
    struct names given = {0};
    bool valid = flag_names(call, flag, &given);
    *member = names_copy(arena, &given);
    return valid;
}

static bool set_seconds(struct invocation *call, const char *flag, int64_t *member)
{
    int64_t ms = 0;
    bool valid = flag_duration_ms(call, flag, &ms);
    *member = (ms + 999) / 1000;
    return valid;
}

static bool set_field(struct invocation *call, const struct field *field, void *member,
                      struct arena *arena)
{
    switch (field->kind) {
    case FIELD_TEXT:
        *(const char **)member = arena_text(arena, flag_text(call, field->flag));
        return true;
    case FIELD_NAMES:
        return set_names(call, field->flag, member, arena);
    case FIELD_LABELS:
        return flag_labels(call, field->flag, member, arena);
    case FIELD_SWITCH:
        *(bool *)member = true;
        return true;
    case FIELD_INTEGER:
        return set_integer(call, field, member);
    case FIELD_CHOICE:
        return flag_choice(call, field->flag, field->words, (size_t)field->most, member);
    case FIELD_DECIMAL:
        return flag_decimal(call, field->flag, member);
    case FIELD_MIB:
        return flag_mib(call, field->flag, member);
    case FIELD_CPU:
        return flag_cpu_milli(call, field->flag, member);
    case FIELD_SECONDS:
        return set_seconds(call, field->flag, member);
    }
    return true;
}

static bool fields_unsets(struct invocation *call, const char *flag)
{
    struct names unset = options_list(&call->options, "unset");
    return names_contain_unsettled(&unset, flag);
}

bool fields_apply(struct invocation *call, const struct field *fields, void *target,
                  const void *defaults, struct arena *arena)
{
    for (const struct field *field = fields; field->flag; field++) {
        char *member = (char *)target + field->offset;
        if (fields_unsets(call, field->flag))
            memcpy(member, (const char *)defaults + field->offset, field->size);
        if (flag_given(call, field->flag) && !set_field(call, field, member, arena))
            return false;
    }
    return !arena->failed || status_no_memory(&call->status);
}

bool fields_touched(struct invocation *call, const struct field *fields)
{
    for (const struct field *field = fields; field->flag; field++)
        if (flag_given(call, field->flag) || fields_unsets(call, field->flag))
            return true;
    return false;
}

static bool has_flag(const struct field *fields, const char *flag)
{
    for (const struct field *field = fields; field && field->flag; field++)
        if (text_equal(field->flag, flag))
            return true;
    return false;
}

bool fields_check_unset(struct invocation *call, const struct field *first,
                        const struct field *second)
{
    struct names unset = {0};
    if (!flag_names(call, "unset", &unset))
        return false;
    for (size_t i = 0; i < unset.count; i++)
        if (!has_flag(first, unset.items[i]) && !has_flag(second, unset.items[i]))
            return verb_misuse(call, "--unset: \"%s\" is not a flag that can be unset",
                               unset.items[i]);
    return true;
}
