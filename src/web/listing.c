#include "web/listing.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "model/limits.h"
#include "model/text.h"

bool listing_read_project(struct exchange *exchange, const char **project)
{
    bool is_none = false;
    if (!exchange_query_flag(exchange, "no_project", &is_none))
        return false;
    const char *asked = is_none ? "" : exchange_query(exchange, "project");
    if (!exchange_confine_project(exchange, &asked))
        return false;
    *project = arena_text(&exchange->arena, asked); /* a job may outlast its token */
    return !exchange->arena.failed || status_no_memory(&exchange->status);
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/* False for a text that is too long, or on a system without the locale. */
static bool to_lower(const char *text, wchar_t lower[LIMIT_TEXT_BYTES])
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    size_t length = mbstowcs(lower, text, LIMIT_TEXT_BYTES);
    for (size_t i = 0; length < LIMIT_TEXT_BYTES && i < length; i++)
        lower[i] = (wchar_t)towlower((wint_t)lower[i]);
    uselocale(before);
    return length < LIMIT_TEXT_BYTES;
}

static bool matches(const char *text, const char *word, bool is_whole)
{
    wchar_t lower_text[LIMIT_TEXT_BYTES], lower_word[LIMIT_TEXT_BYTES];
    if (!text)
        return false;
    if (is_ascii(word) || is_ascii(text) || !to_lower(text, lower_text) ||
        !to_lower(word, lower_word))
        return is_whole ? text_equal_nocase(text, word) : strcasestr(text, word) != NULL;
    return is_whole ? wcscmp(lower_text, lower_word) == 0 : wcsstr(lower_text, lower_word) != NULL;
}

bool search_equals(const char *text, const char *word)
{
    return matches(text, word, true);
}

bool search_contains(const char *text, const char *word)
{
    return matches(text, word, false);
}

bool screenful_read(struct exchange *exchange, struct screenful *screenful)
{
    return exchange_query_number(exchange, "skip", 0, INT32_MAX, &screenful->skip) &&
           exchange_query_number(exchange, "limit", 1, screenful->limit, &screenful->limit);
}
