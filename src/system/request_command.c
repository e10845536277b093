#include "system/request_command.h"

#include <inttypes.h>
#include <string.h>

#include "model/limits.h"
#include "system/host_range.h"
#include "system/options.h"
#include "system/terminal.h"

struct spelling {
    struct flag_list flags;
    struct arena *arena;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* popt takes "!#:+" for a reference to another argument. */
static void add_flag(struct spelling *spelling, const char *name, const char *value)
{
    struct flag_list *flags = &spelling->flags;
    struct label *items = arena_grow(spelling->arena, flags->items, flags->count, sizeof *items);
    if (!items)
        return;
    flags->items = items;
    items[flags->count++] = (struct label){name, value};
    flags->is_inexact |= value && (!*value || strstr(value, "!#:+") ||
                                   !text_equal(options_unpaste(value, spelling->arena), value));
}

/* A list is split at its commas, and each item trimmed. */
static void add_item(struct spelling *spelling, struct names *list, const char *item)
{
    size_t length = strlen(or_empty(item));
    spelling->flags.is_inexact |=
        !length || strchr(item, ',') || *item == ' ' || item[length - 1] == ' ';
    names_add(list, spelling->arena, or_empty(item));
}

static const char *join(const struct names *words, char separator, struct arena *arena)
{
    size_t size = 1;
    for (size_t i = 0; i < words->count; i++)
        size += strlen(or_empty(words->items[i])) + 1;
    char *text = arena_array(arena, size, 1), *end = text;
    for (size_t i = 0; text && i < words->count; i++) {
        if (i)
            *end++ = separator;
        end = stpcpy(end, or_empty(words->items[i]));
    }
    return or_empty(text);
}

static void add_pair(struct spelling *spelling, struct names *list, const char *key,
                     const char *value)
{
    spelling->flags.is_inexact |= strchr(key, '=') != NULL;
    add_item(spelling, list, arena_format(spelling->arena, "%s=%s", key, or_empty(value)));
}

static const char *spell_list(struct spelling *spelling, const struct field *field,
                              union field_value value)
{
    struct names list = {0};
    for (size_t i = 0; field->type == FIELD_NAMES && i < value.names.count; i++) {
        const char *name = value.names.items[i];
        add_item(spelling, &list, name);
        spelling->flags.is_inexact |= field->most == LIMIT_HOST_NAMES && host_range_within(name);
    }
    for (size_t i = 0; field->type == FIELD_LABELS && i < value.labels.count; i++)
        add_pair(spelling, &list, value.labels.items[i].key, value.labels.items[i].value);
    for (size_t i = 0; field->type == FIELD_LIST && i < value.list.count; i++) {
        const struct use *use = field_item(field, value.list, i); /* no other list has a flag */
        add_pair(spelling, &list, use->resource,
                 arena_format(spelling->arena, "%" PRId64, use->amount));
    }
    return join(&list, ',', spelling->arena);
}

static const char *spell_amount(enum field_unit unit, int64_t amount, struct arena *arena)
{
    if (unit == UNIT_SECONDS)
        return arena_text(arena, text_duration(amount).text);
    if (unit == UNIT_CPU_MILLI)
        return arena_text(arena, text_thousandths(amount).text);
    if (unit == UNIT_MIB && amount % 1024 == 0)
        return arena_format(arena, "%" PRId64 "GiB", amount / 1024);
    return arena_format(arena, "%" PRId64 "%s", amount, unit == UNIT_MIB ? "MiB" : "");
}

static const char *spell_value(struct spelling *spelling, const struct field *field,
                               union field_value value)
{
    switch (field->type) {
    case FIELD_FLAG:
        return NULL;
    case FIELD_CHOICE:
        return field->words[value.integer];
    case FIELD_TEXT:
        return value.text;
    case FIELD_INT32:
    case FIELD_INT64:
        return spell_amount(field->unit, value.integer, spelling->arena);
    default:
        return spell_list(spelling, field, value);
    }
}

static void spell_fields(struct spelling *spelling, const struct record_type *type,
                         const void *record)
{
    FIELD_FOREACH(field, type) {
        const union field_value value = field_get(field, record);
        if (field->type == FIELD_RECORD)
            spell_fields(spelling, field->record, value.record);
        else if (field->flag.name && !field_value_is_default(field, value))
            add_flag(spelling, field->flag.name, spell_value(spelling, field, value));
    }
}

static void spell_entry(struct spelling *spelling, const struct entry *entry)
{
    struct arena *arena = spelling->arena;
    add_flag(spelling, entry->is_gpu ? "gpus" : "count",
             spell_amount(UNIT_NONE, entry->count, arena));
    spell_fields(spelling, &entry_record, entry);
    if (entry->memory_mib)
        add_flag(spelling, "share-memory", spell_amount(UNIT_MIB, entry->memory_mib, arena));
    if (entry->memory_percent)
        add_flag(spelling, "share-memory", arena_format(arena, "%d%%", entry->memory_percent));
    if (entry->cores_percent)
        add_flag(spelling, "share-cores", spell_amount(UNIT_NONE, entry->cores_percent, arena));
}

struct flag_list request_spell(const struct request *request, struct arena *arena)
{
    struct spelling spelling = {.arena = arena};
    for (size_t i = 0; i < request->entry_count; i++) {
        if (i)
            add_flag(&spelling, "and", NULL);
        spell_entry(&spelling, &request->entries[i]);
    }
    spell_fields(&spelling, &request_record, request);
    spelling.flags.is_inexact |=
        request->gang || request->gang_size ||
        !(request->entry_count || request->cpu_milli || request->memory_mib);
    return spelling.flags;
}

static bool is_bare(const char *word)
{
    static const char harmless[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                   "0123456789%+,-./:=@_";
    return *word && *word != '=' && !word[strspn(word, harmless)];
}

/* What a terminal must not be sent goes as \xNN within $'...'. */
static const char *quote(const char *word, struct arena *arena)
{
    word = or_empty(word);
    if (is_bare(word))
        return word;
    bool has_escapes = terminal_escape(arena, word) != word;
    char *inner = arena_array(arena, strlen(word) + 1, 4), *end = inner;
    for (const char *at = word; inner && *at; at++) {
        if (*at == '\'')
            end = stpcpy(end, has_escapes ? "\\x27" : "'\\''");
        else if (*at == '\\' && has_escapes)
            end = stpcpy(end, "\\\\");
        else
            *end++ = *at;
    }
    return or_empty(arena_format(arena, "%s'%s'", has_escapes ? "$" : "",
                                 terminal_escape(arena, or_empty(inner))));
}

static void add_word(struct names *words, const char *word, struct arena *arena)
{
    names_add(words, arena, or_empty(word));
}

static void add_flags(struct names *words, struct flag_list flags, struct arena *arena)
{
    for (size_t i = 0; i < flags.count; i++) {
        add_word(words, arena_format(arena, "--%s", flags.items[i].key), arena);
        if (flags.items[i].value)
            add_word(words, quote(flags.items[i].value, arena), arena);
    }
}

const char *request_command(const char *verb, const char *id, const struct request *request,
                            const char *json, struct flag_list extra, struct arena *arena)
{
    struct flag_list flags = request_spell(request, arena);
    struct names words = {0};
    if (flags.is_inexact)
        add_word(&words, arena_format(arena, "printf %%s %s |", quote(json, arena)), arena);
    add_word(&words, arena_format(arena, "berth %s", verb), arena);
    if (*id != '-')
        add_word(&words, quote(id, arena), arena);
    if (flags.is_inexact)
        add_word(&words, "--request -", arena);
    else
        add_flags(&words, flags, arena);
    add_flags(&words, extra, arena);
    if (*id == '-')
        add_word(&words, arena_format(arena, "-- %s", quote(id, arena)), arena);
    return join(&words, ' ', arena);
}
