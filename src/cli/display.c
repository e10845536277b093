#include "cli/display.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model/limits.h"
#include "system/clock.h"
#include "system/units.h"

const char *display_format(struct invocation *call, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    const char *kept = arena_text(call->arena, text);
    free(text);
    call->arena->failed |= !kept;
    return kept ? kept : "";
}

const char *display_join(struct invocation *call, const char *first, const char *separator,
                         const char *second)
{
    if (!*first || !*second)
        return *first ? first : second;
    return display_format(call, "%s%s%s", first, separator, second);
}

const char *member_text(struct json object, const char *key)
{
    const char *text = json_text(json_get(object, key));
    return text ? text : "";
}

int64_t member_amount(struct json object, const char *key)
{
    return json_amount(json_get(object, key));
}

size_t member_count(struct json object, const char *key)
{
    return json_count(json_get(object, key), SIZE_MAX);
}

const char *display_count(struct invocation *call, int64_t count, const char *noun)
{
    return display_format(call, "%s %s%s", text_grouped(count).text, noun, text_plural(count));
}

const char *display_code(struct invocation *call, const char *code, char between)
{
    char *words = arena_copy(call->arena, code, strlen(code) + 1, 1);
    for (char *at = words; at && (at = strchr(at, '_')); at++)
        *at = between;
    return words ? words : "";
}

const char *display_size(struct invocation *call, int64_t mib)
{
    return display_format(call, "%s", units_mib_text(mib).text);
}

const char *display_exact_size(struct invocation *call, int64_t mib)
{
    return display_format(call, "%s", text_mib(mib).text);
}

const char *display_size_of(struct invocation *call, int64_t part_mib, int64_t total_mib)
{
    if (!total_mib)
        return "";
    if (total_mib < 1024)
        return display_format(call, "%s/%s MiB", text_grouped(part_mib).text,
                              text_grouped(total_mib).text);
    const int64_t total_tenths = total_mib * 10 / 1024, part_tenths = (part_mib * 10 + 1023) / 1024;
    const int64_t shown =
        part_mib <= total_mib ? amount_min(part_tenths, total_tenths) : part_tenths;
    return display_format(call, "%s/%s GiB", text_thousandths(shown * 100).text,
                          text_thousandths(total_tenths * 100).text);
}

const char *display_cores_of(struct invocation *call, int64_t part_milli, int64_t total_milli)
{
    if (!total_milli)
        return "";
    return display_format(call, "%s/%s", text_thousandths(part_milli).text,
                          text_thousandths(total_milli).text);
}

const char *display_reading(struct invocation *call, struct json reading, const char *unit)
{
    return json_present(reading) ? display_format(call, "%.0f%s", json_number(reading, 0), unit)
                                 : "";
}

const char *display_list(struct invocation *call, struct json array, size_t most)
{
    const char *list = "";
    size_t count = 0;
    for (struct json item = json_items(array); json_step(&item);)
        if (count++ < most && json_text(item))
            list = display_join(call, list, ", ", json_text(item));
    if (count <= most)
        return list;
    return display_format(call, "%s and %s more", list, text_grouped((int64_t)(count - most)).text);
}

const char *display_choices(struct invocation *call, const char *const *choices)
{
    const char *list = "";
    for (; *choices; choices++)
        list = display_join(call, list, choices[1] ? ", " : " or ", *choices);
    return list;
}

const char *display_labels(struct invocation *call, struct json object)
{
    const char *list = "";
    for (struct json label = json_members(object); json_step(&label) && json_text(label);)
        list = display_join(call, list, ", ",
                            display_format(call, "%s=%s", label.key, json_text(label)));
    return list;
}

const char *display_time(struct invocation *call, struct json time)
{
    return display_wall_time(call, json_time_ms(time, 0));
}

const char *display_wall_time(struct invocation *call, int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm fields;
    char text[32];
    if (!seconds || !localtime_r(&seconds, &fields) ||
        !strftime(text, sizeof text, "%F %T", &fields))
        return "";
    return display_format(call, "%s", text);
}

const char *display_distance(struct invocation *call, struct json time)
{
    if (!json_present(time))
        return "";
    int64_t distance_ms = llabs(json_time_ms(time, 0) - clock_now().wall_ms);
    return display_format(call, "%s", units_duration_text(distance_ms + 500).text);
}
