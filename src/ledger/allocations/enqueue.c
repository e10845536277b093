/* Waiting on behalf of a platform whose workloads have a life of their own. */
#include "ledger/allocations/lifecycle.h"
#include "ledger/queue.h"
#include "ledger/time/queueing.h"
#include "model/text.h"

static bool withdraw(struct transaction *tx, struct allocation *old)
{
    if (!allocation_waits(old) && old->state != ALLOCATION_RESERVED)
        return transition_allows(STEP_QUEUE, old, tx->status);
    return lifecycle_apply(tx, (struct transition){STEP_RELEASE, old, .note = "it asks anew"});
}

/* One that has a place already does not lose it to a full queue. */
static bool enqueue(struct transaction *tx, const struct queue_entry *entry)
{
    struct allocation *old = fleet_find_allocation(tx->fleet, entry->id);
    const bool is_new = !old;
    if (old && !withdraw(tx, old))
        return false;
    if (!entry->request)
        return true;
    struct request *request = store_share_request(tx->ledger->store, entry->request);
    if (!text_require_name(entry->id, "id", tx->status) ||
        !fleet_knows_request(tx->fleet, request, tx->status) ||
        !(is_new ? queueing_admits(tx, request)
                 : queue_admits(tx->ledger->queue, request, tx->status)))
        return false;
    struct allocation *waiter = allocation_new(entry->id, request);
    if (waiter) {
        waiter->created_ms = amount_min(entry->since_ms, tx->call->now.wall_ms);
        waiter->completes_gang = entry->completes_gang;
    }
    if (is_new)
        learning_add(&tx->ledger->to_learn, entry->id, request);
    return lifecycle_apply(tx, (struct transition){STEP_QUEUE, .after = waiter});
}

bool ledger_enqueue(struct ledger *ledger, const struct call *call,
                    const struct queue_entry *entries, size_t count, struct status *status)
{
    struct transaction tx;
    if (!transaction_begin_deciding(&tx, ledger, call, status))
        return false;
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = enqueue(&tx, &entries[i]);
    if (!transaction_end(&tx, done))
        return false;
    queueing_serve(ledger, call->now);
    return true;
}

static bool bequeath(struct transaction *tx, const struct allocation *old, struct request *request,
                     size_t index, const char *id)
{
    if (!text_require_name(id, "id", tx->status))
        return false;
    if (fleet_find_allocation(tx->fleet, id))
        return status_fail(tx->status, STATUS_ID_CONFLICT, "the id %s is taken", id);
    struct allocation *heir = allocation_new(id, request);
    if (heir) {
        struct placement own = old->placements.items[index];
        own.instance = 0;
        heir->placements = placements_copy(&heir->arena, &(struct placements){&own, 1});
        heir->evicted_by = arena_text(&heir->arena, old->evicted_by);
    }
    return transition_record(tx, (struct transition){STEP_RESERVE, .after = heir});
}

/* The room is never free, so nobody who waits is asked. */
static bool hand_over(struct transaction *tx, struct allocation *old, const struct names *heirs)
{
    if (!transition_allows(STEP_RELEASE_INSTANCE, old, tx->status))
        return false;
    if (heirs->count != old->placements.count || !old->request->ttl_seconds)
        return status_fail(tx->status, STATUS_INVALID,
                           "%s needs ttl_seconds, and an heir for each instance", old->id);
    struct request *request = request_clone(old->request);
    if (request)
        request->instances = 1;
    bool done =
        (request = prepare_or_free(request, tx->status)) &&
        transition_record(tx, (struct transition){STEP_RELEASE, old, .note = "it is handed over"});
    for (size_t i = 0; done && i < heirs->count; i++)
        done = bequeath(tx, old, request, i, heirs->items[i]);
    request_free(request);
    return done;
}

bool ledger_hand_over(struct ledger *ledger, const struct call *call, const char *id,
                      const struct names *heirs, struct status *status)
{
    struct transaction tx;
    if (!transaction_begin(&tx, ledger, call, status))
        return false;
    struct allocation *old = lifecycle_find(&tx, id);
    return transaction_end(&tx, old && hand_over(&tx, old, heirs));
}
