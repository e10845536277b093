#include "floor_server.h"

#include <cJSON.h>
#include <err.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 3,
    HELD_LIMIT = 1024
};

struct floor {
    sqlite3 *database;
    sqlite3_stmt *insert;
    sqlite3_stmt *erase;
    struct evhttp_request *held[HELD_LIMIT];
    size_t held_count;
};

static void execute(struct floor *floor, const char *sql)
{
    if (sqlite3_exec(floor->database, sql, NULL, NULL, NULL) != SQLITE_OK)
        errx(1, "floor: %s", sqlite3_errmsg(floor->database));
}

static void step(struct floor *floor, sqlite3_stmt *statement, int64_t key)
{
    sqlite3_bind_int64(statement, 1, key);
    if (sqlite3_step(statement) != SQLITE_DONE)
        errx(1, "floor: %s", sqlite3_errmsg(floor->database));
    sqlite3_reset(statement);
}

static void put(struct floor *floor, struct evhttp_request *request, int64_t number)
{
    const char *path = evhttp_request_get_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    cJSON *asked =
        cJSON_ParseWithLength((char *)evbuffer_pullup(body, -1), evbuffer_get_length(body));
    sqlite3_bind_text(floor->insert, 2, path, -1, SQLITE_STATIC);
    sqlite3_bind_double(floor->insert, 3,
                        cJSON_GetNumberValue(cJSON_GetObjectItem(asked, "cpu_milli")));
    for (int row = 0; row < ROWS; row++)
        step(floor, floor->insert, number * ROWS + row);

    cJSON *reply = cJSON_CreateObject();
    cJSON_AddStringToObject(reply, "id", path);
    cJSON_AddStringToObject(reply, "state", "active");
    cJSON_AddItemToObject(reply, "request", asked);
    char *text = cJSON_PrintUnformatted(reply);
    if (!asked || !text)
        errx(1, "floor: bad JSON");
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "application/json");
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    free(text);
    cJSON_Delete(reply);
}

static void handle(struct evhttp_request *request, void *context)
{
    struct floor *floor = context;
    const char *dash = strrchr(evhttp_request_get_uri(request), '-');
    if (!dash || floor->held_count == HELD_LIMIT)
        errx(1, "floor: unexpected request");
    if (!floor->held_count)
        execute(floor, "BEGIN IMMEDIATE");
    floor->held[floor->held_count++] = request;
    int64_t number = strtoll(dash + 1, NULL, 10);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_PUT)
        put(floor, request, number);
    else
        step(floor, floor->erase, number * ROWS);
}

static void commit(struct floor *floor)
{
    execute(floor, "COMMIT");
    for (size_t i = 0; i < floor->held_count; i++) {
        bool is_put = evhttp_request_get_command(floor->held[i]) == EVHTTP_REQ_PUT;
        evhttp_send_reply(floor->held[i], is_put ? 201 : 204, NULL, NULL);
    }
    floor->held_count = 0;
}

void floor_serve(const char *database, uint16_t port)
{
    struct floor floor = {0};
    sqlite3_open(database, &floor.database);
    execute(&floor, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "CREATE TABLE rows (key INTEGER PRIMARY KEY, name TEXT, amount INTEGER)");
    sqlite3_prepare_v2(floor.database, "INSERT INTO rows VALUES (?, ?, ?)", -1, &floor.insert,
                       NULL);
    sqlite3_prepare_v2(floor.database, "DELETE FROM rows WHERE key BETWEEN ?1 AND ?1 + 2", -1,
                       &floor.erase, NULL);

    struct event_base *base = event_base_new();
    struct evhttp *http = evhttp_new(base);
    struct evhttp_bound_socket *socket = evhttp_bind_socket_with_handle(http, "127.0.0.1", port);
    if (!socket)
        errx(1, "floor: cannot listen");
    setsockopt(evhttp_bound_socket_get_fd(socket), IPPROTO_TCP, TCP_NODELAY, &(int){1},
               sizeof(int));
    evhttp_set_gencb(http, handle, &floor);
    for (;;) {
        event_base_loop(base, EVLOOP_ONCE);
        if (floor.held_count)
            commit(&floor);
    }
}
