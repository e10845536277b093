#include "cli/cli.h"

#include <assert.h>
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "cli/describe.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "model/text.h"
#include "system/terminal.h"

static const struct option_spec common_options[] = {
    {"server", "URL", "berthd's address, or several with commas between (BERTH_SERVER)", false},
    {"token-file", "FILE", "a file with the access token (else BERTH_TOKEN)", false},
    {"ca-file", "FILE", "the authority that signed berthd's certificate (BERTH_CA_FILE)", false},
    {"timeout", "DURATION", "how long to wait for each answer (30s)", false},
    {"json", NULL, "print JSON", false},
    {0},
};

static bool takes_next_word(const char *word)
{
    for (const struct option_spec *spec = common_options; spec->name; spec++)
        if (spec->argument && text_begins(word, "--") && text_equal(word + 2, spec->name))
            return true;
    return false;
}

/* Removes the first word that is no option, and returns it. */
static const char *take_verb(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i += 1 + takes_next_word(argv[i])) {
        const char *word = argv[i];
        if (*word != '-') {
            memmove(&argv[i], &argv[i + 1], (size_t)(*argc - i) * sizeof *argv);
            --*argc;
            return word;
        }
    }
    return NULL;
}

static struct command with_common_options(const struct command *own)
{
    struct command command = *own;
    size_t list = 0;
    while (command.options[list])
        list++;
    assert(list < COMMAND_OPTION_LISTS);
    command.options[list] = common_options;
    return command;
}

static enum exit_status run_without_verb(int argc, char **argv, const char *word)
{
    char details[4096] = "";
    verbs_list(details, sizeof details);
    const struct command command = {
        .name = "berth",
        .operands = "VERB [ARGUMENT...]",
        .summary = "Place workloads on GPUs, and look after the fleet that berthd schedules.",
        .details = details,
        .examples = "berth import hosts.csv --gpu-memory 80GiB\n"
                    "berth place vm-1 --gpus 2 --min-memory 40GiB --model A100\n"
                    "berth devices --host gpu-17\n"
                    "berth place --help\n",
        .options = {common_options},
    };
    if (text_equal(word, "help")) {
        options_print_help(&command, stdout);
        return EXIT_DONE;
    }
    if (word)
        return options_misuse(&command, "there is no verb \"%s\"", word);
    struct options options;
    enum exit_status exit_status;
    if (options_parse(&command, argc, argv, &options, &exit_status)) {
        options_print_help(&command, stderr);
        exit_status = EXIT_USAGE;
    }
    arena_clear(&options.arena);
    return exit_status;
}

static bool is_a_nearest_miss(const char *detail, struct json problem)
{
    for (struct json rejection = json_items(json_get(problem, "rejections"));
         json_step(&rejection);)
        if (text_equal(member_text(rejection, "example"), detail))
            return true;
    return false;
}

static enum exit_status report_failure(struct invocation *call, const struct command *command)
{
    fflush(stdout);
    if (call->misused)
        return options_misuse(command, "%s", call->status.detail);
    enum status_code code = call->status.code;
    struct json problem = session_problem(call);
    if (!call->json && is_a_nearest_miss(call->status.detail, problem))
        fputs("berth: nothing fits\n", stderr);
    else if (*call->status.detail)
        terminal_line(stderr, "berth: %s", call->status.detail);
    if (json_present(problem) && call->json)
        session_print_json(call, problem);
    else
        describe_rejections(call, json_get(problem, "rejections"), stderr);
    return code == STATUS_NO_FIT ? EXIT_NO_FIT : EXIT_FAILED;
}

/* An unset variable in a script must not turn "this project" into "any project". */
static bool check_not_empty(struct invocation *call)
{
    for (size_t i = 0; i < call->options.count; i++) {
        const struct given_option *given = &call->options.given[i];
        if (given->spec->argument && !*given->value && given->spec != reason_option)
            return verb_misuse(call, "--%s: must not be empty", given->spec->name);
    }
    for (size_t i = 0; verb_operand(call, i); i++)
        if (!*verb_operand(call, i))
            return verb_misuse(call, "an argument is empty");
    return true;
}

/* What a verb need not check for itself. */
static bool finished_whole(struct invocation *call)
{
    if (call->arena->failed || call->options.arena.failed)
        return status_no_memory(&call->status);
    if (fflush(stdout) != 0 || ferror(stdout))
        return status_fail(&call->status, STATUS_FAILED, "standard output: %s", strerror(errno));
    return true;
}

static enum exit_status run_verb(const struct verb *verb, int argc, char **argv)
{
    struct command command = with_common_options(&verb->command);
    struct arena arena = {0};
    struct session session = {0};
    struct invocation call = {.arena = &arena, .session = &session};
    enum exit_status exit_status;
    if (options_parse(&command, argc, argv, &call.options, &exit_status)) {
        call.json = flag_given(&call, "json");
        bool done = check_not_empty(&call) && verb->run(&call);
        if (!session_understood(&call) || !done || !finished_whole(&call))
            exit_status = report_failure(&call, &command);
    }
    session_close(&session);
    arena_clear(&call.options.arena);
    arena_clear(&arena);
    return exit_status;
}

enum exit_status cli_main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of names in tables */
    const char *word = take_verb(&argc, argv);
    const char *topic = text_equal(word, "help") ? take_verb(&argc, argv) : NULL;
    const struct verb *verb = verbs_find(topic ? topic : word);
    if (!verb)
        return run_without_verb(argc, argv, topic ? topic : word);
    if (!topic)
        return run_verb(verb, argc, argv);
    struct command command = with_common_options(&verb->command);
    options_print_help(&command, stdout);
    return EXIT_DONE;
}
