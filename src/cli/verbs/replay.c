/* `berth replay`, the simulator: its report, and then its flags and input. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "cli/hosts_file.h"
#include "cli/rules_file.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "cli/wait_report.h"
#include "replay/plot.h"
#include "replay/replay.h"
#include "system/terminal.h"
#include "system/units.h"
#include "wire/rule_json.h"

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
    put_percent(writer, "idle_cards_percent", outcome->idle.cards_percent);
    put_percent(writer, "idle_hosts_percent", outcome->idle.hosts_percent);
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

/* There is at least one outcome. */
static bool print_report(struct invocation *call, const struct replay *replay,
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
           text_plural(tasks), replay->sequence.has_departures ? "coming and going at" : "up to",
           offered_percent(outcomes));
    return print_allocation(call, outcomes, count) && print_stranding(call, outcomes, count);
}

enum {
    /* Where all cards are alike and tasks ask for percentages, any size gives the same shares. A
     * hundredth of this one is a whole number of MiB. */
    ASSUMED_GPU_MIB = 25 * 1024,
    MOST_LOAD = 100
};

static const struct option_spec options[] = {
    {"tasks", "FILE", "the tasks, as CSV", false},
    {"hosts", "FILE", "hosts as CSV; they are added to --live or --snapshot", false},
    {"copies", "N", "take each host of --hosts N times", false},
    {"live", NULL, "start from the server's hosts, allocations and rules", false},
    {"snapshot", "FILE", "the same from saved `berth --json` lists; repeats", true},
    {"rules", "FILE", "rules from `berth rule export`, in place of the server's", false},
    {"gpu-memory", "SIZE", "for the GPUs of --hosts whose row gives none", false},
    {"sharing", "MODE", "for rows that give none: hami, or the snapshot's usual", false},
    {"policy", "P", "pack, binpack, spread, lowload, fgd or bestfit; repeats", true},
    {"load", "RATIO", "shuffle and draw tasks up to this demand, such as 1.3", false},
    {"in-order", NULL, "with --load, do not shuffle", false},
    {"departures", "N", "draw N tasks while others leave, at --load or 1", false},
    {"seed", "N", "for the draws; 42 by default", false},
    {"timed", NULL, "run the queue on the tasks' own times, and report the waits", false},
    {"order", "ORDER[:N]", "balanced, oldest or fair_share, with N earmarks; repeats", true},
    {"earmarks", "N", "for the orders that give no number; 8 by default", false},
    {"loan", "DURATION", "the longest lease on an earmark without a time; 1h", false},
    {"no-index", NULL, "judge every host for every task", false},
    {"plot", "FILE", "draw the curves, or the waits, as SVG", false},
    {"placements", "FILE", "write each task's host and cards as JSON Lines", false},
    {0},
};

struct job {
    struct invocation *call;
    struct initial_fleet initial;
    struct tasks tasks;
    struct replay replay;
    struct host_defaults defaults;
    int policies[REPLAY_POLICY_COUNT];
    size_t policy_count;
    struct timed_run runs[TIMED_RUN_LIMIT]; /* none without --timed */
    size_t run_count;
    FILE *placements;
    struct json_writer line;
};

static bool read_policies(struct job *job)
{
    struct invocation *call = job->call;
    const char *words[REPLAY_POLICY_COUNT];
    for (int policy = 0; policy < REPLAY_POLICY_COUNT; policy++)
        words[policy] = replay_policy_name(policy);
    struct names names = options_list(&call->options, "policy");
    bool chosen[REPLAY_POLICY_COUNT] = {0};
    for (size_t i = 0; i < names.count; i++) {
        int policy;
        if (!text_choose(names.items[i], words, COUNT_OF(words), "--policy", &policy,
                         &call->status))
            return verb_blame_usage(call);
        if (!chosen[policy])
            job->policies[job->policy_count++] = policy;
        chosen[policy] = true;
    }
    if (job->policy_count == 0)
        job->policies[job->policy_count++] = POLICY_PACK;
    return true;
}

static bool read_protocol(struct invocation *call, struct protocol *protocol)
{
    int64_t draws = 0, seed = 42;
    protocol->load = flag_given(call, "departures") ? 1 : 0;
    if (!flag_decimal(call, "load", &protocol->load) ||
        !flag_integer(call, "departures", 1, SEQUENCE_ARRIVAL_LIMIT, &draws) ||
        !flag_integer(call, "seed", 0, INT64_MAX, &seed))
        return false;
    if (flag_given(call, "load") && (protocol->load <= 0 || protocol->load >= MOST_LOAD))
        return verb_misuse(call, "--load: must be above 0 and below %d; 1.3 is 130%% of the GPUs",
                           MOST_LOAD);
    protocol->in_order = flag_given(call, "in-order");
    if (protocol->in_order && draws)
        return verb_misuse(call, "--departures draws its tasks, so it cannot go with --in-order");
    protocol->draws = (size_t)draws;
    protocol->seed = (uint64_t)seed;
    return true;
}

/* "oldest", or "oldest:1" with its number of earmarks. */
static bool read_order(struct invocation *call, const char *text, struct timed_run *run)
{
    const char *colon = strchr(text, ':');
    const char *word = arena_format(call->arena, "%.*s", (int)strcspn(text, ":"), text);
    int order;
    int64_t earmarks = run->options.earmarks;
    if (!word)
        return status_no_memory(&call->status);
    if (!text_choose(word, queue_order_names, ORDER_COUNT, "--order", &order, &call->status) ||
        (colon && !units_parse_integer(colon + 1, 0, EARMARK_LIMIT, "--order: the earmarks",
                                       &earmarks, &call->status)))
        return verb_blame_usage(call);
    run->options.order = (enum queue_order)order;
    run->options.earmarks = (int32_t)earmarks;
    run->name = arena_format(call->arena, colon ? "%s:%d" : "%s", queue_order_names[order],
                             run->options.earmarks);
    return run->name || status_no_memory(&call->status);
}

static bool check_mode_of_flags(struct invocation *call)
{
    static const char *const timed[] = {"order", "earmarks", "loan"};
    static const char *const untimed[] = {"load", "in-order", "departures", "seed"};
    for (size_t i = 0; i < COUNT_OF(timed); i++)
        if (flag_given(call, timed[i]) && !flag_given(call, "timed"))
            return verb_misuse(call, "--%s needs --timed", timed[i]);
    for (size_t i = 0; i < COUNT_OF(untimed); i++)
        if (!flag_exclude(call, "timed", untimed[i]))
            return false;
    return true;
}

static bool read_runs(struct job *job)
{
    struct invocation *call = job->call;
    if (job->policy_count > 1 || job->policies[0] >= POLICY_COUNT)
        return verb_misuse(call, "--timed takes one policy: pack, binpack, spread or lowload");
    struct queue_options queue = queue_options_default();
    int64_t earmarks = queue.earmarks, loan_ms = queue.loan_seconds * 1000;
    struct names orders = {0};
    if (!flag_integer(call, "earmarks", 0, EARMARK_LIMIT, &earmarks) ||
        !flag_duration_ms(call, "loan", &loan_ms) || !flag_names(call, "order", &orders))
        return false;
    if (orders.count > TIMED_RUN_LIMIT)
        return verb_misuse(call, "--order: at most %d can be compared", TIMED_RUN_LIMIT);
    queue.earmarks = (int32_t)earmarks;
    queue.loan_seconds = (loan_ms + 999) / 1000;
    job->run_count = orders.count ? orders.count : 1;
    for (size_t i = 0; i < job->run_count; i++) {
        job->runs[i] = (struct timed_run){queue_order_names[queue.order], queue,
                                          .policy = (enum policy)job->policies[0]};
        if (orders.count && !read_order(call, orders.items[i], &job->runs[i]))
            return false;
    }
    return true;
}

static bool read_flags(struct job *job, int *sharing)
{
    struct invocation *call = job->call;
    bool has_hosts = flag_given(call, "hosts");
    int starts = flag_given(call, "live") + flag_given(call, "snapshot");
    if (!flag_given(call, "tasks"))
        return verb_misuse(call, "--tasks is required");
    if (starts == 0 && !has_hosts)
        return verb_misuse(call, "give the fleet with --hosts, --live or --snapshot");
    if (starts > 1)
        return verb_misuse(call, "give --live or --snapshot, not both");
    if (!has_hosts && (flag_given(call, "copies") || flag_given(call, "gpu-memory")))
        return verb_misuse(call, "--copies and --gpu-memory apply to --hosts, which is missing");
    int64_t copies = 1;
    if (!flag_integer(call, "copies", 1, INITIAL_HOST_LIMIT, &copies) ||
        !flag_mib(call, "gpu-memory", &job->defaults.gpu_memory_mib) ||
        !flag_choice(call, "sharing", sharing_names, SHARING_MIG, sharing))
        return false;
    job->initial.copies = (size_t)copies;
    job->replay.without_index = flag_given(call, "no-index");
    return check_mode_of_flags(call) && read_policies(job) &&
           (flag_given(call, "timed") ? read_runs(job)
                                      : read_protocol(call, &job->replay.protocol));
}

static void take_host(void *initial, struct json item)
{
    initial_fleet_read_host(initial, item);
}

static void take_allocation(void *initial, struct json item)
{
    initial_fleet_read_allocation(initial, item);
}

/* A server that is older than rules has none, and a project's token may not read them. */
static bool fetch_rules(struct job *job)
{
    struct json answer;
    if (session_ask(job->call, "GET", "/v1/rules", &answer)) {
        wire_read_site(answer, &job->initial.arena, &job->initial.site);
        return true;
    }
    if (!session_forgive(job->call, STATUS_FORBIDDEN))
        return session_forgive_absence(job->call);
    terminal_line(stderr, "berth replay: this token may not read the server's rules, so they are "
                          "left out");
    return true;
}

static bool read_snapshot(struct job *job)
{
    struct invocation *call = job->call;
    /* Allocations first: a host that is registered in between does no harm. */
    if (flag_given(call, "live"))
        return session_walk(call, "/v1/allocations", "allocations", take_allocation,
                            &job->initial) &&
               session_walk(call, "/v1/hosts", "hosts", take_host, &job->initial) &&
               fetch_rules(job) && session_understood(call);
    for (size_t i = 0; i < call->options.count; i++) {
        const struct given_option *given = &call->options.given[i];
        if (text_equal(given->spec->name, "snapshot") &&
            !initial_fleet_read_file(&job->initial, given->value, &call->status))
            return false;
    }
    return true;
}

/* What the file would make of the server's, if it were applied. */
static bool read_rules(struct job *job)
{
    const char *path = flag_text(job->call, "rules");
    struct site_document *site = &job->initial.site, given;
    if (!path)
        return true;
    if (!rules_file_read(job->call, path, &given, NULL) ||
        !rules_compile(job->call, given.rules, given.rule_count))
        return false;
    if (!given.has_resources) {
        given.resources = site->resources;
        given.resource_count = site->resource_count;
    }
    *site = given;
    return true;
}

static void print_notes(const struct file *file, const struct names *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        terminal_line(stderr, "berth replay: %s: %s", file->name, notes->items[i]);
}

static bool read_tasks(struct job *job, const struct file *file, enum sharing sharing)
{
    struct status *status = &job->call->status;
    bool has_site = job->initial.site.rule_count || job->initial.site.resource_count;
    struct fleet *site = has_site ? initial_fleet_site(&job->initial, status) : NULL;
    const struct task_format format = {sharing, site, job->run_count > 0};
    tasks_clear(&job->tasks);
    bool ok = (site || !has_site) && tasks_read(file, format, &job->tasks, status);
    fleet_free(site);
    return ok;
}

static bool check_memory_known(const struct host_list *hosts, struct status *status)
{
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = hosts->items[i];
        for (size_t j = 0; j < host->device_count; j++)
            if (host->devices[j].sharing == SHARING_HAMI && !host->devices[j].memory_mib)
                return status_fail(status, STATUS_INVALID,
                                   "the memory of %s's GPUs is needed; give --gpu-memory",
                                   host->name);
    }
    return true;
}

static bool read_hosts(struct job *job)
{
    struct status *status = &job->call->status;
    const char *path = flag_text(job->call, "hosts");
    if (!path)
        return true;
    if (!job->defaults.gpu_memory_mib && job->defaults.sharing == SHARING_HAMI &&
        !job->tasks.names_mib && job->initial.present.count == 0)
        job->defaults.gpu_memory_mib = ASSUMED_GPU_MIB;
    struct file file;
    if (!file_read(path, &file, status))
        return false;
    struct host_list *hosts = &job->initial.added;
    bool ok = hosts_csv_read(&file, &job->defaults, hosts, status);
    if (ok)
        print_notes(&file, &hosts->notes);
    file_clear(&file);
    return ok && check_memory_known(hosts, status);
}

/* The hosts depend on what the tasks ask for, and the mode of timed tasks on the hosts. */
static bool read_tables(struct job *job)
{
    struct file file;
    if (!file_read(flag_text(job->call, "tasks"), &file, &job->call->status))
        return false;
    bool ok = read_tasks(job, &file, job->defaults.sharing);
    if (ok)
        print_notes(&file, &job->tasks.notes);
    ok = ok && read_hosts(job);
    const enum sharing usual = initial_fleet_sharing(&job->initial);
    if (ok && job->run_count && !flag_given(job->call, "sharing") && usual != job->defaults.sharing)
        ok = read_tasks(job, &file, usual);
    file_clear(&file);
    return ok;
}

static bool read_input(struct job *job)
{
    int sharing = SHARING_COUNT;
    if (!read_flags(job, &sharing) || !read_snapshot(job) || !read_rules(job))
        return false;
    job->defaults.sharing =
        sharing == SHARING_COUNT ? initial_fleet_sharing(&job->initial) : (enum sharing)sharing;
    return read_tables(job) && replay_prepare(&job->replay, &job->call->status);
}

/* False once memory has run out. */
static bool begin_line(struct json_writer *line)
{
    if (line->failed)
        return false;
    json_writer_reset(line);
    json_begin_object(line, NULL);
    return true;
}

static void end_line(struct job *job, const char *host, const struct placement *placement)
{
    struct json_writer *line = &job->line;
    json_put_text(line, "host", host);
    json_begin_array(line, "devices");
    for (size_t i = 0; placement && i < placement->grant_count; i++)
        json_put_text(line, NULL, placement->grants[i].device_id);
    json_end_array(line);
    json_end_object(line);
    const char *text = json_writer_text(line, &job->call->status);
    if (text)
        fprintf(job->placements, "%s\n", text);
}

static void write_placement(void *context, int policy, const struct task *task, const char *host,
                            const struct placement *placement)
{
    struct job *job = context;
    if (!begin_line(&job->line))
        return;
    json_put_text(&job->line, "policy", replay_policy_name(policy));
    json_put_text(&job->line, "task", task->name);
    end_line(job, host, placement);
}

static void write_start(void *context, const struct timed_run *run, const struct task *task,
                        const struct placements *placements)
{
    struct job *job = context;
    struct json_writer *line = &job->line;
    const double seconds = (double)run->fates[task - job->tasks.items].start_ms / 1000;
    for (int32_t i = 0; i < task->request->instances && begin_line(line); i++) {
        const struct placement *placement = placements ? &placements->items[i] : NULL;
        json_put_text(line, "order", queue_order_names[run->options.order]);
        json_put_integer(line, "earmarks", run->options.earmarks);
        json_put_text(line, "task", task->name);
        json_put_integer(line, "instance", i);
        json_put_number(line, "start_seconds", placement ? seconds : NAN);
        end_line(job, placement ? placement->host_name : NULL, placement);
    }
}

static bool blame_file(struct invocation *call, const char *flag)
{
    return status_fail(&call->status, STATUS_FAILED, "cannot write %s: %s", flag_text(call, flag),
                       strerror(errno));
}

/* Leaves the stream NULL if the flag is absent. */
static bool open_output(struct invocation *call, const char *flag, FILE **stream)
{
    const char *path = flag_text(call, flag);
    return !path || (*stream = fopen(path, "w")) || blame_file(call, flag);
}

static bool close_output(struct invocation *call, const char *flag, FILE *stream, bool ok)
{
    if (!stream)
        return ok;
    bool has_failed = ferror(stream);
    has_failed |= fclose(stream) != 0;
    return ok && (!has_failed || blame_file(call, flag));
}

static bool run_policies(struct job *job, FILE *plot, struct outcome *outcomes)
{
    job->replay.observe = job->placements ? write_placement : NULL;
    for (size_t i = 0; i < job->policy_count; i++)
        if (!replay_run(&job->replay, job->policies[i], &outcomes[i], &job->call->status))
            return false;
    if (plot)
        plot_write(plot, &job->replay, outcomes, job->policy_count);
    return true;
}

static bool run_orders(struct job *job, FILE *plot, struct wait_report *reports)
{
    struct status *status = &job->call->status;
    for (size_t i = 0; i < job->run_count; i++) {
        job->runs[i].observe = job->placements ? write_start : NULL;
        if (!timed_play(&job->replay, &job->runs[i], status))
            return false;
        if (!waits_measure(&job->replay, &job->runs[i], &reports[i]))
            return status_no_memory(status);
    }
    if (plot)
        plot_write_waits(plot, &job->replay, reports, job->run_count);
    return true;
}

static bool run_and_report(struct job *job)
{
    struct invocation *call = job->call;
    struct outcome outcomes[REPLAY_POLICY_COUNT] = {0};
    struct wait_report reports[TIMED_RUN_LIMIT];
    FILE *plot = NULL;
    bool ok =
        open_output(call, "plot", &plot) && open_output(call, "placements", &job->placements) &&
        (job->run_count ? run_orders(job, plot, reports) : run_policies(job, plot, outcomes)) &&
        (!job->line.failed || status_no_memory(&call->status));
    ok = close_output(call, "placements", job->placements, ok);
    return close_output(call, "plot", plot, ok) &&
           (job->run_count ? wait_report_print(call, &job->replay, reports, job->run_count)
                           : print_report(call, &job->replay, outcomes, job->policy_count));
}

static bool run(struct invocation *call)
{
    struct job job = {.call = call};
    job.replay = (struct replay){.initial = &job.initial, .tasks = &job.tasks, .context = &job};
    bool ok = read_input(&job) && run_and_report(&job);
    for (size_t i = 0; i < job.run_count; i++)
        arena_clear(&job.runs[i].arena);
    json_writer_clear(&job.line);
    arena_clear(&job.replay.sequence.arena);
    tasks_clear(&job.tasks);
    initial_fleet_clear(&job.initial);
    return ok;
}

const struct verb replay_verb = {
    .command =
        {.name = "berth replay",
         .summary = "Simulate tasks on a fleet, and compare policies, orders or added hosts.",
         .details =
             "It changes nothing, and needs a server only for --live. Without --load or\n"
             "--departures each task arrives once, in file order.\n"
             "The tasks need the columns name and gpus, and may have gpu_milli, gpu_memory,\n"
             "min_memory, models, sharing, cpus, memory and leaves_after. With rules,\n"
             "project, owner, priority, chain, params and uses are read too.\n"
             "With --timed they need submit_seconds and duration_seconds, and may have\n"
             "lease_seconds, instances, project and priority.\n"
             "Free room is out of a task's reach if its card is closed (UNAVAILABLE), is of\n"
             "the wrong kind (MODEL) or has too little left (REMAINDER), or its host has too\n"
             "few such cards (CARD COUNT) or lacks CPU or MEMORY.\n",
         .examples =
             "berth replay --hosts hosts.csv --tasks tasks.csv\n"
             "berth replay --hosts hosts.csv --tasks tasks.csv --load 1.3 --policy pack,fgd\n"
             "berth replay --live --hosts new-host.csv --copies 20 --tasks tasks.csv\n"
             "berth replay --live --rules rules.json --tasks tasks.csv\n"
             "berth replay --timed --hosts hosts.csv --tasks jobs.csv --order balanced,oldest:1\n",
         .options = {options}},
    .run = run,
};
