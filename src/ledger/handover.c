#include "ledger/handover.h"

#include "ledger/history_book.h"
#include "ledger/host_edit.h"
#include "ledger/hosts.h"
#include "ledger/lifecycle.h"
#include "ledger/waiting.h"
#include "model/text.h"

struct handovers {
    const char *host_name;
    const struct handover *items;
    size_t count;
};

static const char *successor(const struct handovers *handovers, const struct grant *grant)
{
    for (size_t i = 0; i < handovers->count; i++)
        if (text_equal(handovers->items[i].old_id, grant->device_id))
            return handovers->items[i].new_id;
    return NULL;
}

static bool holds_old_card(const struct placement *tenant, const void *handovers)
{
    for (size_t i = 0; i < tenant->grant_count; i++)
        if (successor(handovers, &tenant->grants[i]))
            return true;
    return false;
}

static void rewrite_grants(const struct operation *op, const struct handovers *handovers,
                           struct arena *arena, struct placement *placement, char *note)
{
    if (!text_equal(placement->host_name, handovers->host_name))
        return;
    const struct host *host = fleet_find_host(op->fleet, handovers->host_name);
    for (size_t i = 0; i < placement->grant_count; i++) {
        struct grant *grant = &placement->grants[i];
        const struct device *heir = host_find_device(host, successor(handovers, grant));
        if (!heir)
            continue;
        text_append(note, STATUS_DETAIL_SIZE, "%s takes the place of %s; ", heir->id,
                    grant->device_id);
        grant->device_id = arena_text(arena, heir->id);
        if (grant->sharing == SHARING_EXCLUSIVE && heir->memory_mib)
            grant->memory_mib = heir->memory_mib;
    }
}

static bool restore(struct operation *op, const struct handovers *handovers,
                    const struct allocation *old)
{
    struct allocation *copy = allocation_clone(old);
    if (!copy)
        return status_no_memory(op->status);
    char note[STATUS_DETAIL_SIZE] = "";
    for (size_t i = 0; i < copy->placements.count; i++)
        rewrite_grants(op, handovers, &copy->arena, &copy->placements.items[i], note);
    for (size_t i = 0; i < copy->destination.count; i++)
        rewrite_grants(op, handovers, &copy->arena, &copy->destination.items[i], note);
    text_append(note, sizeof note, "the definition of %s must change if it names an old card",
                old->id);
    if (!operation_got_memory(op, &copy->arena)) {
        allocation_free(copy);
        return false;
    }
    lifecycle_stamp(op, STEP_REPLACE, old, copy);
    struct log_event event = {.action = lifecycle_action(STEP_REPLACE),
                              .allocation = old->id,
                              .host = handovers->host_name,
                              .project = old->request->project,
                              .detail = note};
    return journal_swap(op->ledger, CHANGE_ALLOCATION, NULL, copy, op->status) &&
           operation_log(op, event);
}

/* Neither host has both cards, so the holders leave the fleet while it is swapped. */
bool handover_put_host(struct operation *op, struct host *host, const struct handover *handovers,
                       size_t count, struct arena *arena, struct names *holders)
{
    const struct host *old = fleet_find_host(op->fleet, host->name);
    struct handovers all = {old->name, handovers, count};
    bool done = tenants_collect(op, old, holds_old_card, &all, arena, holders);
    struct allocation **lifted = arena_array(arena, holders->count, sizeof(struct allocation *));
    done = done && operation_got_memory(op, arena);
    for (size_t i = 0; done && i < holders->count; i++) {
        lifted[i] = fleet_find_allocation(op->fleet, holders->items[i]);
        done = history_book_usage(op, lifted[i]) &&
               journal_swap(op->ledger, CHANGE_ALLOCATION, lifted[i], NULL, op->status);
    }
    done = host_edit_end(op, host, done) && done;
    for (size_t i = 0; done && i < holders->count; i++)
        done = restore(op, &all, lifted[i]);
    return done;
}

/* Waiting allocations are left out, since they overlap the others. */
static bool has_room_for_holders(struct operation *op, const struct device *old,
                                 const struct device *heir, struct arena *arena)
{
    struct placement all = {.grants =
                                arena_array(arena, (size_t)old->use.holders, sizeof(struct grant))};
    if (!operation_got_memory(op, arena))
        return false;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &old->host->tenants, on_host) {
        for (size_t i = 0; i < tenant->grant_count; i++) {
            if (tenant->grants[i].device != old || tenant->allocation->state == ALLOCATION_WAITING)
                continue;
            all.grants[all.grant_count] = tenant->grants[i];
            all.grants[all.grant_count++].device_id = heir->id;
        }
    }
    return placement_has_room(&all, old->host, op->status);
}

static bool check_heir(struct operation *op, const struct device *old, const struct device *heir)
{
    if (old == heir || !text_equal_nocase(old->type, heir->type))
        return status_fail(op->status, STATUS_INVALID, "new: must be another device of type %s",
                           old->type);
    if (heir->use.holders)
        return status_fail(op->status, STATUS_IN_USE, "%s is held", heir->id);
    if (heir->missing || heir->doubled)
        return status_fail(op->status, STATUS_WRONG_STATE, "%s %s", heir->id,
                           bar_phrase(heir->missing ? BAR_MISSING : BAR_DOUBLE));
    return true;
}

/* A guest uses the old card until its definition changes, so the card must not look free. */
static bool retire(struct operation *op, struct host *copy, const struct handover *handover)
{
    struct device *old = host_find_device(copy, handover->old_id);
    if (old->missing) {
        host_remove_device(copy, old);
        return true;
    }
    char reason[LIMIT_TEXT_BYTES] = "";
    text_append(reason, sizeof reason, "replaced by %s", handover->new_id);
    return host_edit_cordon(op, copy, old, op->call->reason ? op->call->reason : reason);
}

static bool replace(struct operation *op, const char *name, const struct handover *handover,
                    struct arena *arena, struct names *allocations)
{
    if (!text_require_name(handover->old_id, "old", op->status) ||
        !text_require_name(handover->new_id, "new", op->status))
        return false;
    const struct host *host = operation_host(op, name);
    const struct device *old = host ? operation_device(op, host, handover->old_id) : NULL;
    const struct device *heir = old ? operation_device(op, host, handover->new_id) : NULL;
    if (!heir || !check_heir(op, old, heir) || !has_room_for_holders(op, old, heir, arena))
        return false;
    struct host *copy = host_edit_begin(op, host);
    if (!copy || !retire(op, copy, handover))
        return host_edit_end(op, copy, false);
    return handover_put_host(op, copy, handover, 1, arena, allocations) &&
           waiting_promote(op, name);
}

bool ledger_replace(struct ledger *ledger, const struct call *call, const char *name,
                    const char *old_id, const char *new_id, struct arena *arena,
                    struct names *allocations, struct status *status)
{
    struct operation op;
    const struct handover handover = {old_id, new_id};
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, replace(&op, name, &handover, arena, allocations));
}
