/* What follows from a host's holders: the bars on its devices, their order, and its class. */
#include <math.h>

#include "model/host_derive.h"
#include "model/limits.h"

/* All that a decision can tell about a device, without padding, so that it can be hashed. */
struct card_state {
    uint64_t kind; /* peer, twin and bar */
    uint64_t memory_mib;
    uint64_t rest;
};

/* To try a host without a holder is to try it without that holder's guest. */
static bool has_unknown_guest(const struct device *device)
{
    return device->guests.count > (size_t)device->use.holders + (size_t)device->lifted_holders;
}

static enum bar own_bar(const struct device *device)
{
    if (device->missing)
        return BAR_MISSING;
    if (!device->healthy)
        return BAR_UNHEALTHY;
    if (device->cordoned)
        return BAR_CORDONED;
    if (device->doubled)
        return BAR_DOUBLE;
    if (has_unknown_guest(device))
        return BAR_STRANGER;
    return device->illegal_holders ? BAR_ILLEGAL : BAR_NONE;
}

/* A guest that only the host knows of excludes the device's kin just as a holder does. */
static bool is_occupied(const struct device *device)
{
    return device->use.holders > 0 || has_unknown_guest(device);
}

static void bar_kin(struct host *host)
{
    struct device *devices = host->devices;
    int32_t occupied_in_group[LIMIT_DEVICES] = {0};
    for (size_t i = 0; i < host->device_count; i++) {
        occupied_in_group[devices[i].group_index] += is_occupied(&devices[i]);
        for (size_t up = i; devices[up].parent_index != up;) {
            up = devices[up].parent_index;
            if (is_occupied(&devices[i]) && !devices[up].bar)
                devices[up].bar = BAR_FAMILY;
            if (is_occupied(&devices[up]) && !devices[i].bar)
                devices[i].bar = BAR_FAMILY;
            /* What is wrong with a card is wrong with all that is cut from it. */
            enum bar inherited = own_bar(&devices[up]);
            if (inherited != BAR_NONE && inherited <= BAR_DOUBLE && !own_bar(&devices[i]))
                devices[i].bar = inherited;
        }
    }
    for (size_t i = 0; i < host->device_count; i++)
        if (occupied_in_group[devices[i].group_index] > is_occupied(&devices[i]) && !devices[i].bar)
            devices[i].bar = BAR_IOMMU;
}

static struct card_state state_of(const struct device *device)
{
    const struct card_use *use = &device->use;
    /* Without a cap on slots, it matters only whether a `hami` card has holders at all. */
    bool counted = device->sharing != SHARING_HAMI || device->slots;
    uint32_t holders = (uint32_t)(counted ? use->holders : use->holders > 0);
    uint32_t taken = device->sharing == SHARING_MIG
                         ? use->mig_mask
                         : (uint32_t)use->cores_percent << 1 | (use->sole_holders > 0);
    return (struct card_state){(uint64_t)device->peer << 32 | (uint64_t)device->twin << 16 |
                                   device->bar,
                               (uint64_t)use->memory_mib, (uint64_t)taken << 32 | holders};
}

static int compare_states(const struct card_state *a, const struct card_state *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->memory_mib != b->memory_mib)
        return a->memory_mib < b->memory_mib ? -1 : 1;
    return (a->rest > b->rest) - (a->rest < b->rest);
}

/* An insertion sort, since a change leaves the previous order nearly right. */
static void sort_devices(struct host *host, struct card_state *states)
{
    for (size_t i = 0; i < host->device_count; i++) {
        uint16_t index = host->order[i];
        struct card_state state = state_of(&host->devices[index]);
        size_t at = i;
        for (; at > 0; at--) {
            int order = compare_states(&states[at - 1], &state);
            if (order < 0 || (order == 0 && host->order[at - 1] < index))
                break;
            states[at] = states[at - 1];
            host->order[at] = host->order[at - 1];
        }
        states[at] = state;
        host->order[at] = index;
    }
    uint16_t run = 0;
    for (size_t i = host->device_count; i-- > 0;) {
        bool repeated = run > 0 && compare_states(&states[i], &states[i + 1]) == 0;
        run = repeated ? (uint16_t)(run + 1) : 1;
        host->devices[host->order[i]].run = run;
    }
}

/* The small addition keeps 1.15 × 100 from becoming 114. */
static int64_t overcommitted(int64_t amount, double ratio)
{
    return (int64_t)floor((double)amount * ratio + 1e-3);
}

void host_derive_state(struct host *host)
{
    host->cpu_milli_free =
        overcommitted(host->cpu_milli, host->settings.cpu_overcommit) - host->cpu_milli_allocated;
    host->memory_mib_free = overcommitted(host->memory_mib, host->settings.memory_overcommit) -
                            host->memory_mib_allocated;
    for (size_t i = 0; i < host->device_count; i++)
        host->devices[i].bar = own_bar(&host->devices[i]);
    if (host->has_kin)
        bar_kin(host);

    struct card_state states[LIMIT_DEVICES + 1];
    sort_devices(host, states);
    states[host->device_count] = (struct card_state){
        host_is_open(host), (uint64_t)host->cpu_milli_free, (uint64_t)host->memory_mib_free};
    host->class_key = host->hardware;
    digest_bytes(&host->class_key, states, (host->device_count + 1) * sizeof *states);
}
