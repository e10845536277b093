#include "model/card_name.h"

#include <stddef.h>

#include "model/limits.h"
#include "model/text.h"

static const char *const system_chips[] = {"gb200", "b200", "h200", "h100", "a100", "l40s"};
static const char *const system_names[] = {"gb200_sxm", "b200_sxm", "h200_sxm",
                                           "h100_sxm",  "a100_sxm", "l40s"};

/* ASCII only, whatever locale the embedding program has set. */
static int fold(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_separator(char c)
{
    return c == ' ' || c == '-' || c == '_';
}

static const char *skip_separators(const char *text)
{
    while (is_separator(*text))
        text++;
    return text;
}

/* Where `name` ends if `text` begins with it, else NULL. */
static const char *after_prefix(const char *text, const char *name)
{
    for (name = skip_separators(name); *name; name = skip_separators(name + 1)) {
        text = skip_separators(text);
        if (fold(*text) != fold(*name))
            return NULL;
        text++;
    }
    return text;
}

bool card_name_matches(const char *model, const char *name)
{
    if (!model)
        return false;
    for (const char *word = skip_separators(model); *word; word = skip_separators(word)) {
        const char *end = after_prefix(word, name);
        if (end && (!*end || is_separator(*end)))
            return true;
        while (*word && !is_separator(*word))
            word++;
    }
    return false;
}

bool card_name_matches_any(const char *model, const struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (card_name_matches(model, names->items[i]))
            return true;
    return false;
}

struct names card_name_keys(const struct names *names, struct arena *arena)
{
    struct names keys = {0};
    for (size_t i = 0; i < names->count; i++) {
        char key[LIMIT_NAME_BYTES + 1];
        size_t size = 0;
        for (const char *at = names->items[i]; *at && size < LIMIT_NAME_BYTES; at++)
            if (!is_separator(*at))
                key[size++] = (char)fold(*at);
        key[size] = '\0';
        if (size)
            names_add(&keys, arena, key);
    }
    struct status status;
    return !arena->failed && names_settle(&keys, SIZE_MAX, "", &status) ? keys : (struct names){0};
}

static bool begins_with_key(const char *text, const struct names *keys)
{
    char key[LIMIT_NAME_BYTES + 1];
    for (size_t size = 0; *text && size < LIMIT_NAME_BYTES; text = skip_separators(text)) {
        key[size++] = (char)fold(*text++);
        key[size] = '\0';
        if ((!*text || is_separator(*text)) && names_contain(keys, key))
            return true;
    }
    return false;
}

bool card_name_matches_keys(const char *model, const struct names *keys)
{
    for (const char *at = model; at && *at; at++)
        if (!is_separator(*at) && (at == model || is_separator(at[-1])) &&
            begins_with_key(at, keys))
            return true;
    return false;
}

/* A chip may run on into letters ("H100SXM5") but not into digits ("A1000"). It may follow a run-on
 * vendor ("NVIDIAH100") but not a G, which makes it another chip ("GH200"). */
static bool names_chip(const char *model, const char *chip)
{
    for (const char *at = model; *at; at++) {
        if (is_separator(*at))
            continue;
        const char *end = after_prefix(at, chip);
        if (end && (*end < '0' || *end > '9') && (at == model || fold(at[-1]) != 'g'))
            return true;
    }
    return false;
}

const char *card_name_system(const char *model)
{
    for (size_t i = 0; model && i < COUNT_OF(system_chips); i++)
        if (names_chip(model, system_chips[i]))
            return system_names[i];
    return "";
}

bool card_name_check_system(const char *system, const char *field, struct status *status)
{
    int choice;
    return !system ||
           text_choose(system, system_names, COUNT_OF(system_names), field, &choice, status);
}
