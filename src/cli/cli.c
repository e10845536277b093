#include "cli/cli.h"

#include <assert.h>
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "cli/describe.h"
#include "cli/flag_words.h"
#include "cli/session.h"
#include "model/text.h"
#include "system/host_range.h"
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

static const char *word_of(const struct verb *verb)
{
    return strchr(verb->command.name, ' ') + 1;
}

static const struct verb *find_verb(const struct catalog *catalog, const char *word)
{
    for (const struct verb_group *group = catalog->groups; group->heading; group++)
        for (const struct verb *const *verb = group->verbs; *verb; verb++)
            if (text_equal(word_of(*verb), word))
                return *verb;
    return NULL;
}

static void list_verbs(const struct catalog *catalog, char *text, size_t size)
{
    for (const struct verb_group *group = catalog->groups; group->heading; group++) {
        text_append(text, size, "%s%s:\n", *text ? "\n" : "", group->heading);
        for (const struct verb *const *verb = group->verbs; *verb; verb++)
            text_append(text, size, "  %-12s %s\n", word_of(*verb), (*verb)->command.summary);
    }
}

static struct command command_of(const struct verb *verb, struct invocation *call)
{
    struct command command = verb->command;
    if (verb->complete)
        verb->complete(call, &command);
    size_t list = 0;
    while (command.options[list])
        list++;
    assert(list < COMMAND_OPTION_LISTS);
    command.options[list] = common_options;
    return command;
}

static enum exit_status run_without_verb(const struct catalog *catalog, int argc, char **argv,
                                         const char *word)
{
    char details[4096] = "";
    list_verbs(catalog, details, sizeof details);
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
    fault_name_flags(call, command);
    if (call->misused)
        return options_misuse(command, "%s", call->status.detail);
    enum status_code code = call->status.code;
    /* Only now, since a host may have been registered under such a name. */
    if (code == STATUS_NOT_FOUND && verb_operand(call, 0) && strstr(command->operands, "HOST") &&
        host_range_within(verb_operand(call, 0)))
        text_append(call->status.detail, sizeof call->status.detail,
                    "; this verb takes one host, not a range");
    struct json problem = session_problem(call);
    if (!call->json && is_a_nearest_miss(call->status.detail, problem))
        fputs("berth: nothing fits\n", stderr);
    else if (*call->status.detail)
        terminal_line(stderr, "berth: %s", call->status.detail);
    if (call->excerpt)
        fputs(call->excerpt, stderr);
    if (json_present(problem) && call->json)
        session_print_json(call, problem);
    else
        describe_rejections(call, json_get(problem, "rejections"), stderr);
    if (call->advice)
        fputs(call->advice, stderr);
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

/* As a filter, a range would match nothing in silence. */
static bool check_single_hosts(struct invocation *call)
{
    for (size_t i = 0; i < call->options.count; i++) {
        const struct given_option *given = &call->options.given[i];
        const struct option_spec *spec = given->spec;
        bool names_host = text_equal(spec->argument, "HOST") ||
                          (text_equal(spec->name, "host") && !text_equal(spec->argument, "EXPR"));
        if (names_host && !spec->repeats && host_range_within(given->value))
            return verb_misuse(call, "--%s: takes one host here, not a range", spec->name);
    }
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

static enum exit_status run_verb(const struct catalog *catalog, const struct verb *verb,
                                 bool wants_help, int argc, char **argv)
{
    struct arena arena = {0};
    struct session session = {0};
    struct invocation call = {.catalog = catalog, .arena = &arena, .session = &session};
    struct command command = command_of(verb, &call);
    enum exit_status exit_status = EXIT_DONE;
    if (wants_help) {
        options_print_help(&command, stdout);
    } else if (options_parse(&command, argc, argv, &call.options, &exit_status)) {
        call.json = flag_given(&call, "json");
        bool done = check_not_empty(&call) && check_single_hosts(&call) && verb->run(&call);
        if (!session_understood(&call) || !done || !finished_whole(&call))
            exit_status = report_failure(&call, &command);
    }
    session_close(&session);
    arena_clear(&call.options.arena);
    arena_clear(&arena);
    return exit_status;
}

enum exit_status cli_main(const struct catalog *catalog, int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of names in tables */
    const char *word = take_verb(&argc, argv);
    const char *topic = text_equal(word, "help") ? take_verb(&argc, argv) : NULL;
    const struct verb *verb = find_verb(catalog, topic ? topic : word);
    return verb ? run_verb(catalog, verb, topic != NULL, argc, argv)
                : run_without_verb(catalog, argc, argv, topic ? topic : word);
}
