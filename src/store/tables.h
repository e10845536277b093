/* The tables of schema/, each with the record that its rows stand for. */
#ifndef BERTH_STORE_TABLES_H
#define BERTH_STORE_TABLES_H

#include "store/row.h"

/* A table comes after those that it refers to. */
enum table_id {
    TABLE_HOSTS,
    TABLE_DEVICES,
    TABLE_MIG_SIZES, /* of a struct mig_profile */
    TABLE_ALLOCATIONS,
    TABLE_PLACEMENTS,
    TABLE_GRANTS,
    TABLE_QUOTAS,
    TABLE_TOKENS,
    TABLE_EVENTS,
    TABLE_USAGE,
    TABLE_COUNT
};

extern const struct table tables[TABLE_COUNT];

enum {
    PAGE_ROWS = 512
};

/* "Key" is the first column here. Rows come with all columns, in the order of the primary key. */
enum sql_form {
    SQL_INSERT,
    SQL_UPSERT,
    SQL_DELETE,     /* with the key $1 */
    SQL_DELETE_ROW, /* with the whole primary key */
    SQL_SELECT_ALL,
    SQL_SELECT_PAGE,  /* the first PAGE_ROWS with a key above $1 */
    SQL_SELECT_RANGE, /* with a key above $1 and up to $2 */
    SQL_SELECT_REST,  /* with a key above $1 */
    SQL_FORM_COUNT
};

/* In the arena, which records a lack of memory. */
const char *table_sql(const struct table *table, enum sql_form form, struct arena *arena);

#endif
