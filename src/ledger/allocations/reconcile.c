/* Comparing one owner's allocations with its list of workloads. */
#include <string.h>

#include "ledger/adoption.h"
#include "ledger/allocations/lifecycle.h"
#include "ledger/hosts/host_edit.h"
#include "model/text.h"

enum {
    CLOCK_SKEW_MS = 5000
};

struct review {
    struct transaction *tx;
    const struct census *census;
    struct reconciliation *result;
    int64_t listed_at_ms;
    bool has_other_owners;
};

bool census_settle(struct census *census, struct status *status)
{
    census->is_settled = text_require_name(census->owner, "owner", status) &&
                         names_settle(&census->workloads, SIZE_MAX, "workloads", status) &&
                         names_settle(&census->hosts, LIMIT_HOST_NAMES, "hosts", status);
    return census->is_settled;
}

static bool check_census(const struct transaction *tx, struct census *census)
{
    struct status *status = tx->status;
    if (!census->is_settled && !census_settle(census, status))
        return false;
    for (size_t i = 0; i < census->hosts.count; i++)
        if (!transaction_host(tx, census->hosts.items[i]))
            return false;
    if (census->listed_at_ms > tx->call->now.wall_ms + CLOCK_SKEW_MS)
        return status_fail(status, STATUS_INVALID,
                           "listed_at: is in the future by the server's clock");
    if (census->mark > tx->ledger->serial + 1)
        return status_fail(status, STATUS_INVALID, "mark: is not one that these books have given");
    if (census->release && !census->listed_at_ms && !census->mark)
        return status_fail(status, STATUS_INVALID,
                           "listed_at: is required in order to release, unless there is a mark");
    if (census->release && census->workloads.count == 0 && !census->allow_empty)
        return status_fail(status, STATUS_INVALID,
                           "workloads: an empty list would release all of %s; if that is meant, "
                           "set allow_empty",
                           census->owner);
    return true;
}

static bool is_theirs(const struct review *review, const struct allocation *allocation)
{
    return text_equal(allocation->request->owner, review->census->owner) &&
           request_is_of(allocation->request, review->tx->call->project);
}

static bool covers(const struct census *census, const char *host_name)
{
    return census->hosts.count == 0 || names_contain(&census->hosts, host_name);
}

static size_t count_covered(const struct census *census, const struct allocation *allocation)
{
    size_t count = 0;
    for (size_t i = 0; i < allocation->placements.count; i++)
        count += covers(census, allocation->placements.items[i].host_name);
    for (size_t i = 0; i < allocation->destination.count; i++)
        count += covers(census, allocation->destination.items[i].host_name);
    return count;
}

static bool is_too_new(const struct review *review, const struct allocation *allocation)
{
    return marks_is_newer(review->tx->ledger, review->tx->call->now, allocation,
                          review->listed_at_ms, review->census->mark);
}

/* The position of the first name from `from` on that is not before `id`. It is often near. */
static size_t seek(const struct names *names, size_t from, const char *id)
{
    size_t width = 1;
    for (; from + width <= names->count && strcmp(names->items[from + width - 1], id) < 0;
         width *= 2)
        from += width;
    while (width /= 2)
        if (from + width <= names->count && strcmp(names->items[from + width - 1], id) < 0)
            from += width;
    return from;
}

static void add_unknown(const struct review *review, size_t from, size_t end)
{
    struct names *unknown = &review->result->unknown;
    while (unknown->items && from < end)
        unknown->items[unknown->count++] = review->census->workloads.items[from++];
}

/* Both sides are in order of id, so a long list costs little more than a short one. */
static void compare(struct review *review)
{
    const struct census *census = review->census;
    const struct names *listed = &census->workloads;
    struct reconciliation *result = review->result;
    result->unknown.items = arena_array(&result->arena, listed->count, sizeof *listed->items);
    size_t at = 0, judged = 0;
    for (const struct allocation *allocation = fleet_allocation_after(review->tx->fleet, NULL);
         allocation; allocation = fleet_next_allocation(allocation)) {
        if (allocation->state == ALLOCATION_QUEUED)
            continue;
        if (!is_theirs(review, allocation)) {
            review->has_other_owners = true;
            continue;
        }
        size_t ends = allocation->placements.count + allocation->destination.count;
        size_t covered = count_covered(census, allocation);
        at = seek(listed, at, allocation->id);
        bool is_listed = at < listed->count && strcmp(listed->items[at], allocation->id) == 0;
        if (is_listed && covered) {
            add_unknown(review, judged, at);
            judged = ++at;
        } else if (!is_listed && covered == ends) {
            names_add(is_too_new(review, allocation) ? &result->too_new : &result->orphaned,
                      &result->arena, allocation->id);
        }
    }
    add_unknown(review, judged, listed->count);
}

static bool release_orphans(const struct review *review)
{
    struct reconciliation *result = review->result;
    for (size_t i = 0; i < result->orphaned.count; i++) {
        struct transition release = {
            STEP_RELEASE, fleet_find_allocation(review->tx->fleet, result->orphaned.items[i]),
            .note = "its owner no longer lists it"};
        if (!lifecycle_apply(review->tx, release))
            return false;
    }
    result->released = result->orphaned;
    return true;
}

/* A list says nothing of other platforms' workloads. Where there are any, it vouches for an empty
 * host only if it names the host or the host is the owner's. */
static bool agrees(const struct review *review, const struct host *host)
{
    const struct census *census = review->census;
    if (!covers(census, host->name) || (host->owner && !text_equal(host->owner, census->owner)))
        return false;
    if (LIST_EMPTY(&host->tenants))
        return host->owner || census->hosts.count > 0 || !review->has_other_owners;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        const struct allocation *allocation = tenant->allocation;
        if (!is_theirs(review, allocation) ||
            !(names_contain(&census->workloads, allocation->id) || is_too_new(review, allocation)))
            return false;
    }
    return true;
}

/* An unknown workload could be on any of the hosts, so it keeps them all closed. */
static bool open_hosts(const struct review *review)
{
    struct transaction *tx = review->tx;
    const struct census *census = review->census;
    if (tx->call->project || review->result->unknown.count > 0 ||
        (census->workloads.count == 0 && !census->allow_empty))
        return true;
    for (const struct host *host = fleet_host_after(tx->fleet, NULL), *next; host; host = next) {
        next = fleet_next_host(host);
        if (!host->unreconciled || !agrees(review, host))
            continue;
        struct host *copy = host_edit_begin(tx, host);
        if (!copy)
            return false;
        copy->unreconciled = false;
        struct log_event event = {.action = "reconcile", .host = host->name};
        if (!host_edit_end(tx, copy, transaction_log(tx, event)))
            return false;
    }
    return true;
}

static bool reconcile(struct transaction *tx, struct census *census, struct reconciliation *result)
{
    if (!check_census(tx, census))
        return false;
    int64_t listed_at_ms = census->listed_at_ms ? census->listed_at_ms : tx->call->now.wall_ms;
    if (census->listed_at_ms && census->by_other_clock)
        listed_at_ms -= CLOCK_SKEW_MS;
    else if (!census->listed_at_ms && census->mark)
        listed_at_ms = INT64_MAX;
    struct review review = {tx, census, result, listed_at_ms, false};
    compare(&review);
    return transaction_got_memory(tx, &result->arena) &&
           (!census->release || release_orphans(&review)) && open_hosts(&review);
}

/* Not the ledger's serial, whose numbers that no commit took are given out again after a restart.
 */
int64_t ledger_mark(const struct ledger *ledger)
{
    int64_t highest = 0;
    for (const struct allocation *allocation = fleet_allocation_after(ledger->fleet, NULL);
         allocation; allocation = fleet_next_allocation(allocation))
        highest = allocation->generation > highest ? allocation->generation : highest;
    return highest + 1;
}

bool ledger_reconcile(struct ledger *ledger, const struct call *call, struct census *census,
                      struct reconciliation *result, struct status *status)
{
    struct transaction tx;
    return transaction_begin(&tx, ledger, call, status) &&
           transaction_end(&tx, reconcile(&tx, census, result));
}
