/* What follows from a host's inventory: how its devices relate and which are interchangeable. And
 * what follows from its holders: the bars on its devices, their order, and its fingerprint.
 *
 * Ties between hosts go by the fingerprint's value, and `pack` sums in the order of the devices'
 * kinds. So whatever changes one of these digests changes decisions. They need not grow with the
 * rules: placement adds what those read. */
#include "model/host_derive.h"

#include <math.h>
#include <stdlib.h>

#include "model/allocation.h"
#include "model/limits.h"
#include "model/text.h"

static const uint16_t closeness_of_kind[LINK_KIND_COUNT] = {
    [LINK_NVLINK] = CLOSENESS_NVLINK,
    [LINK_PIX] = 60,
    [LINK_PXB] = 50,
    [LINK_PHB] = 30,
    [LINK_NODE] = 20,
    [LINK_SYS] = 1,
};

static uint16_t index_of(const struct host *host, const struct device *device)
{
    return (uint16_t)(device - host->devices);
}

static void join(struct host *host, struct device *a, struct device *b)
{
    a->shares_hardware = b->shares_hardware = host->shares_hardware = true;
}

static bool must_stay_together(const struct device *a, const struct device *b)
{
    return a->sharing == SHARING_EXCLUSIVE && b->sharing == SHARING_EXCLUSIVE &&
           optional_same(a->iommu_group, b->iommu_group);
}

static bool resolve_relatives(struct host *host, struct status *status)
{
    for (uint16_t i = 0; i < (uint16_t)host->device_count; i++) {
        struct device *device = &host->devices[i];
        struct device *parent = host_find_device(host, device->parent);
        if (parent == device || (parent && host_same_line(host, index_of(host, parent), i)))
            return status_fail(status, STATUS_INVALID,
                               "devices[%d].parent: %s would be cut from itself", i, device->id);
        if (parent) {
            device->parent_index = index_of(host, parent);
            join(host, device, parent);
        }
        for (uint16_t j = 0; j < i && device->group_index == i; j++) {
            if (must_stay_together(device, &host->devices[j])) {
                device->group_index = j;
                join(host, device, &host->devices[j]);
            }
        }
    }
    return true;
}

/* A host's devices in order of id, since a matrix looks each up hundreds of times. */
struct link_end {
    const char *id;
    const struct device *device;
};

static const struct device *find_end(const struct host *host, const struct link_end *ends,
                                     const char *id)
{
    const struct link_end *end =
        id ? bsearch(&id, ends, host->device_count, sizeof *ends, text_compare_items) : NULL;
    return end ? end->device : NULL;
}

static bool enter_link(struct host *host, const struct link_end *ends, const struct link *link,
                       struct status *status)
{
    const struct device *a = find_end(host, ends, link->a);
    const struct device *b = find_end(host, ends, link->b);
    if ((!a && !text_require_name(link->a, "a", status)) ||
        (!b && !text_require_name(link->b, "b", status)) ||
        !number_check(link->lanes, 0, LIMIT_LANES, "lanes", status))
        return false;
    if (!a || !b)
        return status_fail(status, STATUS_INVALID, "%s: the host has no device %s", a ? "b" : "a",
                           a ? link->b : link->a);
    if (a == b)
        return status_fail(status, STATUS_INVALID, "b: %s is linked to itself", link->b);
    uint16_t *cell = &host->closeness[index_of(host, a) * host->device_count + index_of(host, b)];
    if (*cell)
        return status_fail(status, STATUS_INVALID, "b: %s and %s are linked twice", a->id, b->id);
    int lanes = link->kind == LINK_NVLINK && link->lanes ? link->lanes : 1;
    *cell = (uint16_t)(closeness_of_kind[link->kind] * lanes);
    host->closeness[index_of(host, b) * host->device_count + index_of(host, a)] = *cell;
    return true;
}

/* Without a link, or with one that says only "far", a common NUMA node still counts. */
static void enter_numa_nodes(struct host *host)
{
    for (size_t a = 0; a < host->device_count; a++) {
        for (size_t b = 0; b < host->device_count; b++) {
            uint16_t *cell = &host->closeness[a * host->device_count + b];
            if (a != b && *cell < closeness_of_kind[LINK_NODE] &&
                optional_same(host->devices[a].numa_node, host->devices[b].numa_node))
                *cell = closeness_of_kind[LINK_NODE];
        }
    }
}

static bool resolve_links(struct host *host, struct status *status)
{
    bool needed = host->link_count > 0;
    for (size_t i = 1; i < host->device_count; i++)
        needed |= host->devices[i].numa_node.known;
    host->closeness = NULL;
    if (!needed)
        return true;
    host->closeness = arena_array(&host->arena, host->device_count * host->device_count + 1,
                                  sizeof *host->closeness);
    if (!host->closeness)
        return status_no_memory(status);
    struct link_end ends[LIMIT_DEVICES];
    for (size_t i = 0; i < host->device_count; i++)
        ends[i] = (struct link_end){host->devices[i].id, &host->devices[i]};
    if (host->link_count)
        qsort(ends, host->device_count, sizeof *ends, text_compare_items);
    for (size_t i = 0; i < host->link_count; i++) {
        if (!enter_link(host, ends, &host->links[i], status)) {
            status_prefix(status, "links[%zu].", i);
            return false;
        }
    }
    enter_numa_nodes(host);
    return true;
}

static bool has_children(const struct host *host, size_t index)
{
    for (size_t i = 0; host->devices[index].shares_hardware && i < host->device_count; i++)
        if (i != index && host->devices[i].parent_index == index)
            return true;
    return false;
}

static bool is_grouped(const struct host *host, size_t index)
{
    for (size_t i = 0; host->devices[index].shares_hardware && i < host->device_count; i++)
        if (host_same_iommu_group(host, i, index))
            return true;
    return false;
}

static struct digest digest_kind(const struct device *device)
{
    struct digest digest = {0};
    digest_numbers(&digest, device->sharing, device->memory_mib, device->memory_reserved_mib,
                   device->slots);
    digest_text(&digest, device->type);
    digest_text(&digest, device->vendor);
    digest_text(&digest, device->model);
    for (size_t i = 0; device->mig && i < device->mig->place_count; i++) {
        const struct mig_place *place = &device->mig->places[i];
        digest_text(&digest, place->profile);
        digest_numbers(&digest, place->memory_mib, place->mask, place->instance != NULL);
    }
    for (size_t i = 0; device->sharing == SHARING_VGPU && i < device->vgpu->profile_count; i++) {
        const struct mig_place *place = &device->vgpu->places[i];
        digest_text(&digest, place->profile);
        digest_text(&digest, place->vgpu->type);
        digest_numbers(&digest, place->memory_mib, place->mask, device->vgpu->mixing,
                       vgpu_ceiling(device->vgpu, place->mask),
                       vgpu_most_per_guest(device->vgpu, place->vgpu));
    }
    return digest;
}

/* Adds what ties the device to others of its host, except for links and its NUMA node. */
static void digest_ties(struct digest *digest, const struct host *host, size_t index)
{
    const struct device *device = &host->devices[index];
    digest_numbers(digest, device->parent_index == index ? -1 : device->parent_index,
                   has_children(host, index) ? (int64_t)index : -1,
                   is_grouped(host, index) ? device->group_index : -1, (int64_t)device->card_sets);
}

static bool connected_alike(const struct host *host, size_t a, size_t b)
{
    struct optional_int node_a = host->devices[a].numa_node;
    struct optional_int node_b = host->devices[b].numa_node;
    if ((node_a.known || node_b.known) && !optional_same(node_a, node_b))
        return false;
    size_t count = host->device_count;
    for (size_t other = 0; host->closeness && other < count; other++)
        if (other != a && other != b &&
            host->closeness[a * count + other] != host->closeness[b * count + other])
            return false;
    return true;
}

static void find_equals(struct host *host)
{
    struct digest digests[LIMIT_DEVICES];
    for (uint16_t i = 0; i < (uint16_t)host->device_count; i++) {
        struct device *device = &host->devices[i];
        digests[i] = digest_kind(device);
        device->kind = digests[i].low;
        digest_ties(&digests[i], host, i);
        digest_bytes(&host->hardware, &digests[i], sizeof digests[i]);
        digest_number(&host->hardware, device->numa_node.known ? device->numa_node.value : -1);
        device->first_alike = device->first_equal = i;
        for (uint16_t j = 0; j < i && device->first_equal == i; j++) {
            if (host->devices[j].first_equal != j || !digest_equal(digests[i], digests[j]))
                continue;
            device->first_alike = host->devices[j].first_alike;
            if (connected_alike(host, i, j))
                device->first_equal = j;
        }
    }
}

static void digest_hardware(struct host *host)
{
    const struct host_settings *settings = &host->settings;
    struct digest *digest = &host->hardware;
    digest_text(digest, host->zone);
    digest_text(digest, host->owner);
    digest_names(digest, &settings->projects);
    digest_number(digest, (int64_t)host->card_set_count);
    digest_numbers(digest, host->cpu_milli, host->memory_mib, settings->cpu_milli_per_free_gpu,
                   settings->memory_mib_per_free_gpu);
    const double ratios[] = {settings->cpu_overcommit, settings->memory_overcommit};
    digest_bytes(digest, ratios, sizeof ratios);
    if (host->closeness)
        digest_bytes(digest, host->closeness,
                     host->device_count * host->device_count * sizeof *host->closeness);
}

bool host_derive_structure(struct host *host, struct status *status)
{
    host->order = arena_array(&host->arena, host->device_count, sizeof *host->order);
    if (host->arena.failed)
        return status_no_memory(status);
    host->shares_hardware = host->has_card_windows = false;
    for (uint16_t i = 0; i < (uint16_t)host->device_count; i++) {
        struct device *device = &host->devices[i];
        host->order[i] = device->parent_index = device->group_index = i;
        device->use = (struct card_use){0};
        device->illegal_holders = device->lifted_holders = 0;
        device->shares_hardware = device->doubled = device->has_namesake = false;
        device->is_gpu = text_equal_nocase(device->type, "gpu");
        device->is_metered = device->is_gpu || device_type_is_metered(device->type);
        device->host = host;
        host->has_card_windows |= device->window.until_ms != 0;
        device->card_sets = 0;
        for (size_t set = 0; set < host->card_set_count; set++)
            device->card_sets |= (uint64_t)names_contain(&host->card_sets[set], device->id) << set;
    }
    if (!resolve_relatives(host, status) || !resolve_links(host, status))
        return false;
    host->hardware = (struct digest){0};
    find_equals(host);
    digest_hardware(host);
    return true;
}

/* All that a decision can tell about a device, without padding, so that it can be hashed. */
struct card_state {
    uint64_t kind; /* first_alike, first_equal and bar */
    uint64_t memory_mib;
    uint64_t rest;
};

/* A holder whose guest is known explains that guest, and any other holder explains any one. To try
 * a host without a holder is to try it without that holder's guest. */
static bool has_unknown_guest(const struct device *device)
{
    size_t explained = (size_t)device->use.holders + (size_t)device->lifted_holders;
    if (!device->guests.count || device->guests.count > explained)
        return device->guests.count;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &device->host->tenants, on_host) {
        const struct allocation *holder = tenant->allocation;
        const char *name = holder && placement_is_on(tenant, device)
                               ? sighting_sure_name(&holder->guest, holder->id)
                               : NULL;
        explained -= name && !names_contain(&device->guests, name);
    }
    return device->guests.count > explained;
}

bool device_is_contested(const struct device *device)
{
    return device->use.holders > 0 && has_unknown_guest(device);
}

bool device_has_unknown_holder(const struct device *device)
{
    return has_unknown_guest(device) ||
           (device->sharing == SHARING_VGPU && vgpu_strays(device->vgpu) > device->lifted_holders);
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
        return BAR_DUPLICATE;
    if (device_has_unknown_holder(device))
        return BAR_UNKNOWN_HOLDER;
    return device->illegal_holders ? BAR_CHANGED : BAR_NONE;
}

/* A guest that only the host knows of excludes the device's relatives just as a holder does. */
static bool is_occupied(const struct device *device)
{
    return device->use.holders > 0 || device_has_unknown_holder(device);
}

static void bar_relatives(struct host *host)
{
    struct device *devices = host->devices;
    int32_t occupied_in_group[LIMIT_DEVICES] = {0};
    for (size_t i = 0; i < host->device_count; i++) {
        occupied_in_group[devices[i].group_index] += is_occupied(&devices[i]);
        for (size_t up = i; devices[up].parent_index != up;) {
            up = devices[up].parent_index;
            if (is_occupied(&devices[i]) && !devices[up].bar)
                devices[up].bar = BAR_PARENT;
            if (is_occupied(&devices[up]) && !devices[i].bar)
                devices[i].bar = BAR_PARENT;
            /* What is wrong with a card is wrong with all that is cut from it. */
            enum bar inherited = own_bar(&devices[up]);
            if (inherited != BAR_NONE && inherited <= BAR_DUPLICATE && !own_bar(&devices[i]))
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
    uint32_t taken = sharing_has_places(device->sharing)
                         ? use->mig_mask
                         : (uint32_t)use->cores_percent << 1 | (use->sole_holders > 0);
    return (struct card_state){(uint64_t)device->first_alike << 32 |
                                   (uint64_t)device->first_equal << 16 | device->bar,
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
    unsigned any_bar = host->shares_hardware;
    for (size_t i = 0; i < host->device_count; i++)
        any_bar |= host->devices[i].bar = own_bar(&host->devices[i]);
    if (host->shares_hardware)
        bar_relatives(host);
    host->bars = 0;
    for (size_t i = 0; any_bar && i < host->device_count; i++)
        if (host->devices[i].bar)
            host->bars |= (uint16_t)(1 << host->devices[i].bar);

    struct card_state states[LIMIT_DEVICES + 1];
    sort_devices(host, states);
    states[host->device_count] = (struct card_state){
        host_is_open(host), (uint64_t)host->cpu_milli_free, (uint64_t)host->memory_mib_free};
    host->fingerprint = host->hardware;
    digest_bytes(&host->fingerprint, states, (host->device_count + 1) * sizeof *states);
}

void host_derive_load(struct host *host)
{
    for (struct device *card = host->devices; card < host->devices + host->device_count; card++)
        card->load = utilization_load(card->telemetry ? card->telemetry->utilization_percent
                                                      : (struct reading){0});
    host->load = utilization_load(host_utilization(host));
}
