/* The limits that evhttp lacks: on the number of connections, on the memory that they hold, and on
 * the time that a client may take. It also puts problem documents in place of evhttp's HTML. */
#ifndef BERTH_SERVER_CONNECTIONS_H
#define BERTH_SERVER_CONNECTIONS_H

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <stdbool.h>

#include "server/configuration.h"
#include "server/metrics.h"

struct connections;

/* NULL when memory runs out. Free every evhttp first. */
struct connections *connections_new(struct event_base *base, const struct client_limits *limits,
                                    struct metrics *metrics);
void connections_free(struct connections *connections);

/* Takes charge of a stream that evhttp is about to be given. Without memory it does not. */
void connections_watch(struct connections *connections, struct bufferevent *stream);

/* Whether any reply has yet to be written. */
bool connections_are_sending(const struct connections *connections);

/* Brackets the time in which the server owes a reply, and in which no limit closes the connection.
 * The first is false for a connection that is not watched. */
bool connections_begin_answer(struct connections *connections, struct evhttp_request *request);
void connections_end_answer(struct connections *connections, struct evhttp_request *request,
                            size_t reply_size);

#endif
