/* A fresh database for each test, on SQLite or on a PostgreSQL that the test program starts. */
#ifndef BERTH_TESTS_SITE_H
#define BERTH_TESTS_SITE_H

#include "store/store.h"
#include "support/suite.h"

/* Each returns main's exit status, which says "skipped" if PostgreSQL is needed and absent. */
int site_run_on_sqlite(const struct test *tests, size_t count);
int site_run_on_postgres(const struct test *tests, size_t count);
int site_run_on_both(const struct test *tests, size_t count);

struct site {
    char location[256];
    struct store *store;
    struct status status; /* of the latest call */
    int64_t serial;       /* for the next commit */
    int64_t events_kept;
};

/* A location where there is nothing yet, on the engine being tested or else on SQLite. */
struct site site_new(void);
struct site site_new_file(void);
/* The same as site_new, with a store that leads. */
struct site site_start(void);
/* Closes the store, if any, and opens one that leads. */
void site_open(struct site *site);
void site_close(struct site *site);

/* Acts as an operator would, on a connection of its own. The text is the first value of the last
 * row, or else the error or "", and holds until the next call. */
const char *site_sql(const struct site *site, const char *sql);

enum commit_outcome site_commit(struct site *site, const struct change *changes, size_t count);
#define COMMIT(site, ...)                                                                          \
    site_commit(site, (const struct change[]){__VA_ARGS__},                                        \
                sizeof((const struct change[]){__VA_ARGS__}) / sizeof(struct change))
#define STORED(site, ...)                                                                          \
    CHECK_TEXT(COMMIT(site, __VA_ARGS__) == COMMIT_DONE ? "" : (site)->status.detail, "")
#define REFUSED(site, ...) CHECK_INT(COMMIT(site, __VA_ARGS__), COMMIT_FAILED)

#endif
