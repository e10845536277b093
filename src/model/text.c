#include "model/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "model/limits.h"

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_equal_nocase(const char *a, const char *b)
{
    return a && b ? strcasecmp(a, b) == 0 : a == b;
}

bool text_begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_compare_items(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The length of the character at `bytes`, or 0 if it is malformed. The C library can tell only
 * under a UTF-8 locale, which a library must not set. */
static size_t character_length(const char *bytes, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*bytes;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || length > size)
        return 0;
    uint32_t point = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        point = point << 6 | ((unsigned char)bytes[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < least[length] || point > 0x10FFFF || surrogate ? 0 : length;
}

bool text_is_utf8(const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t length = character_length(bytes + at, size - at);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

size_t text_odd_space(const char *text)
{
    static const char *const spaces[] = {"\u00A0", "\u00AD", "\u2000", "\u2001", "\u2002", "\u2003",
                                         "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009",
                                         "\u200A", "\u200B", "\u200E", "\u200F", "\u202F", "\u205F",
                                         "\u2060", "\u3000", "\uFEFF"};
    for (size_t i = 0; (unsigned char)*text >= 0xC2 && i < COUNT_OF(spaces); i++)
        if (text_begins(text, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static size_t space_length(const char *text)
{
    return *text == ' ' || (*text >= '\t' && *text <= '\r') ? 1 : text_odd_space(text);
}

char *text_trim(char *text)
{
    for (size_t length; (length = space_length(text));)
        text += length;
    char *end = text;
    for (char *at = text; *at;) {
        size_t length = space_length(at);
        at += length ? length : 1;
        end = length ? end : at;
    }
    *end = '\0';
    return text;
}

static bool has_control(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < 0x20 || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0))
            return true;
    return false;
}

static bool is_printable_ascii(const char *text, size_t size)
{
    bool printable = true;
    for (size_t i = 0; i < size; i++)
        printable &= text[i] >= ' ' && text[i] <= '~';
    return printable;
}

static bool check_text(const char *text, size_t limit, const char *field, struct status *status)
{
    size_t size = strlen(text);
    if (size > limit)
        return status_fail(status, STATUS_INVALID, "%s: has %zu bytes; the limit is %zu", field,
                           size, limit);
    if (is_printable_ascii(text, size))
        return true;
    if (!text_is_utf8(text, size))
        return status_fail(status, STATUS_INVALID, "%s: is not UTF-8 text", field);
    if (has_control(text))
        return status_fail(status, STATUS_INVALID, "%s: has a control character", field);
    return true;
}

bool text_check_name(const char *text, const char *field, struct status *status)
{
    if (text && !*text)
        return status_fail(status, STATUS_INVALID, "%s: must not be empty", field);
    return !text || check_text(text, LIMIT_NAME_BYTES, field, status);
}

bool text_require_name(const char *text, const char *field, struct status *status)
{
    if (!text)
        return status_fail(status, STATUS_INVALID, "%s: is required", field);
    return text_check_name(text, field, status);
}

bool text_check_prose(const char *text, const char *field, struct status *status)
{
    return !text || check_text(text, LIMIT_TEXT_BYTES, field, status);
}

bool number_check(int64_t value, int64_t least, int64_t most, const char *field,
                  struct status *status)
{
    if (value >= least && value <= most)
        return true;
    return status_fail(status, STATUS_INVALID, "%s: must be from %s to %s, not %s", field,
                       text_grouped(least).text, text_grouped(most).text, text_grouped(value).text);
}

bool text_choose(const char *text, const char *const *words, size_t count, const char *field,
                 int *choice, struct status *status)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(text, words[i]) == 0) {
            *choice = (int)i;
            return true;
        }
    }
    status_set(status, STATUS_INVALID, "%s: \"%s\" is not one of", field, text);
    for (size_t i = 0; i < count; i++)
        text_append(status->detail, sizeof status->detail, "%s %s", i ? "," : "", words[i]);
    return false;
}

void text_vappend(char *buffer, size_t size, const char *format, va_list arguments)
{
    size_t used = strlen(buffer);
    int wanted = vsnprintf(buffer + used, size - used, format, arguments);
    if (wanted < 0 || used + (size_t)wanted < size || size < 2)
        return;
    size_t last = size - 2;
    while (last > used && is_continuation(buffer[last]))
        last--;
    if (character_length(buffer + last, size - 1 - last) == 0)
        buffer[last] = '\0';
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vappend(buffer, size, format, arguments);
    va_end(arguments);
}

void text_append_command(char *buffer, size_t size, const char *verb, const char *operand,
                         const char *flags)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+";
    const bool is_like_flag = *operand == '-';
    const char *quote = operand[strspn(operand, plain)] ? "'" : "";
    text_append(buffer, size, "berth %s%s%s %s", verb, is_like_flag ? flags : "",
                is_like_flag ? " --" : "", quote);
    for (const char *at = operand; *at; at += *at == '\'') {
        int length = (int)strcspn(at, "'");
        text_append(buffer, size, "%.*s%s", length, at, at[length] ? "'\\''" : "");
        at += length;
    }
    text_append(buffer, size, "%s%s", quote, is_like_flag ? "" : flags);
}

struct number_text text_grouped(int64_t value)
{
    if (value > -1000 && value < 1000) {
        struct number_text number;
        snprintf(number.text, sizeof number.text, "%" PRId64, value);
        return number;
    }
    struct number_text number = text_grouped(value / 1000);
    text_append(number.text, sizeof number.text, ",%03d", abs((int)(value % 1000)));
    return number;
}

struct number_text text_thousandths(int64_t value)
{
    struct number_text number;
    snprintf(number.text, sizeof number.text, "%.15g", (double)value / 1000);
    return number;
}

struct number_text text_mib(int64_t mib)
{
    static const char *const units[] = {"MiB", "GiB", "TiB"};
    size_t step = COUNT_OF(units) - 1;
    int64_t unit = INT64_C(1) << 20;
    for (; step > 0 && (mib < unit || mib % (unit / 2)); step--)
        unit /= 1024;
    struct number_text size = text_grouped(mib / unit);
    text_append(size.text, sizeof size.text, "%s %s", mib % unit ? ".5" : "", units[step]);
    return size;
}

struct number_text text_time(int64_t wall_ms)
{
    struct number_text time = {""};
    struct tm fields = {0};
    gmtime_r(&(time_t){wall_ms / 1000}, &fields);
    strftime(time.text, sizeof time.text, "%F %T UTC", &fields);
    return time;
}

struct number_text text_duration(int64_t seconds)
{
    static const struct {
        char letter;
        int64_t seconds;
    } units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
    struct number_text duration = {""};
    for (size_t i = 0; i < COUNT_OF(units); seconds %= units[i++].seconds)
        if (seconds >= units[i].seconds || (units[i].seconds == 1 && !*duration.text))
            text_append(duration.text, sizeof duration.text, "%lld%c",
                        (long long)(seconds / units[i].seconds), units[i].letter);
    return duration;
}

const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
