/* How the translator of a foreign protocol plugs into the server, and what it may ask of it. */
#ifndef BERTH_API_ADAPTER_H
#define BERTH_API_ADAPTER_H

#include <sys/queue.h>

#include "api/exchange.h"

struct event_base;

/* Every member but `trouble` is required. The calls come in this order, with `start` and `stop`
 * taking turns. */
struct adapter {
    const char *section; /* of the configuration file */
    /* Its state, with default settings; the `context` of its exchanges. NULL without memory. */
    void *(*create)(void);
    /* One line of its section. An unknown key is STATUS_INVALID. The file and line are added. */
    bool (*configure)(void *state, const char *key, const char *value, struct status *status);
    /* Checks the settings as a whole, also if the file had none. A failure ends the program. */
    bool (*open)(void *state, struct server *server, struct status *status);
    /* The ledger has been loaded, and this process leads. */
    void (*start)(void *state);
    /* The lead is lost, the ledger is to be reloaded, or the program is ending. Every commit waiter
     * has been called. The adapter must now reply to each exchange that it still has, and must not
     * touch the ledger from here until the next `start`. */
    void (*stop)(void *state);
    /* Called while the event base still exists, also if `open` was not. */
    void (*destroy)(void *state);
    /* While it leads: NULL, or why it cannot do its work, in words that anyone may read. */
    const char *(*trouble)(const void *state);
    const struct route *routes;
};

struct event_base *server_event_base(const struct server *server);
struct instant server_now(const struct server *server);

/* NULL except from `start` to `stop`. Changes that any callback of the loop makes are committed at
 * the end of the pass, which fails if another process has taken the lead meanwhile. */
struct ledger *server_ledger(const struct server *server);

/* Gives a handler an exchange that the adapter has kept, as the router gives it a new one. */
void server_serve_kept(struct exchange *exchange, void (*handler)(struct exchange *exchange));

/* For berth_evictions_total. */
void server_count_eviction(struct server *server, const char *outcome);

/* The caller's memory, which must hold until `settled` has been called. */
struct commit_waiter {
    /* `failure` is NULL if every change made so far is on disk. Otherwise they have been undone or
     * their fate is unknown. It may change the ledger, reply and wait again. */
    void (*settled)(void *context, const struct status *failure);
    void *context;
    STAILQ_ENTRY(commit_waiter) next;
};

/* Calls the waiter once, at the end of this pass, whether or not anything is pending. */
void server_after_commit(struct server *server, struct commit_waiter *waiter);

#endif
