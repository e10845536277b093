/* The ledger's queue. docs/queue.md has the rules, and ledger_allocate puts a request in it.
 *
 * The ledger serves the queue before each decision, with each commit and on its ticks. */
#ifndef BERTH_LEDGER_QUEUE_H
#define BERTH_LEDGER_QUEUE_H

#include "ledger/call.h"

/* Call it before a question to the fleet, the placer or the queue, so that the answer has the
 * present time, earmarks and grants. It may leave writes pending, though not while commits fail. */
void ledger_catch_up(struct ledger *ledger, struct instant now);

/* Never NULL, and replaced by a load. For questions only. */
struct queue *ledger_queue(const struct ledger *ledger);

/* Whether the limits on waiters let one more in. If not, STATUS_NO_FIT names the limit. */
bool ledger_queue_has_room(const struct ledger *ledger, const struct request *request,
                           struct status *status);

struct queue_entry {
    const char *id;
    struct request *request; /* prepared; NULL takes the id out of the books */
    int64_t since_ms;        /* wall time from which its wait counts */
    bool completes_gang;     /* see struct allocation */
};

/* Queues all or none, in the place of whatever each id waits for or has reserved, and only then
 * serves the queue. Fails with STATUS_NO_FIT and the reason if one may not wait. */
bool ledger_enqueue(struct ledger *ledger, const struct call *call,
                    const struct queue_entry *entries, size_t count, struct status *status);

/* Ends an allocation that is reserved or active, and reserves the cards of each of its instances
 * for one of these ids in turn. They must be new, or its own. */
bool ledger_hand_over(struct ledger *ledger, const struct call *call, const char *id,
                      const struct names *heirs, struct status *status);

/* While a waiter's earmark is suspended it binds nobody. Restore it before the next pass. */
void ledger_suspend_earmark(struct ledger *ledger, const char *id);
/* Suspends the id's own, and those of the waiters of a lower priority or of the same that came
 * later. `since_ms` stands for its age if it is not in the books. */
void ledger_overtake(struct ledger *ledger, const char *id, int32_t priority, int64_t since_ms);
void ledger_restore_earmarks(struct ledger *ledger);

/* The moves and evictions on the hosts of a waiter's earmark after which it could start. Fails as
 * plan_request does, and with STATUS_NO_FIT if nothing is kept for it. */
bool ledger_plan_for_waiter(struct ledger *ledger, const struct allocation *waiter,
                            struct plan *plan, struct status *status);

struct eviction_terms;

/* plan_evictions for the allocation of that id, which is queued or new. It may have the
 * earmarks that ledger_overtake suspends. */
bool ledger_plan_preemption(struct ledger *ledger, const char *id, const struct request *request,
                            const struct eviction_terms *terms, struct plan *plan,
                            struct status *status);

#endif
