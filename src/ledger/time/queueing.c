#include "ledger/time/queueing.h"

#include "ledger/allocations/lifecycle.h"
#include "ledger/queue.h"
#include "model/text.h"
#include "placement/plan.h"

enum {
    RECHECK_MS = 1000
};

static int64_t count_queued(const struct fleet *fleet)
{
    return (int64_t)fleet->allocations_by_state[ALLOCATION_QUEUED];
}

static bool project_has_room(const struct fleet *fleet, const char *project, int64_t most)
{
    if (!project || count_queued(fleet) < most)
        return true;
    int64_t count = 0;
    const struct allocation *waiter;
    TAILQ_FOREACH(waiter, &fleet->queued, in_queue)
        count += text_equal(waiter->request->project, project);
    return count < most;
}

bool ledger_queue_has_room(const struct ledger *ledger, const struct request *request,
                           struct status *status)
{
    const struct ledger_options *options = &ledger->options;
    if (!project_has_room(ledger->fleet, request->project, options->waiters_per_project))
        return status_fail(status, STATUS_NO_FIT,
                           "it does not fit now, and project %s has as many requests in the queue "
                           "as [queue] waiters_per_project allows (%s)",
                           request->project, text_grouped(options->waiters_per_project).text);
    return count_queued(ledger->fleet) < options->waiters ||
           status_fail(status, STATUS_NO_FIT,
                       "it does not fit now, and the queue has as many requests as [queue] waiters "
                       "allows (%s)",
                       text_grouped(options->waiters).text);
}

bool queueing_admits(const struct transaction *tx, const struct request *request)
{
    return ledger_queue_has_room(tx->ledger, request, tx->status) &&
           queue_admits(tx->ledger->queue, request, tx->status);
}

struct pass {
    struct ledger *ledger;
    struct call call;
    bool may_write;
};

static bool grant(void *context, struct allocation *waiter, const struct placements *placements,
                  struct status *status)
{
    const struct pass *pass = context;
    /* A failed commit may have undone the news of a sick card, which a tick writes again. */
    if (!pass->may_write || !RB_EMPTY(&pass->ledger->unsaved))
        return status_fail(status, STATUS_UNAVAILABLE, "changes cannot be saved now");
    struct transaction tx;
    if (!transaction_begin(&tx, pass->ledger, &pass->call, status))
        return false;
    struct allocation *after = allocation_clone(waiter);
    if (after)
        after->placements = placements_copy(&after->arena, placements);
    enum step step = waiter->request->ttl_seconds ? STEP_GRANT_RESERVED : STEP_GRANT;
    return transaction_end(&tx,
                           lifecycle_apply(&tx, (struct transition){step, waiter, .after = after}));
}

static void make_pass(struct ledger *ledger, struct instant now, bool may_write)
{
    if (ledger->aside.count > 0 || !ledger_can_write(ledger, now.monotonic_ms))
        return;
    ledger->fleet->now_ms = now.wall_ms;
    struct pass pass = {ledger, {.now = now, .actor = LEDGER_OWN_ACTOR}, may_write};
    struct status status;
    bool was_discreet = placer_set_discreet(ledger->placer, false);
    ledger->pass_has_failed = !queue_serve(ledger->queue, grant, &pass, &status);
    placer_set_discreet(ledger->placer, was_discreet);
}

void queueing_serve(struct ledger *ledger, struct instant now)
{
    if (ledger->pass_has_failed || queue_needs_pass(ledger->queue))
        make_pass(ledger, now, true);
}

void queueing_tick(struct ledger *ledger, struct instant now)
{
    bool is_due = count_queued(ledger->fleet) > 0 && ledger->deadlines.now_ms >= ledger->recheck_ms;
    if (is_due) {
        ledger->recheck_ms = ledger->deadlines.now_ms + RECHECK_MS;
        queue_recheck(ledger->queue);
    }
    if (is_due || queue_is_behind(ledger->queue) || queue_needs_pass(ledger->queue))
        make_pass(ledger, now, true);
}

/* An answer waits for pending writes, so a grant that cannot be saved would fail every read. */
void ledger_catch_up(struct ledger *ledger, struct instant now)
{
    ledger->fleet->now_ms = now.wall_ms;
    if (queue_needs_pass(ledger->queue))
        make_pass(ledger, now, !ledger->commit_has_failed);
}

struct queue *ledger_queue(const struct ledger *ledger)
{
    return ledger->queue;
}

void ledger_suspend_earmark(struct ledger *ledger, const char *id)
{
    struct promise *earmark = promise_of_waiter(ledger->fleet, id);
    if (earmark)
        earmark->is_suspended = true;
}

void ledger_overtake(struct ledger *ledger, const char *id, int32_t priority, int64_t since_ms)
{
    const struct allocation *own = fleet_find_allocation(ledger->fleet, id);
    since_ms = own ? own->created_ms : since_ms;
    struct promise *promise;
    TAILQ_FOREACH(promise, &ledger->fleet->promises, in_fleet) {
        if (promise->is_booking)
            continue;
        const struct allocation *other = fleet_find_allocation(ledger->fleet, promise->name);
        promise->is_suspended =
            !other || other == own || other->request->priority < priority ||
            (other->request->priority == priority && other->created_ms >= since_ms);
    }
}

void ledger_restore_earmarks(struct ledger *ledger)
{
    struct promise *promise;
    TAILQ_FOREACH(promise, &ledger->fleet->promises, in_fleet)
        promise->is_suspended &= promise->is_booking;
}

bool ledger_plan_preemption(struct ledger *ledger, const char *id, const struct request *request,
                            const struct eviction_terms *terms, struct plan *plan,
                            struct status *status)
{
    ledger_overtake(ledger, id, request->priority, TIME_NEVER);
    bool is_found = plan_evictions(ledger->placer, request, terms, plan, status);
    ledger_restore_earmarks(ledger);
    return is_found;
}

bool ledger_plan_for_waiter(struct ledger *ledger, const struct allocation *waiter,
                            struct plan *plan, struct status *status)
{
    struct promise *earmark = promise_of_waiter(ledger->fleet, waiter->id);
    if (!earmark)
        return status_fail(status, STATUS_NO_FIT, "nothing is kept for %s", waiter->id);
    struct request *there = request_clone(waiter->request);
    if (there)
        there->hosts = (struct names){0};
    for (size_t i = 0; there && i < earmark->placements.count; i++)
        names_add(&there->hosts, &there->arena, earmark->placements.items[i].host_name);
    if (!(there = prepare_or_free(there, status)))
        return false;
    earmark->is_suspended = true;
    bool is_found = plan_request(ledger->placer, there, plan, status);
    earmark->is_suspended = false;
    request_free(there);
    return is_found;
}

void queueing_announce(const struct ledger *ledger)
{
    const struct ledger_observer *observer = &ledger->options.observer;
    for (size_t i = 0; observer->wait_ended && i < ledger->journal.count; i++) {
        const struct change *change = &ledger->journal.changes[i];
        const struct allocation *before =
            change->type == &allocation_record ? change->before : NULL;
        if (!before || !allocation_waits(before) ||
            (change->after && allocation_waits(change->after)))
            continue;
        bool was_granted = before->state == ALLOCATION_QUEUED && change->after;
        observer->wait_ended(observer->wait_context, before->id,
                             was_granted ? amount_max(ledger->fleet->now_ms - before->created_ms, 0)
                                         : -1);
    }
}
