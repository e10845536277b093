#include "wire/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "model/text.h"

struct timestamp timestamp_format(int64_t wall_ms)
{
    int fraction_ms = (int)((wall_ms % 1000 + 1000) % 1000);
    time_t seconds = (wall_ms - fraction_ms) / 1000;
    struct tm time = {0};
    gmtime_r(&seconds, &time);
    struct timestamp stamp = {""};
    text_append(stamp.text, sizeof stamp.text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ",
                time.tm_year + 1900, time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                time.tm_sec, fraction_ms);
    return stamp;
}

/* Whether the text begins like the pattern, in which 0 stands for any digit. strptime alone would
 * also take spaces and short numbers. */
static bool has_shape(const char *text, const char *pattern)
{
    for (; *pattern; text++, pattern++)
        if (*pattern == '0' ? !isdigit((unsigned char)*text) : *text != *pattern)
            return false;
    return true;
}

/* Each returns the rest of the text, or NULL. */
static const char *read_day(const char *text, int64_t *midnight_ms)
{
    struct tm date = {0};
    const char *rest = has_shape(text, "0000-00-00") ? strptime(text, "%Y-%m-%d", &date) : NULL;
    int month = date.tm_mon;
    *midnight_ms = timegm(&date) * INT64_C(1000);
    return date.tm_mon == month ? rest : NULL; /* timegm turns 30 February into March */
}

static const char *read_clock(const char *text, int64_t *time_ms)
{
    struct tm clock = {0};
    const char *rest = has_shape(text, "00:00:00") ? strptime(text, "%H:%M:%S", &clock) : NULL;
    *time_ms = ((clock.tm_hour * 60 + clock.tm_min) * 60 + clock.tm_sec) * INT64_C(1000);
    if (!rest || !has_shape(rest, ".0"))
        return rest;
    for (int64_t unit_ms = 100; isdigit((unsigned char)*++rest); unit_ms /= 10)
        *time_ms += (*rest - '0') * unit_ms;
    return rest;
}

static const char *read_offset(const char *text, int64_t *offset_ms)
{
    *offset_ms = 0;
    if (*text == 'Z' || *text == 'z')
        return text + 1;
    if (!has_shape(text, "+00:00") && !has_shape(text, "-00:00"))
        return NULL;
    struct tm offset = {0};
    const char *rest = strptime(text + 1, "%H:%M", &offset);
    *offset_ms = (offset.tm_hour * 60 + offset.tm_min) * INT64_C(60000) * (*text == '-' ? -1 : 1);
    return rest;
}

bool timestamp_parse(const char *text, int64_t *wall_ms)
{
    int64_t midnight_ms, time_ms, offset_ms;
    text = read_day(text, &midnight_ms);
    if (!text || !*text || !strchr("Tt ", *text))
        return false;
    text = read_clock(text + 1, &time_ms);
    if (!text)
        return false;
    text = read_offset(text, &offset_ms);
    if (!text || *text)
        return false;
    *wall_ms = midnight_ms + time_ms - offset_ms;
    return true;
}
