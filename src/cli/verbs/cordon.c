#include "cli/display.h"
#include "cli/session.h"
#include "cli/time_flags.h"
#include "cli/verbs.h"
#include "system/clock.h"

static void tell_obstacles(struct invocation *call, struct json obstacles)
{
    static const struct label lines[] = {
        {"allocations", "In its way, with no lease that ends in time"},
        {"bookings", "Booked for that time"},
        {"cordoned", "Cordoned without an end, which this does not lift"},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (member_count(obstacles, lines[i].key))
            say("%s: %s.", lines[i].value,
                display_list(call, json_get(obstacles, lines[i].key), SIZE_MAX));
    if (json_present(obstacles) && !member_count(obstacles, "allocations") &&
        !member_count(obstacles, "bookings"))
        say("No holder or booking is in its way.");
}

/* What a verb asks and says, beside the hosts or cards. */
struct order {
    const char *action;
    const char *done;
    struct span window; /* either end may be 0 */
};

static const char *describe_times(struct invocation *call, struct span window)
{
    const char *text = "";
    if (window.from_ms)
        text = display_format(call, " from %s", display_wall_time(call, window.from_ms));
    if (window.until_ms)
        text = display_format(call, "%s until %s", text, display_wall_time(call, window.until_ms));
    return text;
}

static bool send_order(struct invocation *call, const struct order *order,
                       const struct names *devices, struct json *answer)
{
    const char *host = verb_operand(call, 0);
    struct labels selector = {0};
    if (!flag_labels(call, "label", &selector, call->arena))
        return false;
    struct json_writer *body = session_body(call);
    json_begin_object(body, NULL);
    if (!host)
        json_put_labels(body, "labels", &selector);
    json_offer_names(body, "devices", devices);
    if (order->window.from_ms)
        json_put_time(body, "from", order->window.from_ms);
    if (order->window.until_ms)
        json_put_time(body, "until", order->window.until_ms);
    if (text_equal(order->action, "uncordon") && flag_given(call, "window"))
        json_put_flag(body, "window", true);
    json_end_object(body);
    const char *path = host ? client_path(call->arena, "/v1/hosts/%s/%s", host, order->action)
                            : client_path(call->arena, "/v1/%s", order->action);
    return session_change(call, "POST", path, answer);
}

static const char *describe_subject(struct invocation *call, const struct names *devices,
                                    struct json answer)
{
    if (!verb_operand(call, 0))
        return display_join(
            call, display_count(call, (int64_t)member_count(answer, "hosts"), "host"), ": ",
            display_list(call, json_get(answer, "hosts"), NAMES_IN_A_SENTENCE));
    const char *ids = "";
    for (size_t i = 0; i < devices->count; i++)
        ids = display_join(call, ids, ", ", devices->items[i]);
    return display_join(call, ids, " of ", verb_operand(call, 0));
}

static bool change(struct invocation *call, const struct order *order)
{
    const struct names operands = call->options.operands;
    if (flag_given(call, "label") == (operands.count > 0))
        return verb_misuse(call, "expected either HOST or --label");
    const struct names devices =
        operands.count ? (struct names){operands.items + 1, operands.count - 1} : operands;
    struct json answer;
    if (!send_order(call, order, &devices, &answer) ||
        (call->json && !session_print_json(call, answer)))
        return false;
    if (!operands.count && !member_count(answer, "hosts"))
        return status_fail(&call->status, STATUS_NOT_FOUND, "no host has these labels");
    if (!call->json) {
        say("%s %s%s.", order->done, describe_subject(call, &devices, answer),
            describe_times(call, order->window));
        tell_obstacles(call, json_get(answer, "in_the_way"));
    }
    return true;
}

static bool cordon(struct invocation *call)
{
    struct order order = {"cordon", .done = "Cordoned"};
    if (!flag_span(call, &order.window))
        return false;
    if (order.window.from_ms > clock_now().wall_ms)
        order.done = "Will cordon";
    return change(call, &order);
}

static bool uncordon(struct invocation *call)
{
    const char *done = flag_given(call, "window") ? "Cancelled any window of" : "Uncordoned";
    return change(call, &(struct order){"uncordon", .done = done});
}

static const struct option_spec options[] = {
    {"label", "KEY=VALUE,...", "every host with these labels", true},
    {0},
};

static const struct option_spec uncordon_options[] = {
    {"window", NULL, "only cancel the window, and leave a cordon that has no end", false},
    {0},
};

const struct verb cordon_verb = {
    {.name = "berth cordon",
     .operands = "[HOST [DEVICE...]]",
     .summary = "Keep new work off hosts or cards.",
     .details = "What runs there stays. A cordon outlasts restarts and new registrations.\n"
                "With a start or an end it is a window, which takes the place of an earlier one:\n"
                "until it begins, only leases that end in time are placed there.\n",
     .examples = "berth cordon gpu-17 --reason \"fan replacement\"\n"
                 "berth cordon gpu-17 gpu3 --reason \"ECC errors\"\n"
                 "berth cordon --label rack=r1 --reason \"power work\"\n"
                 "berth cordon gpu-17 --from \"tomorrow 8:00\" --for 4h --reason firmware\n",
     .most_operands = SIZE_MAX,
     .options = {options, span_options, reason_option}},
    .run = cordon,
};

const struct verb uncordon_verb = {
    {.name = "berth uncordon",
     .operands = "[HOST [DEVICE...]]",
     .summary = "Let hosts or cards take work again.",
     .details = "Uncordoning a host leaves the cordons of its cards. It also declares a host's\n"
                "books right after a restore. Uncordoning a card clears its record of failures.\n"
                "Where there is no cordon to lift, it cancels the window that lies ahead.\n",
     .examples = "berth uncordon gpu-17\n"
                 "berth uncordon gpu-17 gpu3\n"
                 "berth uncordon --label rack=r1\n",
     .most_operands = SIZE_MAX,
     .options = {options, uncordon_options, reason_option}},
    .run = uncordon,
};
