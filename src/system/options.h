/* A command line, described as data, and the programs' exit statuses. */
#ifndef BERTH_SYSTEM_OPTIONS_H
#define BERTH_SYSTEM_OPTIONS_H

#include <stdio.h>

#include "model/field.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_NO_FIT
};

/* A list of these ends with {0}. */
struct option_spec {
    const char *name;     /* without the dashes */
    const char *argument; /* such as "FILE"; NULL for a switch */
    const char *help;
    bool repeats; /* otherwise a second value is wrong usage */
};

/* The flags that a record's fields declare. A list of these ends with {0}. */
struct record_flags {
    const struct record_type *type;
    bool repeat; /* all of them; one that takes a list does anyway */
};

enum {
    COMMAND_OPTION_LISTS = 6
};

/* Every command also takes --help and --version. */
struct command {
    const char *name;     /* "berthd", or "berth place" */
    const char *operands; /* for the usage line, such as "ID [HOST]"; NULL if it takes none */
    const char *summary;  /* one sentence */
    const char *details;  /* optional; lines of up to 80 columns, each ending with "\n" */
    const char *examples; /* the same */
    size_t least_operands;
    size_t most_operands;
    const struct option_spec *options[COMMAND_OPTION_LISTS];
    const struct record_flags *records;
    size_t records_at; /* the list of options that they precede in the help */
};

struct given_option {
    const struct option_spec *spec;
    const char *value; /* "" for a switch */
};

/* Freed by clearing its arena, whatever options_parse returned. */
struct options {
    struct given_option *given; /* in the order typed */
    size_t count;
    struct names operands; /* likewise */
    struct arena arena;
};

/* True if the program should go on. Otherwise the help, the version or the fault has been printed,
 * and `*exit_status` is set. argv[0] is passed over. */
bool options_parse(const struct command *command, int argc, char **argv, struct options *options,
                   enum exit_status *exit_status);

/* NULL if it was not given. */
const char *options_text(const struct options *options, const char *name);
bool options_has(const struct options *options, const char *name);
/* Every value of an option that repeats, in order, each split at commas. They are in the options'
 * arena, which records a lack of memory. */
struct names options_list(struct options *options, const char *name);

/* A copy without the odd spaces and invisible marks of pasted text, as a flag's value is read. */
const char *options_unpaste(const char *text, struct arena *arena);

/* Prints a fault of usage with a pointer to --help, and returns EXIT_USAGE. */
enum exit_status options_misuse(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* In the layout that help2man reads. */
void options_print_help(const struct command *command, FILE *stream);

#endif
