#include <stdlib.h>

#include "ledger/state.h"

enum {
    FIRST_CAPACITY = 16,
    KEPT_CAPACITY = 4096 /* the list of a large import is given back */
};

static void free_record(enum change_kind kind, union record record)
{
    if (kind == CHANGE_HOST)
        host_free(record.host);
    else if (kind == CHANGE_ALLOCATION)
        allocation_free(record.allocation);
    else if (kind == CHANGE_QUOTA)
        quota_free(record.quota);
    else if (kind == CHANGE_TOKEN)
        token_free(record.token);
}

static void swap_allocations(struct ledger *ledger, struct allocation *out, struct allocation *in)
{
    if (out) {
        deadlines_remove(&ledger->deadlines, out);
        ledger->waiting_count -= out->state == ALLOCATION_WAITING;
        fleet_remove_allocation(ledger->fleet, out);
    }
    if (in) {
        fleet_add_allocation(ledger->fleet, in);
        ledger->waiting_count += in->state == ALLOCATION_WAITING;
        deadlines_add(&ledger->deadlines, in);
    }
}

static void swap_hosts(struct ledger *ledger, struct host *out, struct host *in)
{
    if (!in) {
        fleet_remove_host(ledger->fleet, out);
        return;
    }
    fleet_put_host(ledger->fleet, in);
    deadlines_watch(&ledger->deadlines, in);
}

static void swap(struct ledger *ledger, enum change_kind kind, union record out, union record in)
{
    if (kind == CHANGE_HOST)
        swap_hosts(ledger, out.host, in.host);
    else if (kind == CHANGE_ALLOCATION)
        swap_allocations(ledger, out.allocation, in.allocation);
    else if (kind == CHANGE_QUOTA && in.quota)
        fleet_put_quota(ledger->fleet, in.quota);
    else if (kind == CHANGE_QUOTA)
        fleet_remove_quota(ledger->fleet, out.quota);
    else if (kind == CHANGE_TOKEN)
        token_set_swap(&ledger->tokens, out.token, in.token);
}

static bool make_room(struct journal *journal)
{
    if (journal->count < journal->capacity)
        return true;
    size_t capacity = journal->capacity ? 2 * journal->capacity : FIRST_CAPACITY;
    struct change *changes = realloc(journal->changes, capacity * sizeof *changes);
    if (!changes)
        return false;
    journal->changes = changes;
    journal->capacity = capacity;
    return true;
}

bool journal_swap(struct ledger *ledger, enum change_kind kind, void *before, void *after,
                  struct status *status)
{
    struct journal *journal = &ledger->journal;
    struct change change = {kind, {before}, {after}};
    if (!make_room(journal)) {
        free_record(kind, change.after);
        return status_no_memory(status);
    }
    journal->changes[journal->count++] = change;
    swap(ledger, kind, change.before, change.after);
    return true;
}

static bool append(struct ledger *ledger, enum change_kind kind, const void *record, size_t size,
                   struct status *status)
{
    struct arena *arena = &ledger->journal.arena;
    void *copy = arena_copy(arena, record, 1, size);
    if (!arena->failed)
        return journal_swap(ledger, kind, NULL, copy, status);
    arena->failed = false; /* the arena goes on to serve other operations */
    return status_no_memory(status);
}

bool journal_add_event(struct ledger *ledger, const struct log_event *event, struct status *status)
{
    struct arena *arena = &ledger->journal.arena;
    struct log_event copy = *event;
    copy.actor = arena_text(arena, event->actor);
    copy.allocation = arena_text(arena, event->allocation);
    copy.host = arena_text(arena, event->host);
    copy.project = arena_text(arena, event->project);
    copy.detail = arena_text(arena, event->detail);
    copy.reason = arena_text(arena, event->reason);
    return append(ledger, CHANGE_EVENT, &copy, sizeof copy, status);
}

bool journal_add_usage(struct ledger *ledger, const struct usage *usage, struct status *status)
{
    struct usage copy = *usage;
    copy.project = arena_text(&ledger->journal.arena, usage->project);
    copy.model = arena_text(&ledger->journal.arena, usage->model);
    return append(ledger, CHANGE_USAGE, &copy, sizeof copy, status);
}

void journal_undo(struct ledger *ledger, size_t count, host_salvage *salvage)
{
    struct journal *journal = &ledger->journal;
    while (journal->count > count) {
        struct change change = journal->changes[--journal->count];
        swap(ledger, change.kind, change.after, change.before);
        bool is_salvaged = salvage && change.kind == CHANGE_HOST && change.before.host &&
                           change.after.host &&
                           salvage(ledger, change.before.host, change.after.host);
        if (!is_salvaged)
            free_record(change.kind, change.after);
    }
    if (count == 0)
        journal_clear(journal);
}

void journal_clear(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        free_record(journal->changes[i].kind, journal->changes[i].before);
    journal->count = 0;
    arena_clear(&journal->arena);
    if (journal->capacity > KEPT_CAPACITY) {
        free(journal->changes);
        *journal = (struct journal){0};
    }
}
