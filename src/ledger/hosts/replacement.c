#include "ledger/hosts/replacement.h"

#include "ledger/allocations/transition.h"
#include "ledger/allocations/vgpus.h"
#include "ledger/allocations/waiting.h"
#include "ledger/bookings/upkeep.h"
#include "ledger/hosts.h"
#include "ledger/hosts/health.h"
#include "ledger/hosts/host_edit.h"
#include "ledger/time/usage.h"
#include "model/text.h"
#include "placement/site/audit.h"

struct replacements {
    const char *host_name;
    const struct replacement *items;
    size_t count;
    const struct host *old; /* with the old cards */
};

static const char *successor(const struct replacements *replacements, const struct grant *grant)
{
    for (size_t i = 0; i < replacements->count; i++)
        if (text_equal(replacements->items[i].old_id, grant->device_id))
            return replacements->items[i].new_id;
    return NULL;
}

static bool holds_old_card(const struct placement *tenant, const void *replacements)
{
    for (size_t i = 0; i < tenant->grant_count; i++)
        if (successor(replacements, &tenant->grants[i]))
            return true;
    return false;
}

/* A card in another slot has other functions, and may make vGPUs in another way. */
static void forget_vgpu_name(struct grant *grant, const struct device *old,
                             const struct device *heir)
{
    if (heir->sharing != SHARING_VGPU ||
        (old->pci_address && text_equal(old->pci_address, heir->pci_address)))
        return;
    grant->vgpu_function = NULL;
    if (heir->vgpu->framework != VGPU_MDEV)
        grant->vgpu_uuid = NULL;
}

static void rewrite_grants(const struct transaction *tx, const struct replacements *replacements,
                           struct arena *arena, struct placement *placement, char *note)
{
    if (!text_equal(placement->host_name, replacements->host_name))
        return;
    const struct host *host = fleet_find_host(tx->fleet, replacements->host_name);
    for (size_t i = 0; i < placement->grant_count; i++) {
        struct grant *grant = &placement->grants[i];
        const struct device *heir = host_find_device(host, successor(replacements, grant));
        if (!heir)
            continue;
        text_append(note, STATUS_DETAIL_SIZE, "%s takes the place of %s; ", heir->id,
                    grant->device_id);
        forget_vgpu_name(grant, host_find_device(replacements->old, grant->device_id), heir);
        grant->device_id = arena_text(arena, heir->id);
        if (grant->sharing == SHARING_EXCLUSIVE && heir->memory_mib)
            grant->memory_mib = heir->memory_mib;
    }
}

static bool restore(struct transaction *tx, const struct replacements *replacements,
                    const struct allocation *old)
{
    struct allocation *copy = allocation_clone(old);
    if (!copy)
        return status_no_memory(tx->status);
    char note[STATUS_DETAIL_SIZE] = "";
    for (size_t i = 0; i < copy->placements.count; i++)
        rewrite_grants(tx, replacements, &copy->arena, &copy->placements.items[i], note);
    for (size_t i = 0; i < copy->destination.count; i++)
        rewrite_grants(tx, replacements, &copy->arena, &copy->destination.items[i], note);
    text_append(note, sizeof note, "the definition of %s must change if it names an old card",
                old->id);
    bool is_whole = transaction_got_memory(tx, &copy->arena);
    if (is_whole)
        transition_stamp(tx, STEP_REPLACE, old, copy);
    if (!is_whole || !vgpus_name(tx->fleet, NULL, copy, tx->status)) {
        allocation_free(copy);
        return false;
    }
    struct log_event event = {.action = transition_action(STEP_REPLACE),
                              .allocation = old->id,
                              .host = replacements->host_name,
                              .project = old->request->project,
                              .detail = note};
    return transaction_swap(tx, &allocation_record, NULL, copy) && transaction_log(tx, event);
}

/* Neither host has both cards, so the holders leave the fleet while it is swapped. */
bool replacement_put_host(struct transaction *tx, struct host *host,
                          const struct replacement *replacements, size_t count, struct arena *arena,
                          struct names *holders)
{
    const struct host *old = fleet_find_host(tx->fleet, host->name);
    struct replacements all = {old->name, replacements, count, old};
    bool done = tenants_collect(tx, old, holds_old_card, &all, arena, holders);
    struct allocation **lifted = arena_array(arena, holders->count, sizeof(struct allocation *));
    done = done && transaction_got_memory(tx, arena);
    for (size_t i = 0; done && i < holders->count; i++) {
        lifted[i] = fleet_find_allocation(tx->fleet, holders->items[i]);
        done =
            usage_book(tx, lifted[i]) && transaction_swap(tx, &allocation_record, lifted[i], NULL);
    }
    done = host_edit_end(tx, host, done) && done;
    for (size_t i = 0; done && i < holders->count; i++)
        done = restore(tx, &all, lifted[i]);
    for (size_t i = 0; done && i < count; i++)
        done = upkeep_replace_card(tx, old->name, replacements[i].old_id, replacements[i].new_id);
    return done;
}

/* Waiting allocations are left out, since they overlap the others. */
static bool has_room_for_holders(struct transaction *tx, const struct device *old,
                                 const struct device *heir, struct arena *arena)
{
    struct placement all = {.grants =
                                arena_array(arena, (size_t)old->use.holders, sizeof(struct grant))};
    if (!transaction_got_memory(tx, arena))
        return false;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &old->host->tenants, on_host) {
        for (size_t i = 0; i < tenant->grant_count; i++) {
            if (tenant->grants[i].device != old || tenant->allocation->state == ALLOCATION_WAITING)
                continue;
            struct grant *grant = &all.grants[all.grant_count++];
            *grant = tenant->grants[i];
            grant->device_id = heir->id;
            grant->vgpu_uuid = grant->vgpu_function = NULL;
        }
    }
    return placement_has_room(&all, old->host, tx->status);
}

/* The operator has chosen the card, so the names and the size that the request asked of it are
 * waived. So is the state of the host, which is often cordoned for the repair. */
static bool ask_for_holder(struct transaction *tx, struct placement *holder)
{
    struct entry entries[LIMIT_ENTRIES];
    struct request request = *holder->request;
    for (size_t i = 0; i < request.entry_count; i++) {
        const struct entry *entry = &request.entries[i];
        entries[i] = (struct entry){.count = entry->count,
                                    .type = entry->type,
                                    .sharing = entry->sharing,
                                    .memory_mib = entry->memory_mib,
                                    .memory_percent = entry->memory_percent,
                                    .cores_percent = entry->cores_percent,
                                    .mig_profile = entry->mig_profile,
                                    .vgpu_profile = entry->vgpu_profile};
    }
    request.entries = entries;
    fleet_uncharge(tx->fleet, holder);
    bool is_allowed = placer_check(tx->ledger->placer, &request, holder,
                                   (struct entitlement){.is_booked = true, .ignores_state = true},
                                   NULL, NULL, tx->status);
    fleet_charge(tx->fleet, holder);
    if (!is_allowed && tx->status->code != STATUS_NO_MEMORY)
        status_prefix(tx->status, "%s: ", holder->allocation->id);
    return is_allowed;
}

/* They are listed before any is asked about, since asking reorders the tenants. */
static bool list_holders(struct transaction *tx, const char *name, const char *id,
                         struct arena *arena, struct changed_holders *list)
{
    const struct host *host = fleet_find_host(tx->fleet, name);
    const struct replacements card = {name, &(struct replacement){id, id}, 1, host};
    struct placement *tenant,
        **holders = arena_array(arena, (size_t)host_find_device(host, id)->use.holders,
                                sizeof(struct placement *));
    if (!transaction_got_memory(tx, arena))
        return false;
    size_t count = 0;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (holds_old_card(tenant, &card))
            holders[count++] = tenant;
    }
    *list = (struct changed_holders){holders, count, NULL};
    return true;
}

/* Whether the placer would give each holder all that it holds on the host. */
static bool ask_for_holders(struct transaction *tx, const struct changed_holders *holders)
{
    for (size_t i = holders->count; i-- > 0;)
        if (!ask_for_holder(tx, holders->items[i]))
            return false;
    return true;
}

static bool breaks_no_more(struct transaction *tx, const struct changed_holders *holders,
                           const struct labels *broken_before, struct arena *arena)
{
    struct labels broken = {0};
    if (!audit_change(tx->fleet, holders, arena, &broken, tx->status))
        return false;
    for (size_t i = 0; i < broken.count; i++)
        if (!labels_get(broken_before, broken.items[i].key))
            return status_fail(tx->status, STATUS_NO_FIT, "%s: %s", broken.items[i].key,
                               broken.items[i].value);
    return true;
}

static bool is_holder(const struct device *device, const char *guest)
{
    for (const struct placement *holder = fleet_next_holder(device, NULL); holder;
         holder = fleet_next_holder(device, holder))
        if (text_equal(holder->allocation->id, guest))
            return true;
    return false;
}

static bool shares_hardware(const struct device *a, const struct device *b)
{
    const struct device *devices = a->host->devices;
    return &devices[a->parent_index] == b || &devices[b->parent_index] == a ||
           a->group_index == b->group_index;
}

/* `culprit` is the new card, or one that shares its hardware. */
static bool blame(struct transaction *tx, enum status_code code, const struct device *heir,
                  const struct device *culprit, enum bar bar)
{
    if (culprit == heir)
        return status_fail(tx->status, code, "%s %s", heir->id, bar_phrase(bar));
    const struct device *devices = heir->host->devices;
    const char *tie = &devices[heir->parent_index] == culprit   ? "is a part of"
                      : &devices[culprit->parent_index] == heir ? "has the part"
                                                                : "shares an IOMMU group with";
    return status_fail(tx->status, code, "%s %s %s, which %s", heir->id, tie, culprit->id,
                       bar_phrase(bar));
}

/* A holder of the old card may have been given the new one already. */
static bool check_guests(struct transaction *tx, const struct device *old,
                         const struct device *heir)
{
    for (size_t i = 0; i < heir->host->device_count; i++) {
        const struct device *device = &heir->host->devices[i];
        if (!shares_hardware(device, heir) || device->guests.count <= (size_t)device->use.holders)
            continue;
        for (size_t j = 0; j < device->guests.count; j++)
            if (!is_holder(old, device->guests.items[j]))
                return blame(tx, STATUS_IN_USE, heir, device, BAR_UNKNOWN_HOLDER);
    }
    return true;
}

/* A cordon is no obstacle, since that is how a spare is kept. */
static bool check_state(struct transaction *tx, const struct device *heir,
                        const struct device *device)
{
    enum bar bar = device->missing    ? BAR_MISSING
                   : device->doubled  ? BAR_DUPLICATE
                   : !device->healthy ? BAR_UNHEALTHY
                                      : BAR_NONE;
    return !bar || blame(tx, STATUS_WRONG_STATE, heir, device, bar);
}

static bool check_heir(struct transaction *tx, const struct device *old, const struct device *heir)
{
    if (old == heir || !text_equal_nocase(old->type, heir->type))
        return status_fail(tx->status, STATUS_INVALID, "new: must be another device of type %s",
                           old->type);
    if (heir->use.holders)
        return status_fail(tx->status, STATUS_IN_USE, "%s is held", heir->id);
    return check_state(tx, heir, heir) &&
           check_state(tx, heir, &heir->host->devices[heir->parent_index]) &&
           check_guests(tx, old, heir);
}

/* A guest uses the old card until its definition changes, so the card must not look free. */
static bool retire(struct transaction *tx, struct host *copy, const struct replacement *replacement)
{
    struct device *old = host_find_device(copy, replacement->old_id);
    if (old->missing) {
        host_remove_device(copy, old);
        return true;
    }
    char reason[LIMIT_TEXT_BYTES] = "";
    text_append(reason, sizeof reason, "replaced by %s", replacement->new_id);
    return host_edit_cordon(tx, copy, old, tx->call->reason ? tx->call->reason : reason);
}

static bool replace(struct transaction *tx, const char *name, const struct replacement *named,
                    struct arena *arena, struct names *allocations)
{
    if (!text_require_name(named->old_id, "old", tx->status) ||
        !text_require_name(named->new_id, "new", tx->status))
        return false;
    const struct host *host = transaction_host(tx, name);
    const struct device *old = host ? transaction_device(tx, host, named->old_id) : NULL;
    const struct device *heir = old ? transaction_device(tx, host, named->new_id) : NULL;
    if (!heir || !check_heir(tx, old, heir) || !has_room_for_holders(tx, old, heir, arena))
        return false;
    const struct replacement *replacement =
        &(struct replacement){arena_text(arena, old->id), arena_text(arena, heir->id)};
    if (!transaction_got_memory(tx, arena))
        return false;
    /* A rule that the holders break already, as on a host that has shrunk, stops no repair.
     * The site's other rules still do. */
    struct changed_holders holders;
    struct labels broken = {0};
    if (!list_holders(tx, name, old->id, arena, &holders))
        return false;
    bool was_allowed = ask_for_holders(tx, &holders);
    if (!was_allowed && (tx->status->code == STATUS_NO_MEMORY ||
                         !audit_change(tx->fleet, &holders, arena, &broken, tx->status)))
        return false;
    struct host *copy = host_edit_begin(tx, host);
    if (!copy || !retire(tx, copy, replacement))
        return host_edit_end(tx, copy, false);
    return replacement_put_host(tx, copy, replacement, 1, arena, allocations) &&
           list_holders(tx, name, replacement->new_id, arena, &holders) &&
           (was_allowed ? ask_for_holders(tx, &holders)
                        : breaks_no_more(tx, &holders, &broken, arena)) &&
           waiting_promote(tx, name);
}

bool ledger_replace(struct ledger *ledger, const struct call *call, const char *name,
                    const char *old_id, const char *new_id, struct arena *arena,
                    struct names *allocations, struct status *status)
{
    struct transaction tx;
    const struct replacement replacement = {old_id, new_id};
    return health_retry(ledger, call->now, status) &&
           transaction_begin(&tx, ledger, call, status) &&
           transaction_end(&tx, replace(&tx, name, &replacement, arena, allocations));
}
