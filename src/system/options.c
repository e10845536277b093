#include "system/options.h"

#include <popt.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "system/file.h"
#include "system/terminal.h"
#include "system/units.h"

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 80
};

static const struct option_spec standard_options[] = {
    {.name = "help", .help = "show this help"},
    {.name = "version", .help = "show the version"},
    {0},
};

/* Every option of a command, in the order of its help. */
struct specs {
    struct option_spec *items;
    size_t count;
    struct arena *arena;
};

static void add_spec(struct specs *specs, struct option_spec spec)
{
    struct option_spec *items = arena_grow(specs->arena, specs->items, specs->count, sizeof spec);
    if (!items)
        return;
    specs->items = items;
    items[specs->count++] = spec;
}

static void add_field_specs(struct specs *specs, struct record_flags record, int order)
{
    FIELD_FOREACH(field, record.type) {
        const struct field_flag *flag = &field->flag;
        bool repeats = record.repeat || (flag->argument && strstr(flag->argument, "..."));
        if (field->type == FIELD_RECORD)
            add_field_specs(specs, (struct record_flags){field->record, record.repeat}, order);
        else if (flag->name && (flag->order ? flag->order : FLAG_ORDER_LAST) == order)
            add_spec(specs, (struct option_spec){flag->name, flag->argument, flag->help, repeats});
    }
}

static struct specs specs_of(const struct command *command, struct arena *arena)
{
    struct specs specs = {.arena = arena};
    for (size_t list = 0; list <= COMMAND_OPTION_LISTS; list++) {
        for (int order = 1; list == command->records_at && order <= FLAG_ORDER_LAST; order++)
            for (const struct record_flags *record = command->records; record && record->type;
                 record++)
                add_field_specs(&specs, *record, order);
        const struct option_spec *spec =
            list < COMMAND_OPTION_LISTS ? command->options[list] : standard_options;
        for (; spec && spec->name; spec++)
            add_spec(&specs, *spec);
    }
    return specs;
}

static struct poptOption *build_table(const struct specs *specs)
{
    struct poptOption *table = arena_array(specs->arena, specs->count + 1, sizeof *table);
    for (size_t i = 0; table && i < specs->count; i++) {
        const struct option_spec *spec = &specs->items[i];
        table[i] = (struct poptOption){.longName = spec->name,
                                       .shortName = text_equal(spec->name, "help") ? 'h' : '\0',
                                       .argInfo = spec->argument ? POPT_ARG_STRING : POPT_ARG_NONE,
                                       .val = (int)i + 1};
    }
    return specs->arena->failed ? NULL : table;
}

const char *options_unpaste(const char *text, struct arena *arena)
{
    char *copy = (char *)arena_text(arena, text);
    return copy && plain_spaces(copy) < strlen(text) ? text_trim(copy) : copy;
}

/* `placeholder` is the help's word for the text. A file's name is kept as it is. */
static const char *unpaste(const char *text, const char *placeholder, struct arena *arena)
{
    if (!placeholder)
        return arena_text(arena, text);
    static const char *const verbatim[] = {"FILE", "DIR", "PATH", "BACKUP", "URL", "TEXT"};
    for (size_t i = 0; i < COUNT_OF(verbatim); i++)
        if (strstr(placeholder, verbatim[i]))
            return arena_text(arena, text);
    return options_unpaste(text, arena);
}

/* The shell does not end a word at a no-break space. */
static bool check_words(int argc, char **argv, struct status *status)
{
    for (int i = 1; i < argc; i++) {
        bool in_name = text_begins(argv[i], "--");
        for (const char *at = argv[i]; *at; at++) {
            size_t odd = text_odd_space(at);
            in_name &= *at != '=';
            if (odd && (in_name || text_begins(at + odd, "--")))
                return status_fail(status, STATUS_INVALID,
                                   "a flag has a no-break or other odd space beside it, as if "
                                   "pasted from a page; type the spaces again");
        }
    }
    return true;
}

static bool add_option(struct options *options, const struct option_spec *spec, const char *value,
                       struct status *status)
{
    if (spec->argument && !spec->repeats && options_has(options, spec->name))
        return status_fail(status, STATUS_INVALID, "--%s: is given twice", spec->name);
    struct given_option *given =
        arena_grow(&options->arena, options->given, options->count, sizeof *given);
    const char *copy = unpaste(value ? value : "", spec->argument, &options->arena);
    if (!given || !copy)
        return status_no_memory(status);
    given[options->count++] = (struct given_option){spec, copy};
    options->given = given;
    return true;
}

static bool collect(const struct command *command, const struct specs *specs, poptContext context,
                    struct options *options, struct status *status)
{
    int code;
    while ((code = poptGetNextOpt(context)) > 0) {
        char *value = poptGetOptArg(context);
        bool added = add_option(options, &specs->items[code - 1], value, status);
        free(value);
        if (!added)
            return false;
    }
    if (code != -1) {
        const char *word = poptBadOption(context, POPT_BADOPTION_NOALIAS);
        /* The value is left out, since it may be a secret given by mistake. */
        return status_fail(status, STATUS_INVALID, "%.*s: %s", (int)strcspn(word, "="), word,
                           poptStrerror(code));
    }
    for (const char *operand; (operand = poptGetArg(context));)
        if ((operand = unpaste(operand, command->operands, &options->arena)))
            names_add(&options->operands, &options->arena, operand);
    return !options->arena.failed || status_no_memory(status);
}

static enum exit_status check_operands(const struct command *command, const struct names *operands)
{
    if (operands->count < command->least_operands)
        return options_misuse(command, "expected %s", command->operands);
    if (operands->count > command->most_operands)
        return options_misuse(command, "unexpected argument \"%s\"",
                              operands->items[command->most_operands]);
    return EXIT_DONE;
}

static void print_option(const struct option_spec *spec, FILE *stream)
{
    int column = fprintf(stream, "  --%s%s%s", spec->name, spec->argument ? "=" : "",
                         spec->argument ? spec->argument : "");
    for (const char *word = spec->help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_WIDTH || (word == spec->help && column + 2 > HELP_COLUMN))
            column = fprintf(stream, "\n") - 1;
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += fprintf(stream, "%*s%.*s", gap, "", length, word);
        word += length;
    }
    fputc('\n', stream);
}

void options_print_help(const struct command *command, FILE *stream)
{
    fprintf(stream, "Usage: %s [OPTION...]%s%s\n%s\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "", command->summary);
    if (command->details)
        fprintf(stream, "\n%s", command->details);
    fputs("\nOptions:\n", stream);
    struct arena arena = {0};
    const struct specs specs = specs_of(command, &arena);
    for (size_t i = 0; i < specs.count; i++)
        print_option(&specs.items[i], stream);
    arena_clear(&arena);
    if (command->examples)
        fputs("\nExamples:\n", stream);
    for (const char *line = command->examples; line && *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "  %.*s\n", length, line);
        line += length;
    }
}

bool options_parse(const struct command *command, int argc, char **argv, struct options *options,
                   enum exit_status *exit_status)
{
    *options = (struct options){0};
    struct status status;
    const struct specs specs = specs_of(command, &options->arena);
    const struct poptOption *table = build_table(&specs);
    poptContext context = table ? poptGetContext(NULL, argc, (const char **)argv, table, 0) : NULL;
    bool parsed = context ? check_words(argc, argv, &status) &&
                                collect(command, &specs, context, options, &status)
                          : status_no_memory(&status);
    poptFreeContext(context);
    *exit_status = EXIT_DONE;
    if (!parsed && status.code == STATUS_NO_MEMORY) {
        terminal_line(stderr, "%s: %s", command->name, status.detail);
        *exit_status = EXIT_FAILED;
    } else if (!parsed) {
        *exit_status = options_misuse(command, "%s", status.detail);
    } else if (options_has(options, "help")) {
        options_print_help(command, stdout);
    } else if (options_has(options, "version")) {
        printf("%.*s %s\n", (int)strcspn(command->name, " "), command->name, BERTH_VERSION);
    } else {
        *exit_status = check_operands(command, &options->operands);
        return *exit_status == EXIT_DONE;
    }
    return false;
}

const char *options_text(const struct options *options, const char *name)
{
    for (size_t i = 0; i < options->count; i++)
        if (strcmp(options->given[i].spec->name, name) == 0)
            return options->given[i].value;
    return NULL;
}

bool options_has(const struct options *options, const char *name)
{
    return options_text(options, name) != NULL;
}

struct names options_list(struct options *options, const char *name)
{
    struct names list = {0};
    for (size_t i = 0; i < options->count; i++)
        if (strcmp(options->given[i].spec->name, name) == 0)
            units_split_list(options->given[i].value, " ", &list, &options->arena);
    return list;
}

enum exit_status options_misuse(const struct command *command, const char *format, ...)
{
    char fault[STATUS_DETAIL_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    text_vappend(fault, sizeof fault, format, arguments);
    va_end(arguments);
    terminal_line(stderr, "%s: %s", command->name, fault);
    terminal_line(stderr, "Try '%s --help'.", command->name);
    return EXIT_USAGE;
}
