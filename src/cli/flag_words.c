#include "cli/flag_words.h"

#include <string.h>

#include "cli/display.h"
#include "model/field.h"

const struct field *field_at_path(const struct record_type *type, const char *path)
{
    const size_t length = strcspn(path, ".[");
    const char *rest = strchr(path, '.');
    FIELD_FOREACH(field, type)
        if (field->name && strlen(field->name) == length && text_begins(path, field->name))
            return !rest ? field : field->record ? field_at_path(field->record, rest + 1) : NULL;
    return NULL;
}

static const char *find_option(const struct command *command, const char *name)
{
    for (size_t i = 0; i < COMMAND_OPTION_LISTS; i++)
        for (const struct option_spec *spec = command->options[i]; spec && spec->name; spec++)
            if (text_equal(spec->name, name))
                return spec->name;
    return NULL;
}

/* An entry's fields share their names with the request's, and are reached through `devices`. */
static const char *find_record_flag(const struct command *command, const char *path)
{
    path += text_begins(path, "request.") ? strlen("request.") : 0;
    for (const struct record_flags *flags = command->records; flags && flags->type; flags++) {
        const struct field *field = flags->repeat ? NULL : field_at_path(flags->type, path);
        if (field && field->flag.name)
            return field->flag.name;
    }
    return NULL;
}

static const char *flag_of(struct invocation *call, const struct command *command, const char *path)
{
    static const struct label others[] = {{"hosts", "to"},
                                          {"labels", "label"},
                                          {"until", "for"},
                                          {"expires_at", "expires-in"},
                                          {"lease_seconds", "lease"}};
    if (text_begins(path, "allocations[") && strchr(path, '.')) /* of berth adopt */
        path = strchr(path, '.') + 1;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_equal(path, others[i].key) && find_option(command, others[i].value) &&
            flag_given(call, others[i].value))
            return others[i].value;
    const char *flag = find_record_flag(command, path);
    return flag ? flag : find_option(command, display_code(call, path, '-'));
}

static bool was_typed(const struct invocation *call, const char *word)
{
    for (size_t i = 0; i < call->options.count; i++)
        if (strstr(call->options.given[i].value, word) && strchr(word, '_'))
            return true;
    return names_contain_unsettled(&call->options.operands, word);
}

/* A word is a field's if it stands before the colon that blames it, or could be no English. */
static const char *reword(struct invocation *call, const struct command *command, const char *word,
                          bool is_blamed)
{
    const bool is_code = strchr(word, '_');
    if ((!is_blamed && !is_code) || was_typed(call, word))
        return word;
    const char *flag = flag_of(call, command, word);
    if (flag && (flag_given(call, flag) || (is_code && !flag_given(call, "request"))))
        return display_format(call, "--%s", flag);
    return is_blamed && text_equal(word, "path") ? "an argument" : word;
}

void fault_name_flags(struct invocation *call, const struct command *command)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_.[]";
    const struct status fault = call->status;
    if (fault.code != STATUS_INVALID && fault.code != STATUS_WRONG_STATE)
        return;
    call->status.detail[0] = '\0';
    for (const char *at = fault.detail; *at;) {
        int length = (int)strspn(at, letters), gap = (int)strcspn(at + length, " ");
        const char *word = display_format(call, "%.*s", length, at);
        bool is_blamed = at == fault.detail && at[length] == ':';
        gap += at[length + gap] == ' ';
        text_append(call->status.detail, sizeof call->status.detail, "%s%.*s",
                    reword(call, command, word, is_blamed), gap, at + length);
        at += length + gap;
    }
    if (call->arena->failed)
        call->status = fault;
}
