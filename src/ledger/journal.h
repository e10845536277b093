/* The changes since the last commit. One list is both the store's batch and the undo log.
 *
 * It owns each `before`, so what has left the fleet can be read until the commit. */
#ifndef BERTH_LEDGER_JOURNAL_H
#define BERTH_LEDGER_JOURNAL_H

#include "ledger/ledger.h"

struct journal {
    struct change *changes;
    size_t count;
    size_t capacity;
    struct arena arena; /* of events and usage */
};

/* Puts `after` in the place of `before`, in memory and in the batch. It takes `after` even when it
 * fails. */
bool journal_swap(struct ledger *ledger, enum change_kind kind, void *before, void *after,
                  struct status *status);

/* Both copy the record. An event's action must be a literal. */
bool journal_add_event(struct ledger *ledger, const struct log_event *event, struct status *status);
bool journal_add_usage(struct ledger *ledger, const struct usage *usage, struct status *status);

/* Undoes all but the first `count` changes, latest first, and cannot fail. `salvage`, if
 * given, sees each host that was replaced, and returns true to take the undone one. */
typedef bool host_salvage(struct ledger *ledger, struct host *restored, struct host *undone);
void journal_undo(struct ledger *ledger, size_t count, host_salvage *salvage);

/* Makes the changes final. */
void journal_clear(struct journal *journal);

#endif
