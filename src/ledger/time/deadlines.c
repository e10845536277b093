#include "ledger/time/deadlines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/static_tree.h"

enum {
    FROZEN_MS = 1000, /* a longer gap is no listening time */
    WAITER_PAUSE_MS = 1000,
    HOSTS_PER_SWEEP = 4096,
    WALL_DRIFT_MS = 1000 /* `expires_ms` is put right once it is out by this much */
};

static int compare_deadlines(const struct allocation *a, const struct allocation *b)
{
    if (a->deadline_ms != b->deadline_ms)
        return a->deadline_ms < b->deadline_ms ? -1 : 1;
    return strcmp(a->id, b->id);
}

// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot know the tree's invariants
STATIC_TREE(deadline_tree, allocation, by_deadline, compare_deadlines)

static int compare_lease_ends(const struct allocation *a, const struct allocation *b)
{
    if (a->lease_ends_ms != b->lease_ends_ms)
        return a->lease_ends_ms < b->lease_ends_ms ? -1 : 1;
    return strcmp(a->id, b->id);
}

// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): as above
STATIC_TREE(lease_tree, allocation, by_lease_end, compare_lease_ends)

static bool has_running_lease(const struct allocation *allocation)
{
    return allocation->lease_ends_ms && !allocation->overdue;
}

void deadlines_start(struct deadlines *deadlines, struct fleet *fleet, struct instant now)
{
    *deadlines = (struct deadlines){.now_ms = now.monotonic_ms,
                                    .monotonic_ms = now.monotonic_ms,
                                    .wall_offset_ms = now.wall_ms - now.monotonic_ms,
                                    .is_loading = true,
                                    .retry_ms = now.monotonic_ms,
                                    .window_ms = TIME_NEVER,
                                    .sweep_ms = INT64_MAX};
    for (struct host *host = fleet_host_after(fleet, NULL); host; host = fleet_next_host(host))
        deadlines_hear(deadlines, fleet, host);
    for (struct allocation *allocation = fleet_allocation_after(fleet, NULL); allocation;
         allocation = fleet_next_allocation(allocation)) {
        deadlines_renew(deadlines, allocation);
        deadlines_add(deadlines, allocation);
    }
}

void deadlines_advance(struct deadlines *deadlines, struct instant now)
{
    int64_t gap_ms = now.monotonic_ms - deadlines->monotonic_ms;
    if (gap_ms < 0)
        return;
    bool was_listening = gap_ms <= FROZEN_MS && !deadlines->is_loading;
    if (was_listening)
        deadlines->now_ms += gap_ms;
    deadlines->monotonic_ms = now.monotonic_ms;
    deadlines->is_loading &= gap_ms == 0;

    int64_t wall_offset_ms = now.wall_ms - deadlines->now_ms;
    if (was_listening && llabs(wall_offset_ms - deadlines->wall_offset_ms) < WALL_DRIFT_MS)
        return;
    deadlines->wall_offset_ms = wall_offset_ms;
    struct allocation *allocation;
    RB_FOREACH(allocation, deadline_tree, &deadlines->reservations)
        allocation->expires_ms = allocation->deadline_ms + wall_offset_ms;
}

void deadlines_renew(const struct deadlines *deadlines, struct allocation *allocation)
{
    allocation->deadline_ms = deadlines->now_ms;
    if (allocation->state == ALLOCATION_RESERVED)
        allocation->deadline_ms += allocation->request->ttl_seconds * 1000;
}

void deadlines_add(struct deadlines *deadlines, struct allocation *allocation)
{
    allocation->expires_ms = 0;
    if (has_running_lease(allocation))
        RB_INSERT(lease_tree, &deadlines->leases, allocation);
    if (allocation->state == ALLOCATION_WAITING)
        RB_INSERT(deadline_tree, &deadlines->waiters, allocation);
    if (allocation->state != ALLOCATION_RESERVED)
        return;
    allocation->expires_ms = allocation->deadline_ms + deadlines->wall_offset_ms;
    RB_INSERT(deadline_tree, &deadlines->reservations, allocation);
}

void deadlines_remove(struct deadlines *deadlines, struct allocation *allocation)
{
    if (has_running_lease(allocation))
        RB_REMOVE(lease_tree, &deadlines->leases, allocation);
    if (allocation->state == ALLOCATION_RESERVED)
        RB_REMOVE(deadline_tree, &deadlines->reservations, allocation);
    else if (allocation->state == ALLOCATION_WAITING)
        RB_REMOVE(deadline_tree, &deadlines->waiters, allocation);
}

struct allocation *deadlines_first_due(struct deadlines *deadlines)
{
    struct allocation *first = RB_MIN(deadline_tree, &deadlines->reservations);
    return first && first->deadline_ms <= deadlines->now_ms ? first : NULL;
}

struct allocation *deadlines_first_ended(struct deadlines *deadlines, int64_t wall_ms)
{
    struct allocation *first = RB_MIN(lease_tree, &deadlines->leases);
    return first && first->lease_ends_ms <= wall_ms ? first : NULL;
}

struct allocation *deadlines_next_waiter(struct deadlines *deadlines)
{
    struct allocation *first = RB_MIN(deadline_tree, &deadlines->waiters);
    if (!first || first->deadline_ms > deadlines->now_ms)
        return NULL;
    deadlines_remove(deadlines, first);
    first->deadline_ms = deadlines->now_ms + WAITER_PAUSE_MS;
    deadlines_add(deadlines, first);
    return first;
}

struct allocation *deadlines_waiter_after(struct deadlines *deadlines, struct allocation *waiter)
{
    return waiter ? RB_NEXT(deadline_tree, NULL, waiter)
                  : RB_MIN(deadline_tree, &deadlines->waiters);
}

/* The first moment at which the host will have been silent for too long. */
static int64_t stale_at_ms(const struct host *host)
{
    if (host->stale || !host->heartbeat_ttl_seconds)
        return INT64_MAX;
    return host->seen_ms + host->heartbeat_ttl_seconds * 1000 + 1;
}

void deadlines_watch(struct deadlines *deadlines, const struct host *host)
{
    if (stale_at_ms(host) < deadlines->sweep_ms)
        deadlines->sweep_ms = stale_at_ms(host);
    deadlines->window_ms = amount_min(deadlines->window_ms, host_next_window_ms(host));
}

void deadlines_hear(struct deadlines *deadlines, struct fleet *fleet, struct host *host)
{
    host->seen_ms = deadlines->now_ms;
    if (host->stale)
        fleet_set_stale(fleet, host, false);
    deadlines_watch(deadlines, host);
}

/* Its last readings would pass for live load. */
static void make_stale(const struct deadlines *deadlines, struct fleet *fleet, struct host *host)
{
    host->silent_since_ms = fleet->now_ms - (deadlines->now_ms - host->seen_ms);
    for (size_t i = 0; i < host->device_count; i++) {
        telemetry_free(host->devices[i].telemetry);
        host->devices[i].telemetry = NULL;
    }
    fleet_note_readings(fleet, host);
    fleet_set_stale(fleet, host, true);
}

void deadlines_sweep(struct deadlines *deadlines, struct fleet *fleet)
{
    if (!*deadlines->swept) {
        if (deadlines->now_ms < deadlines->sweep_ms)
            return;
        deadlines->sweep_ms = INT64_MAX;
    }
    struct host *host = fleet_host_after(fleet, deadlines->swept);
    for (int visited = 1; host; host = fleet_next_host(host), visited++) {
        if (stale_at_ms(host) <= deadlines->now_ms)
            make_stale(deadlines, fleet, host);
        deadlines_watch(deadlines, host);
        if (visited == HOSTS_PER_SWEEP)
            break;
    }
    snprintf(deadlines->swept, sizeof deadlines->swept, "%s", host ? host->name : "");
}
