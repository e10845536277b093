#include "cli/replay_report.h"

#include <math.h>

#include "cli/session.h"
#include "cli/table.h"

static void put_percent(struct json_writer *writer, const char *key, double percent)
{
    json_put_number(writer, key, round(percent * 1e4) / 1e4);
}

static double offered_percent(const struct outcome *outcome)
{
    return outcome->curve_count ? outcome->curve[outcome->curve_count - 1].offered_percent : 0;
}

static void write_outcome(struct json_writer *writer, const struct outcome *outcome)
{
    struct reading at_100 = outcome->allocation_percent_at_100;
    json_put_text(writer, "policy", replay_policy_name(outcome->policy));
    put_percent(writer, "gpu_allocation_percent", outcome->allocation_percent);
    put_percent(writer, "gpu_allocation_percent_at_100", at_100.known ? at_100.value : NAN);
    json_put_integer(writer, "decisions", (int64_t)outcome->decisions);
    json_put_integer(writer, "placed", (int64_t)outcome->placed);
    json_put_integer(writer, "multi_gpu_tasks", (int64_t)outcome->multi_gpu_tasks);
    json_put_integer(writer, "multi_gpu_placed", (int64_t)outcome->multi_gpu_placed);
    json_begin_object(writer, "stranded_percent");
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        put_percent(writer, cause_names[cause], outcome->stranded_percent[cause]);
    json_end_object(writer);
    json_put_integer(writer, "decision_ns_mean", llround(outcome->decision_ns_mean));
    json_put_integer(writer, "decision_ns_p50", outcome->decision_ns_p50);
    json_put_integer(writer, "decision_ns_p99", outcome->decision_ns_p99);
    json_put_integer(writer, "decision_ns_p999", outcome->decision_ns_p999);
    json_put_integer(writer, "decision_ns_max", outcome->decision_ns_max);
}

static bool print_json(struct invocation *call, const struct replay *replay,
                       const struct outcome *outcomes, size_t count)
{
    struct json_writer writer = {.indents = true};
    json_begin_object(&writer, NULL);
    json_put_integer(&writer, "hosts", (int64_t)replay->host_count);
    json_put_integer(&writer, "gpus", replay->capacity.gpus);
    put_percent(&writer, "initial_allocation_percent",
                100 * replay->capacity.allocated / replay->capacity.total);
    put_percent(&writer, "offered_percent", offered_percent(outcomes));
    write_outcome(&writer, outcomes);
    json_begin_array(&writer, "policies");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(&writer, NULL);
        write_outcome(&writer, &outcomes[i]);
        json_end_object(&writer);
    }
    json_end_array(&writer);
    json_end_object(&writer);
    return session_print_written(call, &writer);
}

static void add_percent(struct table *table, double percent)
{
    table_text(table, arena_format(table->call->arena, "%.2f%%", percent));
}

static void add_part(struct table *table, size_t part, size_t whole)
{
    table_text(table, whole ? arena_format(table->call->arena, "%s (%.0f%%)",
                                           text_grouped((int64_t)part).text,
                                           floor(100 * (double)part / (double)whole))
                            : NULL);
}

static void add_time(struct table *table, double ns)
{
    table_text(table, arena_format(table->call->arena, "%.1f us", ns / 1000));
}

static bool print_allocation(struct invocation *call, const struct outcome *outcomes, size_t count)
{
    struct table table = table_open(
        call, "POLICY,>AT 100% LOAD?,>ALLOCATED,>PLACED,>MULTI-GPU PLACED?,>DECISION,>P99");
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        table_text(&table, replay_policy_name(outcome->policy));
        if (outcome->allocation_percent_at_100.known)
            add_percent(&table, outcome->allocation_percent_at_100.value);
        else
            table_text(&table, NULL);
        add_percent(&table, outcome->allocation_percent);
        add_part(&table, outcome->placed, outcome->decisions);
        add_part(&table, outcome->multi_gpu_placed, outcome->multi_gpu_tasks);
        add_time(&table, outcome->decision_ns_mean);
        add_time(&table, (double)outcome->decision_ns_p99);
    }
    return table_print(&table, stdout);
}

static bool print_stranding(struct invocation *call, const struct outcome *outcomes, size_t count)
{
    puts("\nGPU capacity that is free at the end but out of a typical task's reach:");
    struct table table =
        table_open(call, "POLICY,>UNAVAILABLE,>MODEL,>REMAINDER,>CARD COUNT,>CPU,>MEMORY");
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        table_text(&table, replay_policy_name(outcome->policy));
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            add_percent(&table, outcome->stranded_percent[cause]);
    }
    return table_print(&table, stdout);
}

bool replay_report(struct invocation *call, const struct replay *replay,
                   const struct outcome *outcomes, size_t count)
{
    if (call->json)
        return print_json(call, replay, outcomes, count);
    const struct capacity *capacity = &replay->capacity;
    int64_t hosts = (int64_t)replay->host_count, tasks = (int64_t)outcomes->decisions;
    printf("%s host%s with %s GPU%s", text_grouped(hosts).text, text_plural(hosts),
           text_grouped(capacity->gpus).text, text_plural(capacity->gpus));
    if (capacity->allocated > 0)
        printf(", %.1f%% allocated at the start", 100 * capacity->allocated / capacity->total);
    printf("; %s task%s, %s an offered load of %.0f%%\n\n", text_grouped(tasks).text,
           text_plural(tasks), replay->protocol.draws ? "coming and going at" : "up to",
           offered_percent(outcomes));
    return print_allocation(call, outcomes, count) && print_stranding(call, outcomes, count);
}
