/* The queue's parts. For the files of this folder. */
#ifndef BERTH_PLACEMENT_TIME_WAITERS_H
#define BERTH_PLACEMENT_TIME_WAITERS_H

#include "placement/rule.h"
#include "placement/time/order.h"
#include "placement/time/outlook.h"
#include "placement/time/soonest.h"

enum {
    EARMARK_SLOTS = 2 * EARMARK_LIMIT, /* with those that a pass has yet to drop */
    DEAD_ENDS = 16
};

struct earmark {
    struct promise promise;
    struct request *request; /* one reference */
    uint64_t pool;
    int32_t position; /* its waiter's, when it was last renewed */
    struct arena arena;
};

/* Where those without an earmark would start if each in turn got one. */
struct foresight {
    struct promise *places; /* without placements where there is none */
    size_t count;
    bool is_fresh;
    int64_t good_until_ms; /* one that took long serves for a while, even after a pass */
    struct arena arena;
};

/* Why waiters of one kind have no place at all, as the fleet stood at one instant. */
struct dead_end {
    struct digest key;
    char reason[REASON_SIZE];
};

struct queue {
    struct placer *placer;
    struct fleet *fleet;
    struct queue_options options;
    struct earmark *earmarks[EARMARK_SLOTS];
    size_t earmark_count;
    struct line line;
    uint64_t openings, policy_changes; /* the fleet's, at the last pass */
    bool is_behind;
    size_t recheck_from, recheck_count; /* positions */
    struct backlog backlog;
    struct foresight foresight;
    struct dead_end dead_ends[DEAD_ENDS];
};

/* For one earmark or estimate. */
static inline int64_t visits_for(const struct request *request)
{
    return 512 + 16 * (int64_t)request->instances;
}

/* For the rule that refuses a request wherever it might go, or NULL. A counted resource can be
 * kept.
 */
static inline bool refusal_bars_earmark(const struct rule *rule)
{
    return rule && !rule->counts_resources;
}

/* earmarks.c */

/* Drops the earmarks of those who wait no more, and marks the others as behind. Every waiter must
 * be in the line. */
void earmarks_begin_pass(struct queue *queue);
/* Returns whether it had one. */
bool earmark_drop(struct queue *queue, struct wait *wait);
void earmarks_clear(struct queue *queue);
/* What the earmarks that are not behind leave for one pool. */
struct earmark_room {
    int32_t count;
    bool has_vague; /* one of them may be without a time */
};
struct earmark_room earmarks_room(const struct queue *queue, uint64_t pool);
/* The best position that the waiter of an earmark which is behind had, or INT32_MAX. */
int32_t earmarks_first_behind(const struct queue *queue);

/* The search for a waiter's first earmark. */
struct seeking earmark_seeking(const struct queue *queue, const struct wait *wait,
                               struct arena *arena, struct status *status);

/* Gives the waiter the soonest place that those ahead leave, unless its own is as good, or none.
 * Adds the visits that it took. False only when memory runs out. */
bool earmark_renew(struct queue *queue, struct allocation *waiter, bool only_changed,
                   int64_t *visits, struct status *status);

#endif
