/* The states of an allocation and their legal changes. For the ledger's own use. */
#ifndef BERTH_LEDGER_LIFECYCLE_H
#define BERTH_LEDGER_LIFECYCLE_H

#include "ledger/state.h"

enum step {
    STEP_PLACE,
    STEP_RESERVE,
    STEP_WAIT,
    STEP_ADOPT,
    STEP_CONFIRM,
    STEP_LAPSE,
    STEP_AMEND,
    STEP_RETERM, /* an amendment of only `movable` or `priority` */
    STEP_MOVE,
    STEP_ABORT,
    STEP_PROMOTE,
    STEP_PROMOTE_TO_RESERVED,
    STEP_CANCEL,
    STEP_EVICT,
    STEP_SPARE,
    STEP_REPLACE,
    STEP_RELEASE_INSTANCE,
    STEP_RELEASE,
    STEP_COUNT
};

/* The word of the event log. */
const char *lifecycle_action(enum step step);

/* Fails with STATUS_WRONG_STATE. */
bool lifecycle_allows(enum step step, const struct allocation *allocation, struct status *status);

struct transition {
    enum step step;
    struct allocation *before; /* in the fleet; NULL for a new one */
    struct allocation *after;  /* NULL if the step ends it; otherwise NULL is a lack of memory */
    /* For the log: what is taken or freed, if not the allocation's placements, and a remark. */
    const struct placements *subject;
    const char *note;
};

/* Makes a change that the table allows, with all that follows from it: usage, events, and what the
 * freed room lets happen. That may replace any host or allocation. It takes `after` even when it
 * fails. */
bool lifecycle_apply(struct operation *op, struct transition transition);

/* The part of it that gives `after` its state, generation and times. */
void lifecycle_stamp(struct operation *op, enum step step, const struct allocation *before,
                     struct allocation *after);

/* As ledger_find. */
struct allocation *lifecycle_find(const struct operation *op, const char *id);
/* Whether the id is new or already has this request. Any other is STATUS_ID_CONFLICT. */
bool lifecycle_check_id(const struct operation *op, const char *id, const struct request *request,
                        bool *is_new);
/* A clone with another request, which it retains. NULL when memory runs out. */
struct allocation *lifecycle_clone(const struct allocation *allocation, struct request *request);
/* Ends the operation, and returns the allocation as it stands if `keep`. */
const struct allocation *lifecycle_end(struct operation *op, const char *id, bool keep);

#endif
