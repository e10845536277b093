/* Durable storage: load everything, commit a batch. SQLite and PostgreSQL stand behind it. */
#ifndef BERTH_STORE_STORE_H
#define BERTH_STORE_STORE_H

#include "model/history.h"
#include "store/kind.h"
#include "store/outcome.h"

struct database;
struct store;

/* Opens a SQLite file, creating or migrating it, or prepares for a postgresql:// URL. A file that
 * is in use, newer or damaged is refused and left untouched. */
struct store *store_open(const char *location, struct status *status);
/* The same on a database that is open, which it closes if memory runs out. NULL stays NULL. */
struct store *store_wrap(struct database *database, struct status *status);
void store_close(struct store *store);

/* The location as it may be logged: a URL's password and options are left out. */
const char *store_name(const struct store *store);
/* Whether the location is a URL with a password, which must not stand on a command line. */
bool store_location_has_password(const char *location);

/* One process leads, and only it may load and commit. With SQLite that is the one that opened the
 * file. Call this every STORE_LEAD_INTERVAL_MS to seek or keep the lead; it blocks for a bounded
 * time. */
enum {
    STORE_LEAD_INTERVAL_MS = 100
};
enum lead store_lead(struct store *store, int64_t monotonic_ms, struct status *status);
/* Whether no other process can have taken the lead by this time. It does no I/O. */
bool store_is_leading(const struct store *store, int64_t monotonic_ms);

/* The books are lost when the database is deleted, emptied or put back in time under its leader, or
 * is found so with no host left to close. The store then never leads again. This says why and what
 * to do, or is NULL. */
const char *store_loss(const struct store *store);
/* Whether they are lost, and what this process has loaded and committed is their latest state. */
bool store_can_rescue(const struct store *store);
/* On taking the lead of a database that lacks changes which it once had, the store closes every
 * host, as a restore does. This tells of it once. */
bool store_take_setback(struct store *store);

/* Keeps the lead although the next store_lead may be this much late. */
bool store_expect_pause(struct store *store, int64_t pause_ms, struct status *status);

/* A second store on the same books, for long work on another thread while the first goes on. It may
 * read at any time, and commit while the first does not. Opening it waits for nothing; connecting
 * it, which comes next, may. A database in memory cannot have one. */
struct store *store_open_second(struct store *store, struct status *status);
bool store_connect(struct store *second, struct status *status);
/* Until it is closed, it reads what is committed at this moment. */
bool store_snapshot(struct store *second, struct status *status);
/* The one call that a thread may make while another uses the store: that use fails soon. */
void store_cancel(struct store *second);
/* Tells the first store of a commit that the second has made or tried. */
void store_note_commit(struct store *store, struct store *second, enum commit_outcome outcome);

struct store_contents {
    struct fleet *fleet; /* empty, and filled by the load */
    int64_t serial;      /* set by the load: that of the last commit */
};
bool store_load(struct store *store, struct store_contents *contents, struct status *status);

/* An equal request that was seen lately, or else this one. It holds until the next call. */
struct request *store_share_request(struct store *store, struct request *request);

struct batch {
    const struct change *changes; /* applied in order */
    size_t count;
    int64_t serial;      /* the highest generation, registration or event serial given out */
    int64_t events_kept; /* how many of the newest events stay */
};

enum commit_outcome store_commit(struct store *store, const struct batch *batch,
                                 struct status *status);

/* Shows the store how the next batch begins, so that it may write those rows on another core. It
 * changes no outcome, and no read sees them. Each call must have the changes of the last and may
 * have more, until store_commit has them all or store_drop_batch is called. */
void store_preview_batch(struct store *store, const struct change *changes, size_t count);
void store_drop_batch(struct store *store);

/* NULL and 0 match all. The first of the three names that is given is found by an index. */
struct event_filter {
    int64_t after, before; /* serials */
    size_t limit;
    bool newest; /* the last `limit` events, not the first; they still come oldest first */
    const char *allocation;
    const char *host;
    const char *project;
};

/* These read what is committed. A visitor's strings hold only during its call, and it returns false
 * when it runs out of memory. */
bool store_read_events(struct store *store, const struct event_filter *filter,
                       bool (*visit)(void *context, const struct log_event *event), void *context,
                       struct status *status);
/* Of one project, or of all for NULL. */
bool store_read_usage(struct store *store, const char *project, int64_t first_day, int64_t last_day,
                      bool (*visit)(void *context, const struct usage *usage), void *context,
                      struct status *status);
/* The first `limit` rows of the allocations after a key, in the order of strcmp. */
bool store_read_allocation_usage(struct store *store, struct usage_key after, bool stays_in_project,
                                 int64_t limit,
                                 bool (*visit)(void *context, const struct usage *usage),
                                 void *context, struct status *status);

#endif
