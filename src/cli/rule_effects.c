#include "cli/rule_effects.h"

#include "cli/table.h"

enum {
    FEW_NAMES = 3
};

/* "2 of 4 hosts", or "" if none was tried. */
static const char *part_of(struct invocation *call, struct json closed, const char *key,
                           const char *noun)
{
    int64_t tried = member_amount(closed, "tried");
    return tried ? display_format(call, "%s of %s", text_grouped(member_amount(closed, key)).text,
                                  display_count(call, tried, noun))
                 : "";
}

static const char *closed_text(struct invocation *call, struct json effect, const char *key)
{
    return display_join(call, part_of(call, json_get(effect, "hosts"), key, "host"), " and ",
                        part_of(call, json_get(effect, "cards"), key, "card"));
}

static void say_closed(struct invocation *call, struct json effect, bool is_stored)
{
    const char *closes = is_stored ? "closes" : "would close";
    const char *closed = closed_text(call, effect, "closed");
    const char *to_all = closed_text(call, effect, "closed_to_all");
    const char *requests = display_list(call, json_get(effect, "tried_with"), FEW_NAMES);
    bool reads_request = json_flag(json_get(effect, "reads_request"), false);
    if (!*closed && reads_request)
        say("What it %s is not known: it had no host, or no request that it applies to, to be "
            "tried with.",
            closes);
    if (!*closed)
        return;
    if (text_equal(closed, to_all)) {
        say("It %s %s.", closes, closed);
    } else {
        say("To some requests it %s %s.", closes, closed);
        say("To all of them it %s %s.", closes, to_all);
    }
    if (reads_request)
        say("That depends on the request. It was tried with a bare one for one GPU%s%s.",
            *requests ? ", and with those of " : "", requests);
}

static bool print_closures(struct invocation *call, struct json effect)
{
    struct table table = table_open(call, "HOST, DEVICE?, CLOSED TO?, REASON");
    for (struct json closure = json_items(json_get(effect, "closures")); json_step(&closure);) {
        table_member(&table, closure, "host");
        table_member(&table, closure, "device");
        table_member(&table, closure, "allocation");
        table_member(&table, closure, "reason");
    }
    return table_print_below(&table, stdout);
}

bool describe_effect(struct invocation *call, struct json effect, bool is_stored)
{
    const char *kind = member_text(effect, "kind");
    int64_t failures = member_amount(effect, "failures");
    int64_t holders = member_amount(effect, "holders");
    int64_t breaches = member_amount(effect, "breach_count");
    if (!is_stored)
        say("%s is a valid %s rule.", member_text(effect, "rule"), kind);
    if (json_flag(json_get(effect, "cut_short"), false))
        say("It is too slow to be tried on the whole fleet, so these counts are of a part.");
    if (text_equal(kind, "host") || text_equal(kind, "card"))
        say_closed(call, effect, is_stored);
    else if (is_stored)
        say("A %s rule closes no host or card.", kind);
    if (failures)
        say("Its evaluation fails on %s, which counts as false.",
            display_count(call, failures, text_equal(kind, "card") ? "card" : "host"));
    if (!print_closures(call, effect))
        return false;
    if (holders && member_count(effect, "closures"))
        putchar('\n');
    if (breaches)
        say("%s of %s %s it. They keep their cards.", text_grouped(breaches).text,
            display_count(call, holders, "holder"),
            !is_stored      ? "would break"
            : breaches == 1 ? "breaks"
                            : "break");
    else if (holders)
        say("No holder %s it.", is_stored ? "breaks" : "would break");
    return describe_breaches(call, effect);
}

bool describe_breaches(struct invocation *call, struct json object)
{
    struct table table = table_open(call, "RULE, ALLOCATION, >INSTANCE?, HOST, REASON");
    for (struct json breach = json_items(json_get(object, "breaches")); json_step(&breach);) {
        table_member(&table, breach, "rule");
        table_member(&table, breach, "allocation");
        table_unusual(&table, text_grouped(member_amount(breach, "instance")).text, "0");
        table_member(&table, breach, "host");
        table_member(&table, breach, "reason");
    }
    if (!table_print_below(&table, stdout))
        return false;
    int64_t rest =
        member_amount(object, "breach_count") - (int64_t)member_count(object, "breaches");
    if (rest > 0)
        say("and %s more", text_grouped(rest).text);
    return true;
}
