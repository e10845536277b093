/* Making, changing and cancelling a booking. */
#include "ledger/bookings.h"

#include "ledger/allocations.h"
#include "ledger/bookings/change.h"
#include "ledger/bookings/room.h"
#include "ledger/bookings/terms.h"
#include "ledger/bookings/upkeep.h"

bool ledger_shows_booking(const struct call *call, const struct booking *booking)
{
    return request_is_of(booking->request, call->project);
}

const struct booking *ledger_find_booking(const struct ledger *ledger, const struct call *call,
                                          const char *name, struct status *status)
{
    const struct booking *booking = fleet_find_booking(ledger->fleet, name);
    if (booking && ledger_shows_booking(call, booking))
        return booking;
    status_set(status, STATUS_NOT_FOUND, "there is no booking %s", name);
    return NULL;
}

static bool has_same_instances(const struct booking *old, const struct booking *draft)
{
    struct request as_many = *draft->request;
    as_many.instances = old->request->instances;
    return request_equal(old->request, &as_many);
}

static bool check_drawer(const struct transaction *tx, const struct allocation *drawer,
                         const struct booking *old, const struct booking *draft)
{
    struct span span = draft->promise.span;
    if (!has_same_instances(old, draft))
        return status_fail(tx->status, STATUS_IN_USE,
                           "request: %s draws on %s, so only the number of instances can change",
                           drawer->id, old->name);
    if (span.from_ms > tx->call->now.wall_ms)
        return status_fail(tx->status, STATUS_IN_USE, "from: %s draws on %s already", drawer->id,
                           old->name);
    return drawer->lease_ends_ms <= span.until_ms ||
           status_fail(tx->status, STATUS_IN_USE, "until: %s draws on %s until %s", drawer->id,
                       old->name, text_time(drawer->lease_ends_ms).text);
}

static bool spares_drawers(const struct transaction *tx, const struct booking *old,
                           const struct booking *draft)
{
    struct arena arena = {0};
    struct names ids = {0};
    bool spares = booking_list_drawers(tx->fleet, old, &arena, &ids, tx->status);
    for (size_t i = 0; spares && i < ids.count; i++)
        spares = check_drawer(tx, fleet_find_allocation(tx->fleet, ids.items[i]), old, draft);
    arena_clear(&arena);
    size_t drawn = room_count_drawn(tx->fleet, old);
    return spares && (drawn <= (size_t)draft->request->instances ||
                      status_fail(tx->status, STATUS_IN_USE,
                                  "request.instances: %zu of the instances of %s are drawn on",
                                  drawn, old->name));
}

/* Giving something back is allowed whatever has happened to the hosts or the quota since. */
static bool only_shrinks(const struct booking *old, const struct booking *draft)
{
    return has_same_instances(old, draft) && draft->request->instances <= old->request->instances &&
           draft->promise.span.from_ms >= old->promise.span.from_ms &&
           draft->promise.span.until_ms <= old->promise.span.until_ms;
}

static bool give_room(struct transaction *tx, struct booking *old, struct booking *draft,
                      struct report *report)
{
    if (draft->promise.span.until_ms <= tx->call->now.wall_ms)
        return status_fail(tx->status, STATUS_INVALID, "until: %s has passed; it is now %s",
                           text_time(draft->promise.span.until_ms).text,
                           text_time(tx->call->now.wall_ms).text);
    if (old && !spares_drawers(tx, old, draft))
        return false;
    if (old && only_shrinks(old, draft)) {
        draft->risk = arena_text(&draft->node.arena, old->risk);
        return room_shrink(tx, old, draft);
    }
    if (!terms_check_limits(tx, old, draft) ||
        !fleet_knows_request(tx->fleet, draft->request, tx->status))
        return false;
    if (room_find(tx, old, old && has_same_instances(old, draft), draft, &report->earliest_ms))
        return terms_check_quota(tx, old, draft);
    if (room_is_refusal(tx->status))
        tx->status->code = STATUS_NO_FIT;
    return false;
}

/* A booking that has begun keeps its start, so that "from now" can be said again. */
static struct booking *draft_of(const struct transaction *tx, const struct booking *old,
                                const struct booking *wanted)
{
    struct booking given = {wanted->name,
                            .request = ledger_confine(tx->call, wanted->request, tx->status),
                            .promise.span = wanted->promise.span};
    int64_t now_ms = tx->call->now.wall_ms;
    if (old && old->promise.span.from_ms <= now_ms && given.promise.span.from_ms <= now_ms &&
        given.promise.span.until_ms > now_ms) {
        given.promise.span.from_ms = old->promise.span.from_ms;
        given.state = old->state;
    }
    struct booking *draft = given.request ? booking_draft(tx, &given) : NULL;
    request_free(given.request);
    return draft;
}

static bool is_repeat(const struct booking *old, const struct booking *draft)
{
    return old->promise.span.from_ms == draft->promise.span.from_ms &&
           old->promise.span.until_ms == draft->promise.span.until_ms &&
           request_equal(old->request, draft->request);
}

static bool book(struct transaction *tx, const struct booking *wanted, struct report *report)
{
    struct booking *old = fleet_find_booking(tx->fleet, wanted->name);
    if (old && !ledger_shows_booking(tx->call, old))
        return status_fail(tx->status, STATUS_ID_CONFLICT, "the name %s is taken; choose another",
                           old->name);
    struct booking *draft = draft_of(tx, old, wanted);
    bool repeats = draft && old && is_repeat(old, draft);
    if (!draft || repeats || !give_room(tx, old, draft, report)) {
        record_free(&booking_record, draft);
        return repeats;
    }
    char times[STATUS_DETAIL_SIZE] = "";
    text_append(times, sizeof times, "from %s until %s",
                text_time(draft->promise.span.from_ms).text,
                text_time(draft->promise.span.until_ms).text);
    return transaction_swap(tx, &booking_record, old, draft) &&
           booking_log(tx, "book", draft, times) &&
           booking_cancel_waiters(tx, draft->name, "is now for another project") &&
           upkeep_start_if_due(tx, draft);
}

const struct booking *ledger_book(struct ledger *ledger, const struct call *call,
                                  const struct booking *wanted, struct report *report,
                                  struct status *status)
{
    struct transaction tx;
    bool done = transaction_begin_deciding(&tx, ledger, call, status) &&
                transaction_end(&tx, book(&tx, wanted, report));
    return done ? fleet_find_booking(ledger->fleet, wanted->name) : NULL;
}

static bool unbook(struct transaction *tx, const char *name)
{
    return ledger_find_booking(tx->ledger, tx->call, name, tx->status) &&
           booking_remove(tx, fleet_find_booking(tx->fleet, name), "unbook", "was cancelled");
}

bool ledger_unbook(struct ledger *ledger, const struct call *call, const char *name,
                   struct status *status)
{
    struct transaction tx;
    return transaction_begin(&tx, ledger, call, status) && transaction_end(&tx, unbook(&tx, name));
}
