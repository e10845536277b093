#include "cli/describe.h"
#include "cli/next_steps.h"
#include "cli/request_flags.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"

enum {
    DEFAULT_CANDIDATES = 10
};

static bool tells_apart(struct json score, struct json hosts)
{
    for (struct json host = json_items(hosts); json_step(&host);)
        if (json_number(json_get(json_get(host, "scores"), score.key), 0) != json_number(score, 0))
            return true;
    return false;
}

static const char *describe_scores(struct invocation *call, struct json scores, struct json hosts)
{
    const char *text = "";
    for (struct json score = json_members(scores); json_step(&score);)
        if (tells_apart(score, hosts))
            text = display_join(call, text, ", ",
                                display_format(call, "%s %.2f", score.key, json_number(score, 0)));
    return text;
}

static bool print_ranking(struct invocation *call, struct json report, int64_t feasible)
{
    struct table table = table_open(call, "HOST, >SCORE, DEVICES?, SCORES THAT DIFFER?");
    struct json hosts = json_get(report, "candidates");
    for (struct json host = json_items(hosts); json_step(&host);) {
        table_member(&table, host, "host");
        table_text(&table, display_format(call, "%.1f", json_number(json_get(host, "score"), 0)));
        table_text(&table, describe_grants(call, json_get(host, "devices")));
        table_text(&table, describe_scores(call, json_get(host, "scores"), hosts));
    }
    if (feasible) {
        say("%s can take it.", display_count(call, feasible, "host"));
        putchar('\n');
    } else {
        say("No host can take it.");
    }
    if (json_present(json_get(report, "cut_short")))
        say("The search reached its limit, so these lists are cut short.");
    return table_print(&table, stdout) &&
           describe_rejections(call, json_get(report, "rejections"), stdout);
}

static bool run(struct invocation *call)
{
    int64_t limit = DEFAULT_CANDIDATES;
    struct json report;
    struct json_writer *body = session_body(call);
    if (!flag_integer(call, "limit", 1, INT32_MAX, &limit) ||
        !request_flags_write(call, NULL, body))
        return false;
    const char *request = arena_text(call->arena, json_writer_text(body, &call->status));
    if (!session_ask(call, "POST", session_query_number(call, "/v1/candidates", "limit", limit),
                     &report))
        return false;
    int64_t feasible = json_amount(json_required(json_get(report, "feasible")));
    if (call->json ? !session_print_json(call, report) : !print_ranking(call, report, feasible))
        return false;
    if (!feasible || member_count(report, "rejections"))
        fputs(next_steps(call, NULL, request, true), stdout);
    return feasible || verb_end_quietly(call, STATUS_NO_FIT);
}

static const struct option_spec options[] = {
    {"limit", "N", "how many of the best hosts to list (10)", false},
    {0},
};

const struct verb explain_verb = {
    {.name = "berth explain",
     .summary = "Rank the hosts for a request, and say why others cannot take it.",
     .details =
         "It takes the flags of berth place and books nothing. The hosts are ranked for one\n"
         "instance. If none can take it, the exit status is 3. --json has every score.\n",
     .examples = "berth explain --gpus 8 --model H100\n"
                 "berth explain --gpus 2 --min-memory 40GiB --host gpu-17\n",
     .records = request_flags,
     .options = {options}},
    .run = run,
};
