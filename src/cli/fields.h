/* Flags that each set one member of a struct, and that --unset returns to its default. */
#ifndef BERTH_CLI_FIELDS_H
#define BERTH_CLI_FIELDS_H

#include "cli/verb.h"

enum field_kind {
    FIELD_TEXT,    /* const char * */
    FIELD_NAMES,   /* struct names, replaced */
    FIELD_LABELS,  /* struct labels, added to */
    FIELD_SWITCH,  /* bool */
    FIELD_INTEGER, /* int32_t */
    FIELD_CHOICE,  /* an enumeration */
    FIELD_DECIMAL, /* double */
    FIELD_MIB,     /* int64_t */
    FIELD_CPU,     /* int64_t */
    FIELD_SECONDS, /* int64_t */
};

/* A list of these ends with {0}. */
struct field {
    const char *flag;
    enum field_kind kind;
    size_t offset;
    size_t size;
    const char *const *words; /* of a choice */
    int64_t least;            /* of an integer */
    int64_t most;             /* the same, or the number of words */
};

#define FIELD(name, field_kind, type, member)                                                      \
    .flag = (name), .kind = (field_kind), .offset = offsetof(type, member),                        \
    .size = sizeof(((type *)0)->member)

/* Applies --unset and then the flags. `defaults` is of the target's type, and what is added to the
 * target is in `arena`. */
bool fields_apply(struct invocation *call, const struct field *fields, void *target,
                  const void *defaults, struct arena *arena);

/* Whether a flag or --unset names one of the fields. */
bool fields_touched(struct invocation *call, const struct field *fields);

/* Wrong usage if --unset names a flag that is in neither list. The second may be NULL. */
bool fields_check_unset(struct invocation *call, const struct field *first,
                        const struct field *second);

#endif
