/* The queue: whose turn it is, and what is kept for those who cannot start yet.
 *
 * The waiters are the fleet's queued allocations, and the time is the fleet's. All that the queue
 * holds is worked out from those, so none of it needs to be stored. */
#ifndef BERTH_PLACEMENT_QUEUE_H
#define BERTH_PLACEMENT_QUEUE_H

#include "placement/placer.h"

enum queue_order {
    ORDER_BALANCED,
    ORDER_OLDEST,
    ORDER_FAIR_SHARE,
    ORDER_COUNT
};

extern const char *const queue_order_names[ORDER_COUNT];

enum {
    EARMARK_LIMIT = 32 /* in all */
};

struct queue_options {
    enum queue_order order;
    int32_t earmarks;     /* for the waiters that ask for the same hardware */
    int64_t loan_seconds; /* the longest lease on the idle cards of an earmark without a time */
};

struct queue_options queue_options_default(void);

struct queue;

/* The placer must outlive the queue. NULL when memory runs out. */
struct queue *queue_new(struct placer *placer, const struct queue_options *options);
void queue_free(struct queue *queue);

/* Whether a request that does not fit now may wait: it would fit if nobody held anything, and all
 * hosts and cards took work. If not, it fails with STATUS_NO_FIT and the reason. */
bool queue_admits(struct queue *queue, const struct request *request, struct status *status);

/* Puts an allocation with copies of these placements in the waiter's place in the fleet, and
 * changes no other waiter. False, with the status set, ends the pass. */
typedef bool queue_grant(void *context, struct allocation *waiter,
                         const struct placements *placements, struct status *status);

/* Whether the fleet has changed so that a pass must come before the next decision. It is cheap, and
 * false while nobody waits and nothing is earmarked. */
bool queue_needs_pass(const struct queue *queue);
/* Whether the last pass ran out of steps or failed, so that the next should come soon. */
bool queue_is_behind(const struct queue *queue);

/* A pass: starts the waiters that can start, in their order, and renews the earmarks. Time alone
 * changes both, so make one every second or so while somebody waits. */
bool queue_serve(struct queue *queue, queue_grant *grant, void *context, struct status *status);

/* A pass asks only about the waiters that a change can have helped. This has the next one ask about
 * a few hundred more, in turn, for what only a site's rule or the time can tell. */
void queue_recheck(struct queue *queue);

/* The waiters in the order of the last pass. Begin with a position of 0, or the last one seen; it
 * becomes that of the one returned. NULL at the end. */
struct allocation *queue_next(const struct queue *queue, int64_t *position);

/* Two waiters with `completes_gang`, neither of which could start even if all holders left but
 * those of such gangs. The winner is ahead, and could once the loser's gang and those behind it had
 * left. Both are NULL if there are none. With two such gangs or more it walks over all holders. */
struct deadlock {
    const struct allocation *winner, *loser;
};
struct deadlock queue_find_deadlock(struct queue *queue);

/* Where a waiter stands after the last pass. It holds until the fleet or the queue changes. */
struct standing {
    int32_t position;        /* from 1 */
    int64_t start_ms;        /* the estimate, or 0 for none */
    struct promise *earmark; /* NULL if nothing is kept for it */
    int32_t idle_cards;      /* of the earmark, that nobody holds a part of */
    char reason[STATUS_DETAIL_SIZE];
};

/* The first question after a pass may work out the estimates of the first hundred or so, which
 * takes milliseconds. If `is_confined`, the reason names only holders of the waiter's project. */
struct standing queue_standing(struct queue *queue, struct allocation *waiter, bool is_confined);

/* Where a request would stand if it joined the queue now, which it does not. If it would start at
 * once, `start_ms` is the fleet's time. It has no `earmark`. Fails only for lack of memory. */
bool queue_foretell(struct queue *queue, struct request *request, bool is_confined,
                    struct standing *standing, struct status *status);

/* Of all earmarks. */
int64_t queue_idle_cards(const struct queue *queue);

#endif
