#include "ledger/allocations/vgpus.h"

#include <inttypes.h>

/* Naming. */

static bool has_name_of(const struct placements *list, const char *host_name,
                        const struct grant *grant)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].host_name, host_name) &&
            placement_has_vgpu_of(&list->items[i], grant))
            return true;
    return false;
}

struct naming {
    const struct allocation *before;
    struct allocation *after;
    const struct host *host;
};

static bool is_free(const struct naming *naming, const struct grant *name)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &naming->host->tenants, on_host) {
        if (tenant->allocation != naming->before && placement_has_vgpu_of(tenant, name))
            return false;
    }
    return !has_name_of(&naming->after->placements, naming->host->name, name) &&
           !has_name_of(&naming->after->destination, naming->host->name, name);
}

/* An amendment's grants are new, even of what it keeps. Its entry's `ids` may say which of a card's
 * vGPUs that is. */
static void keep_name(const struct naming *naming, int32_t instance, struct grant *grant,
                      bool must_be_listed)
{
    const struct names *ids = &naming->after->request->entries[grant->entry].ids;
    const struct placement *held =
        naming->before ? placements_find(&naming->before->placements, instance) : NULL;
    for (size_t i = 0; held && held->host == naming->host && i < held->grant_count; i++) {
        const struct grant *old = &held->grants[i];
        if (!grant->vgpu_uuid && !grant->vgpu_function && grant_same_place(old, grant) &&
            (!must_be_listed ||
             names_contain_unsettled(ids, old->vgpu_uuid ? old->vgpu_uuid : old->vgpu_function)) &&
            is_free(naming, old)) {
            grant->vgpu_uuid = arena_text(&naming->after->arena, old->vgpu_uuid);
            grant->vgpu_function = arena_text(&naming->after->arena, old->vgpu_function);
        }
    }
}

/* No two changes have one generation, and the time tells those apart that follow a restored backup.
 * The form is that of a UUID of version 8, whose bits are the maker's choice. */
static const char *new_uuid(const struct naming *naming, int32_t instance, size_t position)
{
    struct allocation *after = naming->after;
    struct digest bits = {0};
    digest_text(&bits, after->id);
    digest_text(&bits, naming->host->name);
    digest_numbers(&bits, after->generation, after->created_ms, instance, (int64_t)position);
    return arena_format(&after->arena,
                        "%08" PRIx64 "-%04" PRIx64 "-8%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
                        bits.high >> 32, bits.high >> 16 & 0xffff, bits.high & 0xfff,
                        0x8000 | bits.low >> 50, bits.low & 0xffffffffffff);
}

/* One that carries no vGPU now comes first. NULL if all are held. */
static const char *free_function(const struct naming *naming, const struct vgpu *vgpu)
{
    const char *found = NULL;
    for (size_t i = 0; i < vgpu->functions.count; i++) {
        const char *function = vgpu->functions.items[i];
        if (!is_free(naming, &(struct grant){.vgpu_function = function}))
            continue;
        if (!vgpu_find_instance(vgpu, NULL, function))
            return function;
        found = found ? found : function;
    }
    return found;
}

static bool name_anew(const struct naming *naming, struct placement *placement, size_t position,
                      struct status *status)
{
    struct grant *grant = &placement->grants[position];
    const struct device *card = host_find_device(naming->host, grant->device_id);
    if (!grant_find_place(grant, card))
        return true;
    if (!grant->vgpu_uuid && card->vgpu->framework == VGPU_MDEV)
        grant->vgpu_uuid = new_uuid(naming, placement->instance, position);
    if (grant->vgpu_function || !card->vgpu->functions.count)
        return true;
    const char *function = free_function(naming, card->vgpu);
    grant->vgpu_function = arena_text(&naming->after->arena, function);
    return function || status_fail(status, STATUS_IN_USE, "%s of %s has no free virtual function",
                                   card->id, naming->host->name);
}

/* All that are kept come first, so that no new one takes their functions. */
bool vgpus_name(const struct fleet *fleet, const struct allocation *before,
                struct allocation *after, struct status *status)
{
    if (after->state == ALLOCATION_WAITING || !request_asks_for(after->request, SHARING_VGPU))
        return true;
    enum {
        LISTED,
        KEPT,
        NEW
    };
    for (int pass = LISTED; pass <= NEW; pass++) {
        struct placement *placement;
        for (size_t i = 0; (placement = allocation_part(after, i)); i++) {
            const struct naming naming = {before, after,
                                          fleet_find_host(fleet, placement->host_name)};
            for (size_t j = 0; j < placement->grant_count; j++) {
                if (placement->grants[j].sharing != SHARING_VGPU)
                    continue;
                if (pass != NEW)
                    keep_name(&naming, placement->instance, &placement->grants[j], pass == LISTED);
                else if (!name_anew(&naming, placement, j, status))
                    return false;
            }
        }
    }
    return !after->arena.failed || status_no_memory(status);
}

/* Adopting. */

/* The card's own string for the function that the workload names, or NULL. */
static const char *function_named(const struct vgpu *vgpu, const struct adopted_device *wanted)
{
    char address[PCI_ADDRESS_SIZE];
    if (!pci_address_read(wanted->pci_address ? wanted->pci_address : wanted->id, address))
        return NULL;
    for (size_t i = 0; i < vgpu->functions.count; i++)
        if (text_equal(vgpu->functions.items[i], address))
            return vgpu->functions.items[i];
    return NULL;
}

/* What is known of the vGPU: from the host if it exists, else from its grant, else only its name.
 */
static struct vgpu_instance look_up(const struct device *card, const struct adopted_device *wanted)
{
    struct status unused;
    const struct grant name = {.vgpu_uuid =
                                   vgpu_check_uuid(wanted->id, "id", &unused) ? wanted->id : NULL,
                               .vgpu_function = function_named(card->vgpu, wanted)};
    const struct vgpu_instance *made =
        vgpu_find_instance(card->vgpu, name.vgpu_uuid, name.vgpu_function);
    if (made)
        return (struct vgpu_instance){made->type, name.vgpu_uuid, .function = made->function};
    for (const struct placement *holder = fleet_next_holder(card, NULL); holder;
         holder = fleet_next_holder(card, holder)) {
        const struct grant *held = placement_has_vgpu_of(holder, &name);
        if (held && held->device == card)
            return (struct vgpu_instance){held->vgpu_type, name.vgpu_uuid,
                                          .function = held->vgpu_function};
    }
    return (struct vgpu_instance){.uuid = name.vgpu_uuid, .function = name.vgpu_function};
}

struct device *vgpus_find_card(const struct host *host, const struct adopted_device *wanted)
{
    struct device *found = NULL;
    for (struct device *card = host->devices; card < host->devices + host->device_count; card++) {
        if (card->sharing != SHARING_VGPU || (found && card->missing))
            continue;
        const struct vgpu_instance known = look_up(card, wanted);
        found = known.type || known.function ? card : found;
    }
    return found;
}

bool vgpus_adopt(struct device *card, const struct adopted_device *wanted, struct grant *grant,
                 struct status *status)
{
    const struct vgpu_instance known = look_up(card, wanted);
    const char *type = wanted->vgpu_type ? wanted->vgpu_type : known.type;
    if (!type)
        return status_fail(status, STATUS_IN_USE,
                           "%s of %s is in vgpu mode; name one of its vGPUs, or give a vgpu_type",
                           card->id, card->host->name);
    const struct mig_place *place = vgpu_find_place(card->vgpu, type);
    if (!place)
        return status_fail(status, STATUS_NOT_FOUND, "%s of %s has no vGPU profile %s", card->id,
                           card->host->name, type);
    *grant = (struct grant){.device_id = card->id,
                            .sharing = SHARING_VGPU,
                            .memory_mib = place->memory_mib,
                            .vgpu_profile = place->profile,
                            .vgpu_type = place->vgpu->type,
                            .vgpu_uuid = known.uuid,
                            .vgpu_function = known.function,
                            .device = card};
    return true;
}

bool vgpus_are_one(const struct grant *held, bool is_seen, const struct grant *adopted)
{
    if (!grant_same_place(held, adopted))
        return false;
    if (adopted->vgpu_uuid)
        return text_equal(held->vgpu_uuid, adopted->vgpu_uuid);
    return adopted->vgpu_function ? text_equal(held->vgpu_function, adopted->vgpu_function)
                                  : !is_seen;
}
