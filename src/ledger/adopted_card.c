#include "ledger/adopted_card.h"

#include <string.h>

#include "model/card_name.h"
#include "model/limits.h"
#include "model/text.h"

bool adopted_card_check(const struct adopted_device *wanted, struct status *status)
{
    char address[PCI_ADDRESS_SIZE];
    if (!wanted->id && !wanted->pci_address)
        return status_fail(status, STATUS_INVALID, "id: either it or pci_address is required");
    if (!text_check_name(wanted->id, "id", status) ||
        !text_check_name(wanted->pci_address, "pci_address", status))
        return false;
    if (wanted->pci_address && !pci_address_normalize(wanted->pci_address, address))
        return status_fail(status, STATUS_INVALID, "pci_address: \"%s\" is not like 0000:0b:00.0",
                           wanted->pci_address);
    return number_check(wanted->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) &&
           number_check(wanted->cores_percent, 0, CARD_CORES, "cores_percent", status);
}

enum kinship {
    UNRELATED,
    SIBLING, /* another function of a GPU's slot, which an imported inventory does not list */
    COMPANION,
    GONE_FROM_THERE,
    CUT_FROM_THERE,
    THERE
};

static enum kinship kinship_with(const struct device *device, const char *address)
{
    if (device->mdev_type || !device->pci_address)
        return UNRELATED;
    if (text_equal(device->pci_address, address))
        return device->missing ? GONE_FROM_THERE : device->parent ? CUT_FROM_THERE : THERE;
    if (names_contain(&device->companions, address))
        return COMPANION;
    bool is_whole_gpu = device->is_gpu && !device->parent && !device->companions.count;
    return is_whole_gpu && strncmp(device->pci_address, address, strlen(address) - 1) == 0
               ? SIBLING
               : UNRELATED;
}

static struct device *find_by_address(const struct host *host, const char *text)
{
    char address[PCI_ADDRESS_SIZE];
    if (!text || !pci_address_normalize(text, address))
        return NULL;
    struct device *found = host_find_device(host, address);
    enum kinship nearest = found ? THERE : UNRELATED;
    for (size_t i = 0; i < host->device_count; i++) {
        enum kinship kinship = kinship_with(&host->devices[i], address);
        if (kinship > nearest) {
            nearest = kinship;
            found = &host->devices[i];
        }
    }
    return found;
}

static bool find_mig_instance(const struct host *host, const char *id, struct grant *grant)
{
    for (size_t i = 0; id && i < host->device_count; i++) {
        struct device *device = &host->devices[i];
        for (size_t j = 0; device->sharing == SHARING_MIG && j < device->mig->place_count; j++) {
            const struct mig_place *place = &device->mig->places[j];
            if (!place->instance || !text_equal(place->instance->id, id))
                continue;
            *grant = (struct grant){.device_id = device->id,
                                    .sharing = SHARING_MIG,
                                    .memory_mib = place->memory_mib,
                                    .mig_profile = place->profile,
                                    .mig_id = place->start.known ? NULL : place->instance->id,
                                    .mig_start = place->start,
                                    .device = device};
            return true;
        }
    }
    return false;
}

bool adopted_card_find(const struct host *host, const struct adopted_device *wanted,
                       struct grant *grant, struct status *status)
{
    if (find_mig_instance(host, wanted->id, grant))
        return true;
    struct device *device = host_find_device(host, wanted->id);
    if (!device)
        device = find_by_address(host, wanted->pci_address ? wanted->pci_address : wanted->id);
    if (!device)
        return status_fail(status, STATUS_NOT_FOUND, "%s has no device %s", host->name,
                           wanted->id ? wanted->id : wanted->pci_address);
    if (device->sharing == SHARING_MIG)
        return status_fail(status, STATUS_IN_USE,
                           "%s of %s is in MIG mode; name one of its instances", device->id,
                           host->name);
    struct entry entry = {.sharing = device->sharing};
    if (device->sharing == SHARING_HAMI) {
        entry.memory_mib = wanted->memory_mib;
        entry.memory_percent = wanted->memory_mib ? 0 : 100;
        entry.cores_percent = wanted->memory_mib ? wanted->cores_percent : CARD_CORES;
    }
    struct share share = entry_share(&entry, device);
    *grant = (struct grant){.device_id = device->id,
                            .sharing = device->sharing,
                            .memory_mib = share.memory_mib,
                            .cores_percent = share.cores_percent,
                            .device = device};
    return true;
}

bool adopted_card_is_same(const struct grant *a, const struct grant *b)
{
    if (!text_equal(a->device_id, b->device_id))
        return false;
    if (a->sharing != SHARING_MIG || b->sharing != SHARING_MIG)
        return true;
    return a->mig_id ? text_equal(a->mig_id, b->mig_id) : optional_same(a->mig_start, b->mig_start);
}

static bool describes(const struct entry *entry, const struct grant *grant)
{
    const struct device *device = grant->device;
    bool is_share = grant->sharing == SHARING_HAMI;
    return entry->sharing == grant->sharing && text_equal_nocase(entry->type, device->type) &&
           text_equal(entry->models.count == 1 ? entry->models.items[0] : NULL, device->model) &&
           text_equal(entry->mig_profile, grant->mig_profile) && entry->ids.count == 0 &&
           entry->memory_mib == (is_share ? grant->memory_mib : 0) &&
           entry->cores_percent == (is_share ? grant->cores_percent : 0);
}

void adopted_card_enter(struct request *request, const struct placement *others,
                        struct grant *grant)
{
    bool is_again = false; /* the cards of one entry are distinct */
    for (size_t i = 0; i < others->grant_count; i++)
        is_again |= text_equal(others->grants[i].device_id, grant->device_id);
    request->share_cards |= is_again;
    for (size_t i = 0; !is_again && i < request->entry_count; i++) {
        if (describes(&request->entries[i], grant)) {
            request->entries[i].count++;
            grant->entry = (int32_t)i;
            return;
        }
    }
    grant->entry = (int32_t)request->entry_count;
    struct entry *entry = request_add_entry(request);
    if (!entry)
        return;
    const struct device *device = grant->device;
    entry->type = arena_text(&request->arena, device->type);
    entry->sharing = grant->sharing;
    entry->mig_profile = arena_text(&request->arena, grant->mig_profile);
    if (card_name_matches(device->model, device->model))
        names_add(&entry->models, &request->arena, device->model);
    if (grant->sharing == SHARING_HAMI) {
        entry->memory_mib = grant->memory_mib;
        entry->cores_percent = grant->cores_percent;
    }
}
