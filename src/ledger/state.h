/* What a ledger holds, and the frame of each operation. For the ledger's own use. */
#ifndef BERTH_LEDGER_STATE_H
#define BERTH_LEDGER_STATE_H

#include "ledger/deadlines.h"
#include "ledger/journal.h"
#include "ledger/ledger.h"
#include "ledger/lessons.h"
#include "ledger/recent.h"
#include "ledger/token_set.h"

/* In the event log, for what nobody asked for. */
#define LEDGER_OWN_ACTOR "berthd"

struct ledger {
    struct store *store;
    struct ledger_options options;
    struct fleet *fleet;
    struct placer *placer;
    struct token_set tokens;
    bool is_loaded;
    bool was_restored; /* some host was unreconciled at the load */

    /* The last generation, registration or event serial given out. No undo takes it back. */
    int64_t serial;
    size_t waiting_count;
    struct journal journal;
    struct lessons lessons;
    struct recent recent;
    struct deadlines deadlines;
    RB_HEAD(unsaved_tree, host) unsaved; /* hosts whose health a failed commit undid */
};

struct operation {
    struct ledger *ledger;
    struct fleet *fleet;
    const struct call *call;
    struct status *status;
    size_t first_change;
    size_t first_lesson;
};

/* `operation_begin(&op, ...) && operation_end(&op, work(&op))` does all of the work or none. */
bool operation_begin(struct operation *op, struct ledger *ledger, const struct call *call,
                     struct status *status);
bool operation_end(struct operation *op, bool keep);

/* NULL with STATUS_NOT_FOUND. */
struct host *operation_host(const struct operation *op, const char *name);
struct device *operation_device(const struct operation *op, const struct host *host,
                                const char *id);

/* Appends an event with the call's actor, time and reason. */
bool operation_log(struct operation *op, struct log_event event);

/* Whether the arena has had all the memory that it was asked for. */
bool operation_got_memory(const struct operation *op, const struct arena *arena);

#endif
