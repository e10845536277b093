#include "model/promise.h"

#include "model/fleet.h"
#include "model/limits.h"

static void enter(struct fleet *fleet, struct host *host, struct placement *part)
{
    if (!host_is_spoken_for(host))
        LIST_INSERT_HEAD(&fleet->spoken_for, host, among_spoken_for);
    part->next_promised = host->promised;
    host->promised = part;
    placement_link(part, host);
}

static void leave(struct host *host, struct placement *part)
{
    struct placement **link = &host->promised;
    while (*link != part)
        link = &(*link)->next_promised;
    *link = part->next_promised;
    placement_link(part, NULL);
    if (!host_is_spoken_for(host))
        LIST_REMOVE(host, among_spoken_for);
}

void promise_add(struct fleet *fleet, struct promise *promise)
{
    TAILQ_INSERT_TAIL(&fleet->promises, promise, in_fleet);
    for (size_t i = 0; i < promise->placements.count; i++) {
        struct placement *part = &promise->placements.items[i];
        part->promise = promise;
        part->request = promise->request;
        part->until_ms = promise_span(fleet, promise).until_ms;
        struct host *host = fleet_find_host(fleet, part->host_name);
        if (host)
            enter(fleet, host, part);
        else
            placement_link(part, NULL);
    }
}

void promise_remove(struct fleet *fleet, struct promise *promise)
{
    TAILQ_REMOVE(&fleet->promises, promise, in_fleet);
    for (size_t i = 0; i < promise->placements.count; i++) {
        struct placement *part = &promise->placements.items[i];
        struct host *host = fleet_find_host(fleet, part->host_name);
        part->promise = NULL;
        if (!host)
            continue;
        leave(host, part);
        if (promise->is_booking)
            fleet_note_change(fleet, host, true);
    }
}

/* A host that replaces another has its name, and so its parts. Only a new one must seek them. */
void promises_follow_host(struct fleet *fleet, struct host *out, struct host *in)
{
    struct placement *parts = out ? out->promised : NULL;
    if (out && host_is_spoken_for(out)) {
        LIST_REMOVE(out, among_spoken_for);
        out->promised = NULL;
    }
    for (struct placement *part = parts; part; part = part->next_promised)
        placement_link(part, in);
    if (!in)
        return;
    in->promised = parts;
    if (host_is_spoken_for(in))
        LIST_INSERT_HEAD(&fleet->spoken_for, in, among_spoken_for);
    if (out)
        return;
    struct promise *promise;
    TAILQ_FOREACH(promise, &fleet->promises, in_fleet) {
        for (size_t i = 0; i < promise->placements.count; i++)
            if (text_equal(promise->placements.items[i].host_name, in->name))
                enter(fleet, in, &promise->placements.items[i]);
    }
}

static struct promise *find(const struct fleet *fleet, const char *name, bool is_booking)
{
    struct promise *promise;
    TAILQ_FOREACH(promise, &fleet->promises, in_fleet) {
        if (promise->is_booking == is_booking && text_equal(promise->name, name))
            return promise;
    }
    return NULL;
}

struct promise *promise_of_booking(const struct fleet *fleet, const char *name)
{
    return find(fleet, name, true);
}

struct promise *promise_of_waiter(const struct fleet *fleet, const char *id)
{
    return find(fleet, id, false);
}

struct span promise_span(const struct fleet *fleet, const struct promise *promise)
{
    return promise->is_vague ? (struct span){fleet->now_ms + promise->loan_ms, TIME_NEVER}
                             : promise->span;
}

bool promise_serves(const struct promise *promise, const struct request *request)
{
    return request->booking && promise->is_booking && text_equal(request->booking, promise->name) &&
           (!promise->request->project || text_equal(promise->request->project, request->project));
}

bool promise_is_drawn_by(const struct promise *promise, const struct placement *tenant)
{
    return promise_serves(promise, tenant->request) &&
           (!tenant->until_ms || tenant->until_ms > promise->span.from_ms);
}

const struct promise *promise_drawn_on(const struct fleet *fleet, const struct request *request)
{
    const struct promise *booking =
        request->booking ? promise_of_booking(fleet, request->booking) : NULL;
    return booking && promise_serves(booking, request) ? booking : NULL;
}

int64_t lease_end(const struct fleet *fleet, const struct request *request, int64_t from_ms)
{
    if (request->ends_ms)
        return request->ends_ms > fleet->now_ms ? request->ends_ms : TIME_NEVER;
    int64_t seconds = quota_lease_of(fleet, request);
    int64_t end_ms = seconds ? from_ms + seconds * 1000 : TIME_NEVER;
    const struct promise *booking = promise_drawn_on(fleet, request);
    return booking ? amount_min(end_ms, booking->span.until_ms) : end_ms;
}

int64_t tenant_end(const struct fleet *fleet, const struct placement *tenant)
{
    return tenant->until_ms > fleet->now_ms ? tenant->until_ms : TIME_NEVER;
}
