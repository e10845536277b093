/* Each record has one table of its fields. Defaults, copies, checks and digests follow from the
 * rows here; JSON in `wire`, columns in `store`, flags and settings in `system`, and what a rule
 * may read in `placement`. */
#ifndef BERTH_MODEL_FIELD_H
#define BERTH_MODEL_FIELD_H

#include "model/digest.h"
#include "model/text.h"

/* With the member's C type, and the member of `union field_value` that holds it. */
enum field_type {
    FIELD_FLAG,      /* bool: integer */
    FIELD_INT32,     /* integer */
    FIELD_INT64,     /* integer */
    FIELD_CHOICE,    /* an enumeration with `words`: integer */
    FIELD_BITS,      /* uint32_t, a set of numbers up to `most`: integer */
    FIELD_REAL,      /* double: real */
    FIELD_OPTIONAL,  /* struct optional_int: optional */
    FIELD_ALLOWANCE, /* struct allowance, by its limit: optional */
    FIELD_READING,   /* struct reading: reading */
    FIELD_TEXT,      /* const char *: text */
    FIELD_NAMES,     /* struct names: names */
    FIELD_LABELS,    /* struct labels: labels */
    FIELD_RECORD,    /* a `record` within this one: record */
    FIELD_POINTER,   /* a pointer to a `record`, or NULL: record */
    FIELD_LIST       /* an array of `record`s and their count: list */
};

union field_value {
    struct field_list {
        void *items;
        size_t count;
    } list;
    struct field_optional {
        int64_t value;
        bool known;
    } optional;
    int64_t integer;
    double real;
    struct reading reading;
    const char *text;
    struct names names;
    struct labels labels;
    void *record;
};

/* A field without traits is given in a document, left out of one while it has its default, stored,
 * and part of the record's digest. */
enum field_trait {
    FIELD_DERIVED = 1 << 0,       /* it follows from the rest: only shown, and read by rules */
    FIELD_TRANSIENT = 1 << 1,     /* neither stored nor in the digest */
    FIELD_KEPT = 1 << 2,          /* set by the ledger, so it outlasts a registration */
    FIELD_HIDDEN = 1 << 3,        /* not in JSON */
    FIELD_REQUIRED = 1 << 4,      /* a document must give it */
    FIELD_ALWAYS = 1 << 5,        /* written even with its default */
    FIELD_ALWAYS_SERVED = 1 << 6, /* the same, in the server's answers alone */
    FIELD_PRIVATE = 1 << 7,       /* it names other tenants, and one tenant is shown it empty */
    FIELD_INLINE = 1 << 8,        /* its record's fields stand beside the others in JSON */
    FIELD_UNORDERED = 1 << 9,     /* a list whose order means nothing */
    FIELD_ON_HEAP = 1 << 10,      /* a list from malloc, of its exact size */
    FIELD_UNIQUE = 1 << 11,       /* a text by which a record_set finds a record, beside its name */
    FIELD_REPORTED = 1 << 12,     /* private, but not from the agent that reports it */
    /* Older clients do not know it, so a document that replaces a record resets it only by null. */
    FIELD_STICKY = 1 << 13,
    FIELD_IF_ASKED = 1 << 14 /* a document may have it, but only its route writes it */
};

/* How people write a number. */
enum field_unit {
    UNIT_NONE,
    UNIT_CPU_MILLI,
    UNIT_MIB,
    UNIT_SECONDS,
    UNIT_MS,
    UNIT_TIME /* milliseconds since 1970 */
};

enum {
    FLAG_ORDER_LAST = 100
};

/* The admin tool's flag. The help lists flags by `order`, and then those without one. */
struct field_flag {
    const char *name;
    const char *argument; /* NULL for a switch */
    const char *help;
    int order;
};

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    size_t size;         /* of the member; 0 if there is only `get` */
    size_t count_offset; /* of a list's size_t */
    unsigned traits;
    enum field_unit unit;
    union field_value initial;
    /* Of a number, or of how many items there are. Where `most` is 0, see field_most. */
    int64_t least;
    int64_t most;
    const char *const *words;
    size_t word_count;
    const struct record_type *record;
    const char *column; /* in SQL, if not its name */
    const char *label;  /* in record_check's faults, if not its name; "" for no prefix */
    struct field_flag flag;

    /* By default text_check_name. */
    bool (*check_text)(const char *text, const char *field, struct status *status);
    /* Works out a value that has no member. If there is one too, this is what JSON shows. */
    union field_value (*get)(const void *record);
    /* For a list that is built by adding a copy of each item. Its owner checks the items. */
    void (*add)(void *record, const void *item);
};

/* How a record stands in JSON. */
enum record_form {
    FORM_OBJECT,
    FORM_OPEN_OBJECT, /* unknown members are passed over */
    FORM_VALUE,       /* as its only field */
    FORM_MEMBER       /* a key and a value, so that a list of them is an object */
};

struct record_type {
    const char *name;
    size_t size;
    const struct field *fields;
    size_t field_count;
    size_t arena_offset; /* 0: its strings are in the arena of the record that holds it */
    enum record_form form;
    /* What no single row can check. It runs once they have passed, and may normalise. */
    bool (*check)(void *record, struct arena *arena, struct status *status);
};

/* A row begins with one of these. A field's type follows from its member's, so the two agree. */
// clang-format off
#define FIELD_TYPED(label, field_type, tag, member)                                                \
    .name = (label), .type = (field_type), .offset = offsetof(struct tag, member),                 \
    .size = sizeof(__typeof__(((struct tag *)0)->member))
#define FIELD_AS(label, tag, member)                                                               \
    FIELD_TYPED(label, _Generic(((struct tag *)0)->member, bool: FIELD_FLAG, int32_t: FIELD_INT32, \
        int64_t: FIELD_INT64, unsigned: FIELD_CHOICE, double: FIELD_REAL,                          \
        struct optional_int: FIELD_OPTIONAL, struct allowance: FIELD_ALLOWANCE,                    \
        struct reading: FIELD_READING, const char *: FIELD_TEXT, struct names: FIELD_NAMES,        \
        struct labels: FIELD_LABELS), tag, member)
#define FIELD_OF(tag, member) FIELD_AS(#member, tag, member)
#define FIELD_LIST_OF(label, item_type, tag, items, count)                                         \
    FIELD_TYPED(label, FIELD_LIST, tag, items), .count_offset = offsetof(struct tag, count),       \
    .record = (item_type)
/* Gathers some members of the same struct under one name. */
#define FIELD_GROUP(label, tag, table)                                                             \
    .name = (label), .type = FIELD_RECORD, .record = &(const struct record_type){RECORD_OF(tag, table)}
#define FIELD_FROM(label, field_type, getter) .name = (label), .type = (field_type), .get = (getter)

#define FIELD_WORDS(list) .words = (list), .word_count = COUNT_OF(list)
#define RECORD_OF(tag, table)                                                                      \
    .name = #tag, .size = sizeof(struct tag), .fields = (table), .field_count = COUNT_OF(table)
#define RECORD_WITH_ARENA(tag, table)                                                              \
    RECORD_OF(tag, table), .arena_offset = offsetof(struct tag, arena)
#define FIELD_FOREACH(row, type)                                                                   \
    for (const struct field *(row) = (type)->fields;                                               \
         (row) < (type)->fields + (type)->field_count; (row)++)
// clang-format on

/* The value is borrowed from the record. A NULL record has every default. */
union field_value field_get(const struct field *field, const void *record);
/* Copies nothing that the value points to. */
void field_set(const struct field *field, void *record, union field_value value);
void field_reset(const struct field *field, void *record);
bool field_value_is_default(const struct field *field, union field_value value);
bool field_is_default(const struct field *field, const void *record);

/* Exactly, as people write it: "1.5" cores, "80 GiB", "2h". */
struct number_text field_amount_text(enum field_unit unit, int64_t amount);

/* The row's own bound, or else the usual one for its type. */
int64_t field_most(const struct field *field);

static inline bool field_is_stored(const struct field *field)
{
    return !(field->traits & (FIELD_DERIVED | FIELD_TRANSIENT));
}

static inline void *field_item(const struct field *field, struct field_list list, size_t index)
{
    return (char *)list.items + index * field->record->size;
}

/* Makes a reading outside the row's bounds unknown. */
static inline void field_drop_absurd(const struct field *field, void *record)
{
    struct reading *reading = (struct reading *)((char *)record + field->offset);
    if (!(reading->value >= (double)field->least && reading->value <= (double)field->most))
        *reading = (struct reading){0};
}

/* Gives a list that many zeroed items in place of any that it had, or none without memory. */
struct field_list field_make_list(const struct field *field, void *record, size_t count,
                                  struct arena *arena);
/* Gives a pointer that is NULL a new record. NULL without memory. */
void *field_make_record(const struct field *field, void *record, struct arena *arena);

/* A deep copy, in the arena of `to`, which also records a lack of memory. */
void field_copy(const struct field *field, void *to, const void *from, struct arena *arena);
/* A detail begins with the field's name. Sorts names, and makes impossible readings unknown. */
bool field_check(const struct field *field, void *record, struct arena *arena,
                 struct status *status);
void field_digest(struct digest *digest, const struct field *field, const void *record);

/* Finds "zone" or "settings.labels". The copy of the row applies to a whole record of `type`. */
bool record_find(const struct record_type *type, const char *path, struct field *found);

/* These are for types with an arena. NULL when memory runs out. A clone has nothing derived. */
void *record_new(const struct record_type *type);
void *record_clone(const struct record_type *type, const void *record);
void record_free(const struct record_type *type, void *record);

static inline struct arena *record_arena(const struct record_type *type, void *record)
{
    return (struct arena *)((char *)record + type->arena_offset);
}

/* Gives a zeroed record its defaults. */
void record_init(const struct record_type *type, void *record);
/* Makes a deep copy of a record that was copied by assignment, as field_copy does. */
void record_own(const struct record_type *type, void *record, struct arena *arena);

/* field_check for each field, and then the type's own check. What a pointer leads to is left to
 * the latter. */
bool record_check(const struct record_type *type, void *record, struct arena *arena,
                  struct status *status);

/* Of all that is stored: equal for checked records that say the same. */
struct digest record_digest(const struct record_type *type, const void *record);

#endif
