#include "cli/display.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "model/site_rule.h"

static const char *purpose_of(struct json rule)
{
    static const struct label purposes[] = {
        {"quota", "the project stays within its quota and its budget"},
        {"booking", "a booking that it draws on has begun, and has room there"},
        {"hosts", "the request allows the host"},
        {"labels", "the host has the labels needed, and none excluded"},
        {"group", "a group is kept together or apart, as it asks"},
        {"zone", "the host is in the zone asked for"},
        {"tenancy", "the host is not set aside for other projects or platforms"},
        {"resource", "enough of each counted resource is left"},
        {"host_state", "the host takes new work"},
        {"devices", "the host has enough cards of that kind, free or not"},
        {"cpu", "enough CPU is free"},
        {"memory", "enough host memory is free"},
        {"device_count", "enough of those cards are large enough and have room"},
        {"assignment", "all the cards asked for fit at once"},
        {"vgpu_guest", "the vendor lets one guest have these vGPUs together"},
        {"isolation", "devices that the hardware cannot separate go to one holder"},
        {"locality", "the cards are as close together as asked"},
        {"card_sets", "the cards form a set that the host declares"},
        {"device_state", "no card is cordoned, listed twice or used without an allocation"},
        {"unhealthy", "no card is unhealthy or missing"},
        {"timed_cordon", "no maintenance begins before the lease ends"},
        {"kept", "nothing is taken that is kept for a waiter or a booking"},
    };
    for (size_t i = 0; i < COUNT_OF(purposes); i++)
        if (text_equal(purposes[i].key, member_text(rule, "name")))
            return purposes[i].value;
    return NULL;
}

static bool print_chain(struct invocation *call, struct json chain)
{
    struct table table = table_open(call, "RULE, KIND, SOURCE, MAKES SURE THAT");
    for (struct json rule = json_items(json_required(json_get(chain, "rules")));
         json_step(&rule);) {
        table_member(&table, rule, "name");
        table_member(&table, rule, "kind");
        table_text(&table, json_flag(json_get(rule, "built_in"), false) ? "built in" : "site");
        table_text(&table, purpose_of(rule));
    }
    return table_print(&table, stdout);
}

static bool print_default(struct invocation *call, struct json chains)
{
    const char *others = "";
    for (struct json chain = json_items(json_required(chains)); json_step(&chain);) {
        const char *name = member_text(chain, "name");
        if (!text_equal(name, DEFAULT_CHAIN))
            others = display_join(call, others, ", ", name);
        else if (!print_chain(call, chain))
            return false;
    }
    if (*others) {
        putchar('\n');
        say("Other chains: %s", others);
    }
    return true;
}

static bool run(struct invocation *call)
{
    const char *name = verb_operand(call, 0);
    struct json answer;
    if (!session_ask(call, "GET",
                     name ? client_path(call->arena, "/v1/chains/%s", name) : "/v1/chains",
                     &answer))
        return false;
    if (call->json)
        return session_print_json(call, answer);
    return name ? print_chain(call, answer) : print_default(call, json_get(answer, "chains"));
}

const struct verb chain_verb = {
    {.name = "berth chain",
     .operands = "[NAME]",
     .summary = "List the rules that a request must pass, in the order in which they are asked.",
     .details = "Without a name it lists those of every request, and names the other chains.\n"
                "A request that gives --chain NAME gets that chain's rules too. A built-in rule\n"
                "that is asked at several points is listed at the first.\n",
     .examples = "berth chain\n"
                 "berth chain training\n",
     .most_operands = 1},
    .run = run,
};
