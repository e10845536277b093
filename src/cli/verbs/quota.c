#include <string.h>

#include "cli/display.h"
#include "cli/fields.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "model/limits.h"
#include "model/quota.h"
#include "system/units.h"
#include "wire/field_json.h"

static const char headings[] = "PROJECT, LIMIT ON, >USED, >LIMIT";

static void add_row(struct table *table, struct json quota, const char *what, const char *used,
                    const char *limit)
{
    const char *project = member_text(quota, "project");
    const char *remark = json_flag(json_get(quota, "inherited"), false) ? "(by default)" : "";
    table_text(table, display_join(table->call, project, " ", remark));
    table_text(table, what);
    table_text(table, used);
    table_text(table, limit);
}

static void add_limit(struct table *table, struct json quota, const char *what, struct json limit,
                      struct json used, enum field_unit unit)
{
    add_row(table, quota, what, field_amount_text(unit, member_amount(used, limit.key)).text,
            field_amount_text(unit, json_amount(limit)).text);
}

static void add_budget(struct table *table, struct json quota, struct json limit)
{
    struct invocation *call = table->call;
    struct json used = json_get(quota, "used");
    const char *period = member_text(quota, "period");
    double ahead = json_number(json_get(used, "card_hours_ahead"), 0);
    add_row(table, quota,
            display_format(call, "card-hours a %s", *period ? period : period_names[PERIOD_MONTH]),
            display_format(call, "%.1f%s", json_number(json_get(used, "card_hours"), 0),
                           ahead > 0 ? display_format(call, " + %.1f ahead", ahead) : ""),
            text_grouped(json_amount(limit)).text);
}

static void add_field(struct table *table, struct json quota, const struct field *field,
                      struct json value)
{
    if (field->type == FIELD_ALLOWANCE)
        add_limit(table, quota, field->flag.name, value, json_get(quota, "used"), field->unit);
    else if (field->offset == offsetof(struct quota, card_hours))
        add_budget(table, quota, value);
    else if (field->unit == UNIT_SECONDS)
        add_row(table, quota, field->flag.name, "-", text_duration(json_amount(value)).text);
    else if (field->type != FIELD_CHOICE)
        add_row(table, quota, field->flag.name, "-",
                display_format(table->call, "%.10g", json_number(value, 0)));
}

static void add_quota(struct table *table, struct json quota)
{
    size_t cells_before = table->cells;
    for (struct json limit = json_members(json_get(quota, "cards")); json_step(&limit);) {
        const char *model = text_equal(limit.key, "*") ? "all" : limit.key;
        add_limit(table, quota, display_format(table->call, "%s cards", model), limit,
                  json_get(json_get(quota, "used"), "cards"), UNIT_NONE);
    }
    FIELD_FOREACH(field, &quota_record)
        if (field->flag.name && json_present(json_get(quota, field->name)))
            add_field(table, quota, field, json_get(quota, field->name));
    if (table->cells == cells_before)
        add_row(table, quota, "nothing", "-", "-");
}

static bool print_quota(struct invocation *call, struct json quota)
{
    if (call->json)
        return session_print_json(call, quota);
    struct table table = table_open(call, headings);
    add_quota(&table, quota);
    return table_print(&table, stdout);
}

static bool list(struct invocation *call, const char *path)
{
    struct json answer;
    if (!session_ask(call, "GET", path, &answer))
        return false;
    if (verb_operand(call, 1))
        return print_quota(call, answer);
    struct listing listing = listing_open(call, "quotas", headings);
    for (struct json quota = json_items(json_required(json_get(answer, "quotas")));
         json_step(&quota);)
        if (!listing_take_json(&listing, quota))
            add_quota(&listing.table, quota);
    return listing_finish(&listing, true);
}

/* "16" limits all cards, and "A100=8" one model. */
static bool read_card_flags(struct invocation *call, struct labels *limits)
{
    struct names given = {0};
    if (!flag_names(call, "cards", &given))
        return false;
    for (size_t i = 0; i < given.count; i++) {
        struct label limit = {"*", given.items[i]};
        if (strchr(limit.value, '=') && !flag_split(call, "cards", limit.value, &limit))
            return false;
        if (labels_get(limits, limit.key))
            return verb_misuse(call, "--cards: has two limits for %s", limit.key);
        labels_set(limits, call->arena, limit.key, limit.value);
    }
    return true;
}

static bool names_model(const struct labels *limits, const char *model)
{
    for (size_t i = 0; i < limits->count; i++)
        if (text_equal_nocase(limits->items[i].key, model))
            return true;
    return false;
}

static bool write_cards(struct invocation *call, struct json current, struct json_writer *body)
{
    struct labels limits = {0};
    if (!read_card_flags(call, &limits))
        return false;
    json_begin_object(body, "cards");
    for (struct json limit = json_members(current); json_step(&limit);)
        if (!names_model(&limits, limit.key))
            json_put_value(body, limit.key, limit);
    for (size_t i = 0; i < limits.count; i++) {
        int64_t cards;
        if (text_equal(limits.items[i].value, "none"))
            continue;
        if (!units_parse_integer(limits.items[i].value, 0, LIMIT_AMOUNT, "--cards", &cards,
                                 &call->status))
            return verb_blame_usage(call);
        json_put_integer(body, limits.items[i].key, cards);
    }
    json_end_object(body);
    return true;
}

static bool write_limit(struct invocation *call, const struct field *field, struct json current,
                        struct json_writer *body)
{
    const char *text = flag_text(call, field->flag.name);
    if (!text && json_present(current))
        json_put_value(body, field->name, current);
    if (!text)
        return true;
    if (text_equal(text, "none")) {
        json_put_null(body, field->name);
        return true;
    }
    struct quota given = {0};
    if (!units_parse_field(text, field, display_format(call, "--%s", field->flag.name), &given,
                           call->arena, &call->status))
        return verb_blame_usage(call);
    wire_write_field(body, field->name, field, &given, VIEW_GIVEN);
    return true;
}

static bool set(struct invocation *call, const char *path)
{
    struct json quota; /* without one, a problem document, which has none of a quota's fields */
    if (!session_ask(call, "GET", path, &quota) && !session_forgive_absence(call))
        return false;
    struct json_writer *body = session_body(call);
    json_begin_object(body, NULL);
    if (!write_cards(call, json_get(quota, "cards"), body))
        return false;
    FIELD_FOREACH(field, &quota_record)
        if (field->flag.name && !write_limit(call, field, json_get(quota, field->name), body))
            return false;
    json_end_object(body);
    return session_change(call, "PUT", path, &quota) && print_quota(call, quota);
}

static bool remove_quota(struct invocation *call, const char *path)
{
    return session_delete(
        call, path, display_format(call, "%s has no quota of its own now.", verb_operand(call, 1)));
}

static bool run(struct invocation *call)
{
    enum {
        LIST,
        SET,
        REMOVE,
        ACTION_COUNT
    };
    static const char *const actions[ACTION_COUNT] = {"list", "set", "remove"};
    static bool (*const runs[ACTION_COUNT])(struct invocation *, const char *) = {list, set,
                                                                                  remove_quota};
    int action = LIST;
    if (!verb_action(call, actions, ACTION_COUNT, &action))
        return false;
    const char *project = verb_operand(call, 1);
    if (action != LIST && !project)
        return verb_misuse(call, "expected PROJECT");
    bool has_limit = flag_given(call, "cards") || fields_touched(call, &quota_record);
    if (has_limit != (action == SET))
        return verb_misuse(call, has_limit ? "only berth quota set takes limits"
                                           : "expected a limit, such as --cards 8");
    return runs[action](call, project ? client_path(call->arena, "/v1/quotas/%s", project)
                                      : "/v1/quotas?inherited=true");
}

static const struct option_spec options[] = {
    {"cards", "[MODEL=]N,...", "the most GPUs, whole or in part, of a model or in all", true},
    {0},
};

static const struct record_flags limit_flags[] = {{&quota_record, false}, {0}};

const struct verb quota_verb = {
    {.name = "berth quota",
     .operands = "[list [PROJECT] | set PROJECT | remove PROJECT]",
     .summary = "List, set or remove the most that projects may hold.",
     .details = "set changes only the limits that it names, and the value \"none\" lifts one.\n"
                "Lowering a limit releases nothing.\n"
                "Each project without a quota of its own gets a copy of the one named '*'.\n",
     .examples = "berth quota\n"
                 "berth quota set vision --cards 16,A100=8 --cpus 256\n"
                 "berth quota set vision --cards A100=none\n"
                 "berth quota set '*' --cards 4 --max-lease 2d --card-hours 500\n"
                 "berth quota remove vision\n",
     .most_operands = 2,
     .records = limit_flags,
     .records_at = 1,
     .options = {options, reason_option}},
    .run = run,
};
