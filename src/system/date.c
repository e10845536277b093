#include "system/date.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "model/text.h"

enum {
    DAY_SECONDS = 86400
};

/* Returns what follows the day, or NULL. */
static const char *scan_day(const char *text, struct tm *fields)
{
    static const char *const forms[] = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%d %b %Y",
                                        "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        *fields = (struct tm){0};
        const char *rest = strptime(text, forms[i], fields);
        struct tm normal = *fields; /* which turns 30 February into March */
        if (rest && fields->tm_year >= 70 && timegm(&normal) >= 0 &&
            normal.tm_mday == fields->tm_mday)
            return rest;
    }
    return NULL;
}

bool date_parse_day(const char *text, const char *field, int64_t *day, struct status *status)
{
    struct tm fields;
    const char *rest = scan_day(text, &fields);
    if (!rest || *rest)
        return status_fail(status, STATUS_INVALID,
                           "%s: \"%s\" is not a date such as 2026-03-01, with the year first",
                           field, text);
    *day = timegm(&fields) / DAY_SECONDS;
    return true;
}

static const char *scan_clock(const char *text, struct tm *fields, int *ms)
{
    const char *rest = strptime(text + (*text == 'T' || *text == 't'), " %H:%M", fields);
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", fields);
    if (rest && (*rest == '.' || *rest == ','))
        for (int place = 100; isdigit((unsigned char)*++rest); place /= 10)
            *ms += (*rest - '0') * place;
    return rest ? rest + strspn(rest, " ") : NULL;
}

static bool apply_zone(const char *zone, struct tm *fields, int64_t *seconds)
{
    if (!*zone) {
        fields->tm_isdst = -1;
        *seconds = mktime(fields);
        return true;
    }
    struct tm offset = {0};
    bool is_utc = text_equal_nocase(zone, "Z") || text_equal_nocase(zone, "UTC");
    const char *rest = is_utc ? "" : strptime(zone, "%z", &offset);
    *seconds = timegm(fields) - offset.tm_gmtoff;
    return rest && !*rest;
}

bool date_parse_time(const char *text, const char *field, int64_t *wall_ms, struct status *status)
{
    struct tm fields;
    int ms = 0;
    int64_t seconds;
    const char *rest = scan_day(text, &fields);
    rest = rest ? scan_clock(rest, &fields, &ms) : NULL;
    if (!rest || !apply_zone(rest, &fields, &seconds))
        return status_fail(status, STATUS_INVALID,
                           "%s: \"%s\" is not a time such as 2026-03-01T14:30:00Z", field, text);
    *wall_ms = seconds * 1000 + ms;
    return true;
}
