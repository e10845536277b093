#include <errno.h>
#include <string.h>

#include "cli/describe.h"
#include "cli/fields.h"
#include "cli/rule_effects.h"
#include "cli/rules_file.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "wire/rule_json.h"

static const char *rule_path(struct invocation *call)
{
    return client_path(call->arena, "/v1/rules/%s", verb_operand(call, 1));
}

/* An expression in a file may have several lines. */
static const char *on_one_line(struct invocation *call, const char *text)
{
    const char *line = "";
    while (*(text += strspn(text, " \t\r\n"))) {
        int length = (int)strcspn(text, "\t\r\n");
        line = display_join(call, line, " ", display_format(call, "%.*s", length, text));
        text += length;
    }
    return line;
}

static const char *kind_of(struct json rule)
{
    int kind = 0;
    while (kind + 1 < SITE_KIND_COUNT &&
           !json_present(json_get(rule, site_kind_name((enum site_kind)kind))))
        kind++;
    return site_kind_name((enum site_kind)kind);
}

static const char *weight_of(struct invocation *call, struct json rule)
{
    double weight = json_number(json_get(rule, "weight"), 1);
    return weight != 1 ? display_format(call, "%.15g", weight) : "";
}

static void describe_lines(struct invocation *call, const char *name, const char *text)
{
    for (; *(text += strspn(text, "\r\n")); name = "") {
        int length = (int)strcspn(text, "\r\n");
        describe_field(name, display_format(call, "%.*s", length, text));
        text += length;
    }
}

static bool print_rule(struct invocation *call, bool with_effect)
{
    struct json rule;
    if (!session_ask(call, "GET",
                     session_query_switch(call, rule_path(call), "effect", with_effect), &rule))
        return false;
    if (call->json)
        return session_print_json(call, rule);
    describe_field("Rule", member_text(rule, "name"));
    describe_field("Kind", kind_of(rule));
    describe_lines(call, "Expression", member_text(rule, kind_of(rule)));
    describe_lines(call, "When", member_text(rule, "when"));
    describe_field("Message", member_text(rule, "message"));
    describe_field("Chains", display_list(call, json_get(rule, "chains"), SIZE_MAX));
    describe_field("Weight", weight_of(call, rule));
    if (!with_effect)
        return true;
    putchar('\n');
    return describe_effect(call, json_required(json_get(rule, "effect")), true);
}

static bool get(struct invocation *call)
{
    return print_rule(call, false);
}

static bool show(struct invocation *call)
{
    return print_rule(call, true);
}

static bool list(struct invocation *call)
{
    struct json answer;
    if (verb_operand(call, 1))
        return get(call);
    if (!session_ask(call, "GET", "/v1/rules", &answer))
        return false;
    struct listing listing =
        listing_open(call, "rules", "RULE, KIND, CHAINS?, >WEIGHT?, WHEN?, EXPRESSION");
    struct table *table = &listing.table;
    for (struct json rule = json_items(json_required(json_get(answer, "rules")));
         json_step(&rule);) {
        if (listing_take_json(&listing, rule))
            continue;
        table_member(table, rule, "name");
        table_text(table, kind_of(rule));
        table_unusual(table, display_list(call, json_get(rule, "chains"), SIZE_MAX), DEFAULT_CHAIN);
        table_text(table, weight_of(call, rule));
        table_text(table, on_one_line(call, member_text(rule, "when")));
        table_text(table, on_one_line(call, member_text(rule, kind_of(rule))));
    }
    return listing_finish(&listing, true);
}

static bool put(struct invocation *call, const char *path, struct json *answer)
{
    return session_change(call, "PUT",
                          session_query_switch(call, path, "dry_run", flag_given(call, "dry-run")),
                          answer);
}

static bool end_dry_run(void)
{
    putchar('\n');
    say("This was a dry run, so nothing has changed.");
    return true;
}

static const struct field alias_fields[] = {
    {FIELD_OF(site_rule, chains), .flag = {"chains", "NAME,...", .help = "the same as --chain"}},
};

static const struct record_type aliases = {RECORD_OF(site_rule, alias_fields)};

static bool read_rule(struct invocation *call, struct site_rule *rule)
{
    record_init(&site_rule_record, rule);
    rule->name = verb_operand(call, 1);
    if (!flag_exclude(call, "chain", "chains") ||
        !fields_apply(call, &site_rule_record, rule, call->arena) ||
        !fields_apply(call, &aliases, rule, call->arena))
        return false;
    int given = 0;
    for (int kind = 0; kind < SITE_KIND_COUNT; kind++)
        given += rule->expressions[kind] != NULL;
    if (given != 1)
        return verb_misuse(call, "expected exactly one of --request, --host, --card, --placement "
                                 "and --prefer");
    return record_check(&site_rule_record, rule, call->arena, &call->status) ||
           verb_blame_usage(call);
}

static bool set(struct invocation *call)
{
    struct site_rule rule = {0};
    struct json answer;
    if (!read_rule(call, &rule))
        return false;
    wire_write_rule(session_body(call), NULL, &rule);
    if (!put(call, rule_path(call), &answer))
        return rules_blame(call, &rule, 1);
    if (call->json)
        return session_print_json(call, answer);
    if (flag_given(call, "dry-run"))
        return describe_effect(call, json_required(json_get(answer, "effect")), false) &&
               end_dry_run();
    say("%s the rule %s.", call->session->http_status == 201 ? "Added" : "Replaced", rule.name);
    return true;
}

static bool remove_rule(struct invocation *call)
{
    return session_delete(call, rule_path(call),
                          display_format(call, "Removed the rule %s.", verb_operand(call, 1)));
}

/* The file is opened only once the answer is whole, so a server that is down costs nothing. */
static bool export(struct invocation *call)
{
    const char *path = verb_operand(call, 1);
    struct json site;
    if (!session_ask(call, "GET", "/v1/rules", &site))
        return false;
    json_required(json_get(site, "rules"));
    if (!session_understood(call))
        return false;
    if (!path || text_equal(path, "-"))
        return session_print_json(call, site);
    struct json_writer writer = {.indents = true};
    json_put_value(&writer, NULL, site);
    const char *text = json_writer_text(&writer, &call->status);
    FILE *file = text ? fopen(path, "w") : NULL;
    bool saved = file && fprintf(file, "%s\n", text) > 0;
    saved &= file && fclose(file) == 0;
    if (text && !saved)
        status_set(&call->status, STATUS_FAILED, "cannot write %s: %s", path, strerror(errno));
    json_writer_clear(&writer);
    if (!saved || call->json)
        return saved && session_print_json(call, site);
    say("Wrote %s and %s to %s.", display_count(call, (int64_t)member_count(site, "rules"), "rule"),
        display_count(call, (int64_t)member_count(site, "resources"), "resource"), path);
    return true;
}

/* Returns how many there are. */
static size_t say_differences(struct invocation *call, struct json differences, const char *noun)
{
    static const char *const words[][3] = {{"added", "Added", "Would add"},
                                           {"changed", "Changed", "Would change"},
                                           {"removed", "Removed", "Would remove"}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (struct json name = json_items(json_get(json_required(differences), words[i][0]));
             json_step(&name) && json_text(name); count++)
            say("%s the %s %s.", words[i][1 + flag_given(call, "dry-run")], noun, json_text(name));
    return count;
}

static bool apply(struct invocation *call)
{
    struct site_document site;
    struct json answer;
    if (!rules_file_read(call, verb_operand(call, 1), &site, session_body(call)))
        return false;
    if (!put(call, "/v1/rules", &answer))
        return rules_blame(call, site.rules, site.rule_count);
    if (call->json)
        return session_print_json(call, answer);
    size_t count = say_differences(call, json_get(answer, "rules"), "rule");
    if (count + say_differences(call, json_get(answer, "resources"), "resource") == 0) {
        say("The server already has exactly these.");
        return true;
    }
    for (struct json effect = json_items(json_get(answer, "effects")); json_step(&effect);) {
        putchar('\n');
        if (!describe_effect(call, effect, false))
            return false;
    }
    return !flag_given(call, "dry-run") || end_dry_run();
}

static const struct action {
    const char *word;
    bool (*run)(struct invocation *call);
    const char *operand; /* if it needs one */
    bool can_try;
} actions[] = {
    {"list", list, NULL, false},
    {"get", get, "NAME", false},
    {"show", show, "NAME", false},
    {"set", set, "NAME", true},
    {"remove", remove_rule, "NAME", false},
    {"export", export, NULL, false},
    {"apply", apply, "FILE", true},
    {"eval", rule_eval, "EXPR", false},
};

static bool run(struct invocation *call)
{
    const char *words[COUNT_OF(actions)];
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        words[i] = actions[i].word;
    int choice = 0;
    if (!verb_action(call, words, COUNT_OF(words), &choice))
        return false;
    const struct action *action = &actions[choice];
    if (action->operand && !verb_operand(call, 1))
        return verb_misuse(call, "expected %s", action->operand);
    if (action->run != set &&
        (fields_touched(call, &site_rule_record) || fields_touched(call, &aliases)))
        return verb_misuse(call, "only berth rule set takes the parts of a rule");
    if (!action->can_try && flag_given(call, "dry-run"))
        return verb_misuse(call, "--dry-run: is for berth rule set and berth rule apply");
    return action->run(call);
}

static const struct option_spec options[] = {
    {"dry-run", NULL, "store nothing, and say what it would close and who would break it", false},
    {0},
};

static const struct record_flags rule_flags[] = {
    {&site_rule_record, false}, {&aliases, false}, {0}};

const struct verb rule_verb = {
    {.name = "berth rule",
     .operands = "[list | get|show|set|remove NAME | export [FILE] | apply FILE | eval EXPR]",
     .summary = "List, set or remove the site's own rules, or keep them in a file.",
     .details = "set takes one expression in a subset of CEL, and replaces the whole rule of\n"
                "that name. A rule binds at once, and releases nothing; berth check lists the\n"
                "holders that break one.\n"
                "show is get with what the rule closes now, and who breaks it.\n"
                "export writes the rules and counted resources as JSON. apply makes the server's\n"
                "equal to such a file, all or nothing, so it removes those that the file lacks.\n"
                "eval needs no server, and prints the value of an expression as JSON.\n",
     .examples = "berth rule set small --request 'request.gpus <= 4' --dry-run\n"
                 "berth rule set cheap --prefer 'host.zone == \"north\"' --chain batch\n"
                 "berth rule export rules.json\n"
                 "berth rule apply rules.json --dry-run\n"
                 "berth rule eval -- '[1, 2].map(n, n * 2)'\n",
     .most_operands = 2,
     .records = rule_flags,
     .options = {options, reason_option}},
    .run = run,
};
