/* Room that is kept for somebody in the future: a waiter's earmark, or a booking.
 *
 * A promise is not charged. While it is in a fleet, its placements are listed on their hosts, and
 * placement refuses whatever would still be in their way when it begins. */
#ifndef BERTH_MODEL_PROMISE_H
#define BERTH_MODEL_PROMISE_H

#include "model/allocation.h"

struct fleet;
struct host;

struct promise {
    const char *name; /* the waiter's id, or the booking's name */
    bool is_booking;
    const struct request *request;
    struct span span;
    struct placements placements;

    /* An earmark has no time while open-ended holders are in its way. It then begins `loan_ms` from
     * now, whenever that is, and counts on the leaving of these. */
    bool is_vague;
    int64_t loan_ms;
    struct names blockers; /* settled ids */

    bool is_behind;    /* the queue is serving a waiter that ranks before this earmark's */
    bool is_suspended; /* it binds nobody, while its own place is being judged */
    TAILQ_ENTRY(promise) in_fleet;
};

/* Neither can fail, and the promise stays the caller's. Its hosts and devices need not exist. Those
 * that do are the `device` of its grants meanwhile. */
void promise_add(struct fleet *fleet, struct promise *promise);
void promise_remove(struct fleet *fleet, struct promise *promise);

/* NULL if there is none. */
struct promise *promise_of_booking(const struct fleet *fleet, const char *name);
struct promise *promise_of_waiter(const struct fleet *fleet, const char *id);

struct span promise_span(const struct fleet *fleet, const struct promise *promise);

/* Whether the request is one that takes its cards from this promise. A booking that has a project
 * serves only that one's. */
bool promise_serves(const struct promise *promise, const struct request *request);
/* Whether a charged placement has done so, and is not left over from an earlier one of that name.
 */
bool promise_is_drawn_by(const struct promise *promise, const struct placement *tenant);
/* The booking that serves the request, or NULL. */
const struct promise *promise_drawn_on(const struct fleet *fleet, const struct request *request);

/* When the lease of a request would end if it got its cards at that time: TIME_NEVER without one,
 * and no later than its booking. */
int64_t lease_end(const struct fleet *fleet, const struct request *request, int64_t from_ms);

/* When a charged placement can be counted on to leave. One that is overdue cannot. */
int64_t tenant_end(const struct fleet *fleet, const struct placement *tenant);

/* For the fleet. Either host may be NULL. */
void promises_follow_host(struct fleet *fleet, struct host *out, struct host *in);

#endif
