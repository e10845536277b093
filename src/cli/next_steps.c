#include "cli/next_steps.h"

#include <string.h>

#include "cli/display.h"
#include "cli/session.h"
#include "system/request_command.h"
#include "wire/record_json.h"

/* A command must reach the same server as this one did. */
static struct flag_list connection_flags(struct invocation *call)
{
    static const char *const names[] = {"server", "token-file", "ca-file"};
    struct flag_list flags = {.items =
                                  arena_array(call->arena, COUNT_OF(names), sizeof *flags.items)};
    for (size_t i = 0; flags.items && i < COUNT_OF(names); i++)
        if (flag_given(call, names[i]))
            flags.items[flags.count++] = (struct label){names[i], flag_text(call, names[i])};
    return flags;
}

static const char *describe_wait(struct invocation *call, struct json step)
{
    const char *reason = member_text(step, "detail");
    const char *start = display_time(call, json_get(step, "start_estimate"));
    int64_t position = member_amount(step, "position");
    if (!position)
        return display_format(call, "Join the queue, and start at once: %s.", reason);
    return display_format(call, "Wait as number %s in the queue, %s%s: %s.",
                          text_grouped(position).text,
                          *start ? "to start at about " : "with no estimate", start, reason);
}

/* "" for an action that this build does not know. */
static const char *describe_step(struct invocation *call, struct json step)
{
    const char *action = member_text(step, "action"), *detail = member_text(step, "detail");
    return text_equal(action, "queue")       ? describe_wait(call, step)
           : text_equal(action, "plan")      ? display_format(call, "Make room, with %s.", detail)
           : text_equal(action, "seek_plan") ? "See whether moves or evictions would make room."
           : text_equal(action, "change")    ? display_format(call, "Ask for %s.", detail)
                                             : "";
}

static const char *command_of(struct invocation *call, const char *id, struct json step)
{
    const char *json = session_keep(call, json_get(step, "request"));
    struct request *request = json ? wire_parse_request(json, strlen(json), &call->status) : NULL;
    const char *action = member_text(step, "action");
    const char *verb =
        text_equal(action, "plan") || text_equal(action, "seek_plan") ? "plan" : "place";
    const char *command =
        request ? request_command(verb, id, request, json, connection_flags(call), call->arena)
                : "";
    request_free(request);
    return command;
}

static const char *describe_advice(struct invocation *call, const char *id, struct json advice)
{
    const char *text =
        display_format(call, "\n%s\n", terminal_escape(call->arena, member_text(advice, "detail")));
    for (struct json step = json_items(json_get(advice, "steps")); json_step(&step);) {
        const char *line = terminal_escape(call->arena, describe_step(call, step));
        if (*line)
            text = display_format(call, "%s\n%s\n  %s\n", text, line, command_of(call, id, step));
    }
    return text;
}

const char *next_steps(struct invocation *call, const char *id, const char *request,
                       bool seeks_plan)
{
    if (call->json || !request)
        return "";
    struct session session = {.client = call->session->client};
    struct invocation aside = *call;
    aside.session = &session;
    json_put_raw(session_body(&aside), NULL, request, strlen(request));
    const char *path = session_query_switch(call, "/v1/advice", "plan", seeks_plan);
    struct json advice;
    const char *text = session_ask(&aside, "POST", path, &advice) &&
                               !text_equal(member_text(advice, "verdict"), "fits")
                           ? describe_advice(&aside, id ? id : "NAME", advice)
                           : "";
    session.client = NULL;
    session_close(&session);
    return text;
}
