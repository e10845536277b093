/* Statements and transactions on SQLite. */
#include "store/sqlite.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/text.h"

bool sqlite_fail(sqlite3 *handle, struct status *status)
{
    int code = sqlite3_errcode(handle);
    int cause = sqlite3_system_errno(handle);
    if (code == SQLITE_NOMEM)
        return status_no_memory(status);
    status_set(status, STATUS_UNAVAILABLE, "%s", sqlite3_errmsg(handle));
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return database_fail_damaged(status);
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause)
        status_set(status, STATUS_UNAVAILABLE, "%s: %s", sqlite3_errmsg(handle), strerror(cause));
    return false;
}

bool sqlite_run_script(sqlite3 *handle, const char *sql, struct status *status)
{
    return sqlite3_exec(handle, sql, NULL, NULL, NULL) == SQLITE_OK || sqlite_fail(handle, status);
}

static sqlite3_stmt *prepare(struct sqlite *sqlite, const char *sql, struct status *status)
{
    for (size_t i = 0; i < sqlite->prepared_count; i++)
        if (sqlite->prepared[i].sql == sql)
            return sqlite->prepared[i].statement;
    assert(sqlite->prepared_count < DATABASE_STATEMENTS);

    /* Any failure ends the batch, so SQLite need not copy pages to undo one insert alone. */
    char *text = text_begins(sql, "INSERT")
                     ? sqlite3_mprintf("INSERT OR ROLLBACK%s", sql + strlen("INSERT"))
                     : sqlite3_mprintf("%s", sql);
    if (!text) {
        (void)status_no_memory(status);
        return NULL;
    }
    /* SQLite would number $2 and $1 in the order in which they appear. */
    for (char *dollar = text; (dollar = strchr(dollar, '$'));)
        *dollar = '?';
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(sqlite->handle, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL)) {
        sqlite_fail(sqlite->handle, status);
    } else {
        sqlite->prepared[sqlite->prepared_count].sql = sql;
        sqlite->prepared[sqlite->prepared_count++].statement = statement;
    }
    sqlite3_free(text);
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int number, const struct value *value)
{
    switch (value->kind) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, number, value->integer);
    case VALUE_REAL:
        return sqlite3_bind_double(statement, number, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, number, value->text, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, number);
    }
}

static bool read_row(sqlite3_stmt *statement, struct value *row, struct status *status)
{
    int count = sqlite3_column_count(statement);
    assert(count <= ROW_VALUES);
    for (int i = 0; i < count; i++) {
        sqlite3_value *value = sqlite3_column_value(statement, i);
        switch (sqlite3_value_type(value)) {
        case SQLITE_NULL:
            row[i] = (struct value){0};
            break;
        case SQLITE_INTEGER:
            row[i] = value_integer(sqlite3_value_int64(value));
            break;
        case SQLITE_FLOAT:
            row[i] = (struct value){.kind = VALUE_REAL, .real = sqlite3_value_double(value)};
            break;
        default:
            row[i] = value_text((const char *)sqlite3_value_text(value));
            if (!row[i].text)
                return status_no_memory(status);
        }
    }
    return true;
}

static bool query(struct database *database, struct statement statement, row_visitor *visit,
                  void *context, struct status *status)
{
    struct sqlite *sqlite = (struct sqlite *)database;
    sqlite3_stmt *prepared = prepare(sqlite, statement.sql, status);
    if (!prepared)
        return false;
    int code = SQLITE_OK;
    for (size_t i = 0; code == SQLITE_OK && i < statement.parameter_count; i++)
        code = bind_value(prepared, (int)i + 1, &statement.parameters[i]);
    bool ok = code == SQLITE_OK || sqlite_fail(sqlite->handle, status);
    while (ok && (code = sqlite3_step(prepared)) == SQLITE_ROW) {
        struct value row[ROW_VALUES];
        ok = !visit || (read_row(prepared, row, status) && visit(context, row, status));
    }
    ok = ok && (code == SQLITE_DONE || sqlite_fail(sqlite->handle, status));
    /* A statement that is not reset keeps its snapshot, and the log could never be reused. */
    sqlite3_reset(prepared);
    return ok;
}

static bool run(struct database *database, const char *sql, struct status *status)
{
    return query(database, (struct statement){.sql = sql}, NULL, NULL, status);
}

static bool begin(struct database *database, struct status *status)
{
    return run(database, "BEGIN IMMEDIATE", status);
}

static bool write_row(struct database *database, struct statement statement, struct status *status)
{
    /* Some errors end the transaction, and a write after one would be committed alone. */
    assert(!sqlite3_get_autocommit(((struct sqlite *)database)->handle));
    return query(database, statement, NULL, NULL, status);
}

static void roll_back(struct database *database)
{
    struct sqlite *sqlite = (struct sqlite *)database;
    struct status ignored;
    if (!sqlite3_get_autocommit(sqlite->handle))
        run(database, "ROLLBACK", &ignored);
    /* Emptying the log gives room back to a full disk. */
    sqlite3_busy_timeout(sqlite->handle, 0);
    sqlite3_wal_checkpoint_v2(sqlite->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(sqlite->handle, SQLITE_PATIENCE_MS);
}

static enum commit_outcome commit(struct database *database, int64_t serial, struct status *status)
{
    if (write_row(database, STATEMENT("UPDATE berth SET serial = $1", value_integer(serial)),
                  status) &&
        run(database, "COMMIT", status))
        return COMMIT_DONE;
    roll_back(database);
    /* If only the flush failed, the log holds the whole batch, which a restart would take for
     * committed. The next transaction overwrites it, even one that fails in the same way. */
    sqlite3_exec(((struct sqlite *)database)->handle, "PRAGMA user_version = 0", NULL, NULL, NULL);
    return COMMIT_FAILED;
}

static enum lead lead(struct database *database, int64_t monotonic_ms, struct status *status)
{
    (void)monotonic_ms;
    (void)status;
    struct sqlite *sqlite = (struct sqlite *)database;
    enum lead outcome = sqlite->has_led ? LEAD_KEPT : LEAD_GAINED;
    sqlite->has_led = true;
    return outcome;
}

static bool is_leading(const struct database *database, int64_t monotonic_ms)
{
    (void)database;
    (void)monotonic_ms;
    return true;
}

static void close_database(struct database *database)
{
    struct sqlite *sqlite = (struct sqlite *)database;
    for (size_t i = 0; i < sqlite->prepared_count; i++)
        sqlite3_finalize(sqlite->prepared[i].statement);
    sqlite3_close(sqlite->handle);
    if (sqlite->lock >= 0)
        close(sqlite->lock);
    free(sqlite);
}

const struct engine sqlite_engine = {
    .query = query,
    .begin = begin,
    .write = write_row,
    .commit = commit,
    .roll_back = roll_back,
    .lead = lead,
    .is_leading = is_leading,
    .close = close_database,
};
