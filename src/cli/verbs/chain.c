#include "cli/display.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "model/predicate.h"
#include "model/site_rule.h"

static bool print_chain(struct invocation *call, struct json chain)
{
    struct table table = table_open(call, "RULE, KIND, SOURCE, MAKES SURE THAT");
    for (struct json rule = json_items(json_required(json_get(chain, "rules")));
         json_step(&rule);) {
        const struct predicate *known = predicate_find(member_text(rule, "name"));
        table_member(&table, rule, "name");
        table_member(&table, rule, "kind");
        table_text(&table, json_flag(json_get(rule, "built_in"), false) ? "built in" : "site");
        table_text(&table, known ? known->purpose : NULL);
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
