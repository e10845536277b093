/* What one device offers one entry, by the rule of its sharing mode. */
#ifndef BERTH_PLACEMENT_SEARCH_OFFER_H
#define BERTH_PLACEMENT_SEARCH_OFFER_H

#include "model/text.h"
#include "placement/scorer.h"

/* A `mig` device can make an offer for each of its places, and any other device one. */
static inline size_t offer_count(const struct device *device)
{
    return device->sharing == SHARING_MIG ? device->mig->place_count : 1;
}

/* Whether offer `n` of a device that matches the entry is large enough and free. If so, fills in
 * the pick but for its device and entry. Bars are not considered. */
static inline bool offer_get(const struct entry *entry, const struct device *device, size_t n,
                             bool known_memory_only, struct pick *pick)
{
    int64_t memory_mib = device->memory_mib;
    pick->place = NULL;
    pick->unverified = false;
    if (device->sharing == SHARING_MIG) {
        pick->place = &device->mig->places[n];
        memory_mib = pick->place->memory_mib;
        pick->share = (struct share){.memory_mib = memory_mib, .mig_mask = pick->place->mask};
        if (!device->memory_mib ||
            (entry->mig_profile && !text_equal_nocase(entry->mig_profile, pick->place->profile)))
            return false;
    } else {
        pick->share = entry_share(entry, device);
        if (device->sharing == SHARING_HAMI)
            memory_mib = device_share_mib(device) - device->use.memory_mib;
        else if (!memory_mib && !entry->strict_memory && !known_memory_only)
            pick->unverified = entry->min_memory_mib > 0;
    }
    return (memory_mib >= entry->min_memory_mib || pick->unverified) &&
           device_has_room(device, &device->use, &pick->share);
}

/* Whether the device matches the entry and has any such offer. */
static inline bool offer_exists(const struct entry *entry, const struct device *device,
                                bool known_memory_only)
{
    struct pick pick;
    if (!entry_matches(entry, device))
        return false;
    for (size_t n = 0; n < offer_count(device); n++)
        if (offer_get(entry, device, n, known_memory_only, &pick))
            return true;
    return false;
}

#endif
