/* What a verb of `berth` is given, and how it reads its flags.
 *
 * A verb prints its result and returns true, or returns false with the fault in `status`, which is
 * then printed for it. The exit status follows from the fault. */
#ifndef BERTH_CLI_VERB_H
#define BERTH_CLI_VERB_H

#include "model/text.h"
#include "system/options.h"

enum {
    VERB_GROUP_SIZE = 12,
    FORMAT_LIMIT = 16
};

struct verb_group {
    const char *heading;
    const struct verb *verbs[VERB_GROUP_SIZE + 1];
};

/* All that the program offers, in the order of its help. Each list ends with NULL or {0}. */
struct catalog {
    const struct verb_group *groups;
    const struct import_format *import_formats[FORMAT_LIMIT + 1];
    const struct guest_format *guest_formats[FORMAT_LIMIT + 1];
    const struct launch_format *launch_formats[FORMAT_LIMIT + 1];
    const struct vm_platform *vm_platforms[FORMAT_LIMIT + 1];
};

struct invocation {
    const struct catalog *catalog;
    struct options options;
    struct arena *arena; /* lasts until the program ends; a lack of memory is reported then */
    bool json;           /* --json was given */
    struct status status;
    const char *excerpt;     /* optional: escaped lines that follow the fault */
    const char *advice;      /* optional: escaped lines that end the report of a refusal */
    bool misused;            /* the fault is in the command line */
    struct session *session; /* see cli/session.h */
};

struct verb {
    /* Its name is "berth " and the verb. One of its lists of options must be left free for those
     * that all verbs have, such as --json. */
    struct command command;
    bool (*run)(struct invocation *call);
    /* Optional: adds the flags and help that depend on the catalog, in the invocation's arena. */
    void (*complete)(struct invocation *call, struct command *command);
};

/* NULL if there are too few. */
const char *verb_operand(const struct invocation *call, size_t index);
/* Finds the first operand among the words, and leaves the choice as it is if there is none. */
bool verb_action(struct invocation *call, const char *const *words, size_t count, int *choice);

/* Records wrong usage. The second takes the fault that is already in the status. Both are false. */
bool verb_misuse(struct invocation *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool verb_blame_usage(struct invocation *call);

/* False, for a verb whose output has already said what is wrong. */
bool verb_end_quietly(struct invocation *call, enum status_code code);

/* A flag's name has no dashes before it. */
const char *flag_text(const struct invocation *call, const char *name);
bool flag_given(const struct invocation *call, const char *name);

/* Each leaves the value as it is if the flag is absent, and records a bad one as wrong usage. */
bool flag_integer(struct invocation *call, const char *name, int64_t least, int64_t most,
                  int64_t *value);
bool flag_decimal(struct invocation *call, const char *name, double *value);
bool flag_mib(struct invocation *call, const char *name, int64_t *mib);
bool flag_duration_ms(struct invocation *call, const char *name, int64_t *ms);
bool flag_choice(struct invocation *call, const char *name, const char *const *words, size_t count,
                 int *choice);
/* Every value of a flag that repeats, each split at commas, in the invocation's memory. */
bool flag_names(struct invocation *call, const char *name, struct names *names);
/* The same for hosts, whose ranges are expanded. */
bool flag_hosts(struct invocation *call, const char *name, struct names *hosts);
/* Adds each KEY=VALUE to the labels, which are in `arena`. */
bool flag_labels(struct invocation *call, const char *name, struct labels *labels,
                 struct arena *arena);

/* Wrong usage unless the flag is given. */
bool flag_require(struct invocation *call, const char *name);
/* Wrong usage if both are given. */
bool flag_exclude(struct invocation *call, const char *name, const char *other);

/* Splits "KEY=VALUE", which `name` gave, into strings in the invocation's arena. */
bool flag_split(struct invocation *call, const char *name, const char *text, struct label *pair);

#endif
