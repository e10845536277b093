#include "model/resource.h"
#include "cli/display.h"
#include "cli/fields.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "wire/field_json.h"

static const char headings[] = "NAME, PER, >LIMIT, >USED IN ALL, >SCOPES, FULLEST?";

static void add_resource(struct table *table, struct json resource)
{
    struct json fullest = json_get(resource, "fullest");
    table_member(table, resource, "name");
    table_member(table, resource, "per");
    table_number(table, member_amount(resource, "limit"));
    table_number(table, member_amount(resource, "used"));
    table_number(table, member_amount(resource, "scope_count"));
    if (member_amount(resource, "used") && !text_equal(member_text(resource, "per"), PER_FLEET))
        table_text(table, display_format(table->call, "%s (%s)", member_text(fullest, "name"),
                                         text_grouped(member_amount(fullest, "used")).text));
    else
        table_text(table, NULL);
}

static bool list(struct invocation *call, const char *path)
{
    struct json answer;
    if (!session_ask(call, "GET", path, &answer))
        return false;
    struct listing listing = listing_open(call, "resources", headings);
    for (struct json resource = json_items(json_required(json_get(answer, "resources")));
         json_step(&resource);)
        if (!listing_take_json(&listing, resource))
            add_resource(&listing.table, resource);
    return listing_finish(&listing, true);
}

struct scope_list {
    struct listing listing;
    int64_t limit;
};

static void add_scope(void *context, struct json scope)
{
    struct scope_list *list = context;
    struct table *table = &list->listing.table;
    if (listing_take_json(&list->listing, scope))
        return;
    table_member(table, scope, "name");
    table_number(table, member_amount(scope, "hosts"));
    table_number(table, member_amount(scope, "used"));
    table_number(table, list->limit);
}

static bool get(struct invocation *call, const char *path)
{
    struct json resource;
    if (!session_ask(call, "GET", path, &resource))
        return false;
    struct scope_list list = {listing_open(call, "scopes", "SCOPE, >HOSTS, >USED, >LIMIT"),
                              member_amount(resource, "limit")};
    if (!call->json && !member_amount(resource, "scope_count"))
        say("No host offers %s, which is counted per %s.", member_text(resource, "name"),
            member_text(resource, "per"));
    const char *scopes = arena_format(call->arena, "%s/scopes", path);
    return listing_finish(&list.listing, session_walk(call, scopes, "scopes", add_scope, &list));
}

static bool set(struct invocation *call, const char *path)
{
    struct json answer;
    struct resource resource = {0};
    record_init(&resource_record, &resource);
    if (session_ask(call, "GET", path, &answer))
        wire_read_fields(answer, &resource_record, &resource, call->arena);
    else if (!session_forgive_absence(call) || !flag_require(call, "limit"))
        return false;
    if (!fields_apply(call, &resource_record, &resource, call->arena))
        return false;
    wire_write_record(session_body(call), NULL, &resource_record, &resource, VIEW_GIVEN);
    if (!session_change(call, "PUT", path, &answer))
        return false;
    if (call->json)
        return session_print_json(call, answer);
    struct table table = table_open(call, headings);
    add_resource(&table, answer);
    return table_print(&table, stdout);
}

static bool remove_resource(struct invocation *call, const char *path)
{
    return session_delete(call, path, display_format(call, "Removed %s.", verb_operand(call, 1)));
}

static bool run(struct invocation *call)
{
    enum {
        LIST,
        GET,
        SET,
        REMOVE,
        ACTION_COUNT
    };
    static const char *const actions[ACTION_COUNT] = {"list", "get", "set", "remove"};
    static bool (*const runs[ACTION_COUNT])(struct invocation *, const char *) = {list, get, set,
                                                                                  remove_resource};
    int action = LIST;
    if (!verb_action(call, actions, ACTION_COUNT, &action))
        return false;
    const char *name = verb_operand(call, 1);
    if ((action == LIST) != !name)
        return verb_misuse(call,
                           name ? "list takes no name; use berth resource get" : "expected NAME");
    bool has_flags = fields_touched(call, &resource_record);
    if (has_flags != (action == SET))
        return verb_misuse(call, has_flags ? "--limit and --per are for berth resource set"
                                           : "expected --limit or --per");
    const char *path = name ? client_path(call->arena, "/v1/resources/%s", name) : "/v1/resources";
    return path ? runs[action](call, path) : status_no_memory(&call->status);
}

static const struct record_flags resource_flags[] = {{&resource_record, false}, {0}};

const struct verb resource_verb = {
    {.name = "berth resource",
     .operands = "[list | get NAME | set NAME | remove NAME]",
     .summary = "List, set or remove counted resources, such as watts or licences.",
     .details = "A request takes them with --use NAME=N. get lists the use in each scope, and set\n"
                "changes only what it names. Lowering a limit releases nothing.\n"
                "A scope is what one limit covers, such as one rack. SCOPES counts them, and\n"
                "FULLEST is the one that uses most.\n",
     .examples = "berth resource set watts --limit 20000 --per rack\n"
                 "berth resource get watts\n"
                 "berth resource remove watts\n",
     .most_operands = 2,
     .records = resource_flags,
     .options = {reason_option}},
    .run = run,
};
