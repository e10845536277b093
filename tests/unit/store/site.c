#include "site.h"

#include <ftw.h>
#include <libpq-fe.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/text.h"
#include "samples.h"

/* CUnit's tests take no argument. */
static char folder[64];
static char server_url[128]; /* empty on SQLite */
static int site_count;
static char answer[65536];

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *place)
{
    (void)stat;
    (void)type;
    (void)place;
    return remove(path);
}

static int run_in_folder(const char *name, const struct test *tests, size_t count)
{
    snprintf(folder, sizeof folder, "%s/berth-store-XXXXXX", P_tmpdir);
    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    int result = suite_run(name, tests, count);
    samples_free();
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return result;
}

int site_run_on_sqlite(const struct test *tests, size_t count)
{
    return run_in_folder("SQLite", tests, count);
}

/* The server stops when its line to this process closes, so it cannot outlive a crash. */
int site_run_on_postgres(const struct test *tests, size_t count)
{
    char *command[] = {"/usr/bin/python3", FIXTURES "/../integration/postgres.py", NULL};
    int line[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line))
        return EXIT_FAILURE;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, line[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, line[1], STDOUT_FILENO);
    int error = posix_spawn(&child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(line[1]);
    FILE *output = fdopen(line[0], "r");
    bool started = fscanf(output, "%127s", server_url) == 1;
    int result = started ? run_in_folder("PostgreSQL", tests, count) : EXIT_FAILURE;
    fclose(output);
    int ending;
    if (error || waitpid(child, &ending, 0) < 0 || ending != 0)
        return EXIT_FAILURE;
    return started ? result : suite_skip("Debian's postgresql package is not installed");
}

int site_run_on_both(const struct test *tests, size_t count)
{
    int result = site_run_on_sqlite(tests, count);
    return result == EXIT_SUCCESS ? site_run_on_postgres(tests, count) : result;
}

struct site site_new_file(void)
{
    struct site site = {.events_kept = 1000};
    snprintf(site.location, sizeof site.location, "%s/%d.db", folder, ++site_count);
    return site;
}

struct site site_new(void)
{
    struct site site = site_new_file();
    if (*server_url) {
        char create[64];
        snprintf(create, sizeof create, "CREATE SCHEMA s%d", site_count);
        snprintf(site.location, sizeof site.location, "%s?options=-csearch_path%%3Ds%d", server_url,
                 site_count);
        CHECK_TEXT(site_sql(&site, create), "");
    }
    return site;
}

struct site site_start(void)
{
    struct site site = site_new();
    site_open(&site);
    return site;
}

void site_open(struct site *site)
{
    site_close(site);
    site->store = store_open(site->location, &site->status);
    bool leads = site->store && store_lead(site->store, 0, &site->status) == LEAD_GAINED;
    CHECK_TEXT(leads ? "" : site->status.detail, "");
    REQUIRE(leads);
}

void site_close(struct site *site)
{
    store_close(site->store);
    site->store = NULL;
}

static int keep_answer(void *context, int count, char **values, char **names)
{
    (void)context;
    (void)count;
    (void)names;
    snprintf(answer, sizeof answer, "%s", values[0] ? values[0] : "");
    return 0;
}

const char *site_sql(const struct site *site, const char *sql)
{
    *answer = '\0';
    if (site->location[0] == '/') {
        sqlite3 *handle;
        if (sqlite3_open(site->location, &handle) ||
            sqlite3_exec(handle, sql, keep_answer, NULL, NULL))
            text_append(answer, sizeof answer, "%s", sqlite3_errmsg(handle));
        sqlite3_close(handle);
        return answer;
    }
    PGconn *connection = PQconnectdb(site->location);
    PGresult *result = PQexec(connection, sql);
    int rows = PQntuples(result);
    text_append(answer, sizeof answer, "%s",
                rows ? PQgetvalue(result, rows - 1, 0) : PQerrorMessage(connection));
    PQclear(result);
    PQfinish(connection);
    return answer;
}

enum commit_outcome site_commit(struct site *site, const struct change *changes, size_t count)
{
    struct batch batch = {changes, count, site->serial, site->events_kept};
    return store_commit(site->store, &batch, &site->status);
}
