#include "cli/conditions.h"

#include <ctype.h>

#include "cli/describe.h"
#include "cli/session.h"
#include "model/condition.h"
#include "system/clock.h"

enum {
    ADVICE_WIDTH = 76
};

static bool holds(struct json host, enum condition condition)
{
    const char *state = member_text(host, "state");
    const char *platform = member_text(host, "platform_state");
    bool is_cordoned = json_flag(json_get(host, "cordoned"), false);
    struct json window = json_get(host, "window");
    /* An older server tells of a stale or unreconciled host only by its state. */
    switch (condition) {
    case CONDITION_CORDONED:
        return is_cordoned;
    case CONDITION_PLATFORM_CORDONED:
        return text_equal(platform, "cordoned");
    case CONDITION_UNRECONCILED:
        return json_flag(json_get(host, "unreconciled"), text_equal(state, "unreconciled"));
    case CONDITION_STALE:
        return json_present(json_get(host, "silent_since")) ||
               (text_equal(state, "stale") && !text_equal(platform, "not_ready"));
    case CONDITION_PLATFORM_NOT_READY:
        return text_equal(platform, "not_ready");
    case CONDITION_DISCOVERING:
        return json_flag(json_get(host, "discovering"), false);
    default:
        return json_present(window) &&
               (!is_cordoned || json_time_ms(json_get(window, "from"), 0) > clock_now().wall_ms);
    }
}

bool conditions_include_state(struct json host, enum host_state state)
{
    return text_equal(member_text(host, "state"), host_state_names[state]) ||
           (state == HOST_STALE &&
            (holds(host, CONDITION_STALE) || holds(host, CONDITION_PLATFORM_NOT_READY))) ||
           (state == HOST_UNRECONCILED && holds(host, CONDITION_UNRECONCILED)) ||
           (state == HOST_DISCOVERING && holds(host, CONDITION_DISCOVERING));
}

const char *conditions_list(struct invocation *call, struct json host)
{
    const char *text = "";
    for (enum condition condition = 0; condition < CONDITION_COUNT; condition++)
        if (holds(host, condition))
            text = display_join(call, text, " and ", condition_kinds[condition].label);
    return text;
}

static const char *with_time(struct invocation *call, struct json host, enum condition condition,
                             int64_t cordoned_ms)
{
    const char *label = condition_kinds[condition].label;
    if (condition == CONDITION_MAINTENANCE)
        return display_join(call, label, " from ",
                            display_time(call, json_get(json_get(host, "window"), "from")));
    int64_t since_ms = condition == CONDITION_STALE
                           ? json_time_ms(json_get(host, "silent_since"), 0)
                       : condition == CONDITION_CORDONED ? cordoned_ms
                                                         : 0;
    return display_join(call, label, " since ", display_wall_time(call, since_ms));
}

const char *conditions_note(struct invocation *call, struct json host)
{
    const char *text = member_text(host, "cordon_reason");
    for (enum condition condition = 0; condition < CONDITION_MAINTENANCE; condition++) {
        const char *words = holds(host, condition) ? with_time(call, host, condition, 0) : "";
        if (!text_equal(words, member_text(host, "state")))
            text = display_join(call, text, "; ", words);
    }
    return display_join(call, text, "; ", describe_window(call, host));
}

bool conditions_fetch_cordon_time(struct invocation *call, const char *host, int64_t *since_ms)
{
    *since_ms = 0;
    const char *newest =
        display_format(call, "/v1/events?newest=true&limit=%d", CORDON_SINCE_EVENTS);
    struct json page;
    if (!session_ask(call, "GET", client_query(call->arena, newest, "host", host), &page))
        return false;
    for (struct json event = json_items(json_get(page, "events")); json_step(&event);)
        *since_ms = cordon_since(
            *since_ms, &(struct log_event){.time_ms = json_time_ms(json_get(event, "time"), 0),
                                           .action = member_text(event, "action"),
                                           .detail = json_text(json_get(event, "detail"))});
    return true;
}

/* Indented, and broken between words, but not within a `command`. */
static void say_advice(const char *text)
{
    while (*text) {
        int end = 0;
        bool is_quoted = false;
        for (int i = 0; (i <= ADVICE_WIDTH || !end) && (i == 0 || text[i - 1]); i++) {
            is_quoted ^= text[i] == '`';
            end = !text[i] || (text[i] == ' ' && !is_quoted) ? i : end;
        }
        say("  %.*s", end, text);
        text += end + (text[end] == ' ');
    }
}

void conditions_explain(struct invocation *call, struct json host, int64_t cordoned_ms)
{
    for (enum condition condition = 0; condition < CONDITION_COUNT; condition++) {
        if (!holds(host, condition))
            continue;
        putchar('\n');
        const char *heading = with_time(call, host, condition, cordoned_ms);
        say("%c%s:", toupper((unsigned char)*heading), heading + (*heading != '\0'));
        say_advice(condition_kinds[condition].advice);
    }
}
