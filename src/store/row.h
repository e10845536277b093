/* Turns records into rows and back, by a list of each table's columns. */
#ifndef BERTH_STORE_ROW_H
#define BERTH_STORE_ROW_H

#include "store/database.h"
#include "wire/json_writer.h"

/* What a row holds that is not in its record. */
struct row_context {
    const char *host;
    const char *device;
    const char *allocation;
    const char *project;
    const char *owner;
    const char *document; /* a host's links or an allocation's request, as JSON */
    int32_t instance;
    int32_t position;
    bool is_destination;
    bool waiting;
    bool carried_over;
};

/* A field that is stored as JSON. `write` writes nothing for an empty one. */
struct nesting {
    void (*write)(struct json_writer *writer, const void *field);
    void (*read)(struct json value, void *field, struct arena *arena);
};

enum column_kind {
    COLUMN_TEXT,
    COLUMN_INT64,
    COLUMN_INT32,
    COLUMN_REAL,
    COLUMN_FLAG,
    COLUMN_OPTIONAL,  /* a struct optional_int */
    COLUMN_ALLOWANCE, /* a struct allowance */
    COLUMN_WORD,      /* an enumeration, stored by name */
    COLUMN_NESTED
};

struct column {
    const char *name;
    enum column_kind kind;
    bool in_context; /* the offset is into a struct row_context */
    size_t offset;
    const char *const *words;
    size_t word_count;
    const struct nesting *nesting;
};

struct table {
    const char *name;
    const struct column *columns;
    size_t column_count;
    size_t key_count; /* the first columns are the primary key */
};

/* Ready when zeroed. It keeps its memory from one row to the next. */
struct row {
    struct value values[ROW_VALUES];
    struct json_writer nested[ROW_VALUES];
};

/* The values point into the record and the context. */
bool row_fill(struct row *row, const struct table *table, const void *record,
              const struct row_context *context, struct status *status);
void row_clear(struct row *row);

/* Where the fields of a row go. Texts are copied into the arena, or else point into the row. */
struct row_target {
    void *record;
    struct arena *arena;
    const void *neighbour; /* optional: a record in the same arena, whose equal texts are shared */
};

/* A value that its field cannot hold fails, naming the column. */
bool row_read(const struct table *table, const struct value *values, struct row_target target,
              struct status *status);
bool row_read_context(const struct table *table, const struct value *values,
                      struct row_context *context, struct status *status);

#endif
