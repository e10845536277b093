#include "model/allocation.h"

#include <stdlib.h>

#include "model/host.h"
#include "model/limits.h"
#include "model/text.h"

const char *const allocation_state_names[ALLOCATION_STATE_COUNT] = {"reserved", "active", "moving",
                                                                    "waiting", "queued"};

static const struct mig_instance *cut_instance(const struct grant *grant)
{
    return grant->mig_place ? grant->mig_place->instance : NULL;
}

static union field_value get_mig_id(const void *record)
{
    const struct grant *grant = record;
    const struct mig_instance *instance = cut_instance(grant);
    return (union field_value){.text = instance ? instance->id : grant->mig_id};
}

static union field_value get_mig_exists(const void *record)
{
    const struct grant *grant = record;
    return (union field_value){.integer = grant->device ? cut_instance(grant) != NULL
                                                        : grant->mig_id != NULL};
}

static union field_value get_model(const void *record)
{
    const struct device *device = ((const struct grant *)record)->device;
    return (union field_value){.text = device ? device->model : NULL};
}

static union field_value get_pci_address(const void *record)
{
    const struct device *device = ((const struct grant *)record)->device;
    return (union field_value){.text = device ? device->pci_address : NULL};
}

static bool check_grant(void *record, struct arena *arena, struct status *status)
{
    struct grant *grant = record;
    if (grant->sharing == SHARING_VGPU ? !grant->vgpu_profile || !grant->vgpu_type
                                       : grant->vgpu_profile || grant->vgpu_type)
        return status_fail(status, STATUS_INVALID, "vgpu: %s",
                           grant->sharing == SHARING_VGPU ? "is required" : "is not a known field");
    if (!pci_address_settle(&grant->vgpu_function, arena, "vgpu.function", status))
        return false;
    if ((grant->sharing == SHARING_MIG) != (grant->mig_profile != NULL))
        return status_fail(status, STATUS_INVALID, "mig: %s",
                           grant->mig_profile ? "is not a known field" : "is required");
    if (grant->mig_start.known)
        grant->mig_id = NULL;
    return !grant->mig_profile || grant->mig_start.known ||
           text_require_name(grant->mig_id, "mig.id", status);
}

static const struct field grant_mig_fields[] = {
    {FIELD_AS("profile", grant, mig_profile), .traits = FIELD_REQUIRED | FIELD_ALWAYS,
     .column = "mig_profile"},
    {FIELD_AS("start", grant, mig_start), .traits = FIELD_ALWAYS, .column = "mig_start"},
    {FIELD_AS("id", grant, mig_id), .traits = FIELD_ALWAYS, .column = "mig_id", .get = get_mig_id},
    {FIELD_FROM("exists", FIELD_FLAG, get_mig_exists), .traits = FIELD_DERIVED | FIELD_ALWAYS},
};

static const struct field grant_vgpu_fields[] = {
    {FIELD_AS("profile", grant, vgpu_profile), .traits = FIELD_REQUIRED | FIELD_ALWAYS,
     .column = "vgpu_profile"},
    {FIELD_AS("type", grant, vgpu_type), .traits = FIELD_REQUIRED | FIELD_ALWAYS,
     .column = "vgpu_type"},
    {FIELD_AS("uuid", grant, vgpu_uuid), .traits = FIELD_ALWAYS, .column = "vgpu_uuid",
     .check_text = vgpu_check_uuid},
    {FIELD_AS("function", grant, vgpu_function), .traits = FIELD_ALWAYS, .column = "vgpu_function"},
};

static const struct field grant_fields[] = {
    {FIELD_AS("id", grant, device_id), .traits = FIELD_REQUIRED | FIELD_ALWAYS, .column = "device"},
    {FIELD_AS("request", grant, entry), .traits = FIELD_ALWAYS, .most = LIMIT_ENTRIES - 1,
     .column = "entry"},
    {FIELD_OF(grant, sharing), .traits = FIELD_ALWAYS, FIELD_WORDS(sharing_names)},
    {FIELD_OF(grant, memory_mib), .traits = FIELD_ALWAYS},
    {FIELD_OF(grant, cores_percent), .traits = FIELD_ALWAYS, .most = CARD_CORES},
    {FIELD_OF(grant, memory_unverified), .traits = FIELD_ALWAYS},
    {FIELD_FROM("model", FIELD_TEXT, get_model), .traits = FIELD_DERIVED},
    {FIELD_FROM("pci_address", FIELD_TEXT, get_pci_address), .traits = FIELD_DERIVED},
    {FIELD_GROUP("mig", grant, grant_mig_fields)},
    {FIELD_GROUP("vgpu", grant, grant_vgpu_fields)},
};

const struct record_type grant_record = {RECORD_OF(grant, grant_fields), .check = check_grant};

static const struct field placement_fields[] = {
    {FIELD_AS("host", placement, host_name), .traits = FIELD_REQUIRED | FIELD_ALWAYS},
    {FIELD_OF(placement, instance), .traits = FIELD_ALWAYS, .most = LIMIT_INSTANCES - 1},
    {FIELD_LIST_OF("devices", &grant_record, placement, grants, grant_count),
     .traits = FIELD_ALWAYS | FIELD_UNORDERED, .most = LIMIT_DEVICES},
};

const struct record_type placement_record = {RECORD_OF(placement, placement_fields)};

static union field_value get_expiry(const void *record)
{
    const struct allocation *allocation = record;
    return (union field_value){
        .optional = {allocation->expires_ms, allocation->state == ALLOCATION_RESERVED}};
}

static union field_value get_lease_end(const void *record)
{
    int64_t ends_ms = ((const struct allocation *)record)->lease_ends_ms;
    return (union field_value){.optional = {ends_ms, ends_ms != 0}};
}

static union field_value get_degraded(const void *allocation)
{
    return (union field_value){.integer = allocation_is_degraded(allocation)};
}

static union field_value get_contested(const void *record)
{
    const struct placements *placements = &((const struct allocation *)record)->placements;
    bool is_so = false;
    for (size_t i = 0; i < placements->count; i++)
        for (size_t j = 0; j < placements->items[i].grant_count; j++)
            is_so |= device_is_contested(placements->items[i].grants[j].device);
    return (union field_value){.integer = is_so};
}

static const struct field allocation_fields[] = {
    {FIELD_OF(allocation, id), .traits = FIELD_REQUIRED | FIELD_ALWAYS},
    {FIELD_OF(allocation, generation), .traits = FIELD_ALWAYS, .most = INT64_MAX},
    {FIELD_OF(allocation, state), .traits = FIELD_ALWAYS, FIELD_WORDS(allocation_state_names),
     .initial.integer = ALLOCATION_ACTIVE},
    {FIELD_AS("created_at", allocation, created_ms), .traits = FIELD_ALWAYS, .unit = UNIT_TIME,
     .column = "created_ms"},
    {FIELD_OF(allocation, held_since_ms), .traits = FIELD_HIDDEN, .unit = UNIT_TIME},
    {FIELD_FROM("expires_at", FIELD_OPTIONAL, get_expiry), .traits = FIELD_DERIVED | FIELD_ALWAYS,
     .unit = UNIT_TIME},
    {FIELD_OF(allocation, lease_ends_ms), .traits = FIELD_HIDDEN, .unit = UNIT_TIME},
    {FIELD_FROM("lease_ends_at", FIELD_OPTIONAL, get_lease_end),
     .traits = FIELD_DERIVED | FIELD_ALWAYS, .unit = UNIT_TIME},
    {FIELD_OF(allocation, overdue), .traits = FIELD_ALWAYS},
    {FIELD_FROM("degraded", FIELD_FLAG, get_degraded), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_FROM("contested", FIELD_FLAG, get_contested), .traits = FIELD_DERIVED},
    {FIELD_OF(allocation, evicted_by), .traits = FIELD_ALWAYS},
    {FIELD_TYPED("guest", FIELD_RECORD, allocation, guest), .record = &sighting_record},
    {FIELD_TYPED("waiting_reason", FIELD_TEXT, allocation, waiting_reason),
     .traits = FIELD_DERIVED},
    {FIELD_TYPED("request", FIELD_POINTER, allocation, request), .record = &request_record,
     .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_LIST_OF("placements", &placement_record, allocation, placements.items, placements.count),
     .traits = FIELD_REQUIRED | FIELD_ALWAYS | FIELD_UNORDERED, .most = LIMIT_INSTANCES},
    {FIELD_LIST_OF("destination", &placement_record, allocation, destination.items,
                   destination.count),
     .traits = FIELD_UNORDERED, .most = LIMIT_INSTANCES},
};

const struct record_type allocation_record = {RECORD_WITH_ARENA(allocation, allocation_fields)};

void placement_link(struct placement *placement, const struct host *host)
{
    for (size_t i = 0; i < placement->grant_count; i++) {
        struct grant *grant = &placement->grants[i];
        grant->device = host ? host_find_device(host, grant->device_id) : NULL;
        grant->mig_place = grant->device ? grant_find_place(grant, grant->device) : NULL;
    }
}

/* For a copy of what may be charged. */
static void forget_charges(struct placements placements)
{
    for (size_t i = 0; i < placements.count; i++) {
        struct placement *placement = &placements.items[i];
        placement->is_lifted = placement->comes_later = false;
        placement->allocation = NULL;
        placement->promise = NULL;
        placement->host = NULL;
        placement_link(placement, NULL);
    }
}

static struct allocation *whole_or_null(struct allocation *allocation)
{
    if (!allocation->arena.failed)
        return allocation;
    allocation_free(allocation);
    return NULL;
}

struct allocation *allocation_new(const char *id, struct request *request)
{
    struct allocation *allocation = record_new(&allocation_record);
    if (!allocation)
        return NULL;
    allocation->id = arena_text(&allocation->arena, id);
    allocation->request = request_retain(request);
    return whole_or_null(allocation);
}

struct allocation *allocation_clone(const struct allocation *allocation)
{
    struct allocation *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *allocation;
    copy->arena = (struct arena){0};
    copy->waiting_reason = NULL;
    copy->in_line = NULL;
    request_retain(copy->request);
    record_own(&allocation_record, copy, &copy->arena);
    forget_charges(copy->placements);
    forget_charges(copy->destination);
    return whole_or_null(copy);
}

void allocation_free(struct allocation *allocation)
{
    if (!allocation)
        return;
    request_free(allocation->request);
    arena_clear(&allocation->arena);
    free(allocation);
}

static const struct placement *first_on_sick_card(const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++) {
        for (size_t j = 0; j < placements->items[i].grant_count; j++) {
            const struct device *device = placements->items[i].grants[j].device;
            if (device->bar == BAR_MISSING || device->bar == BAR_UNHEALTHY)
                return &placements->items[i];
        }
    }
    return NULL;
}

const struct placement *allocation_first_degraded(const struct allocation *allocation)
{
    const struct placement *first = first_on_sick_card(&allocation->placements);
    return first ? first : first_on_sick_card(&allocation->destination);
}

struct request allocation_onward_request(const struct allocation *allocation)
{
    struct request onward = *allocation->request;
    onward.ends_ms = allocation->lease_ends_ms ? allocation->lease_ends_ms : TIME_NEVER;
    return onward;
}

bool allocation_is_degraded(const struct allocation *allocation)
{
    return allocation_first_degraded(allocation) != NULL;
}

struct placement placement_copy(struct arena *arena, const struct placement *placement)
{
    struct placement copy = *placement;
    record_own(&placement_record, &copy, arena);
    forget_charges((struct placements){&copy, 1});
    return copy;
}

struct placements placements_copy(struct arena *arena, const struct placements *placements)
{
    struct placements copy = {arena_array(arena, placements->count, sizeof *copy.items), 0};
    for (; copy.items && copy.count < placements->count; copy.count++)
        copy.items[copy.count] = placement_copy(arena, &placements->items[copy.count]);
    return copy;
}

struct placement *placements_find(const struct placements *placements, int32_t instance)
{
    for (size_t i = 0; i < placements->count; i++)
        if (placements->items[i].instance == instance)
            return &placements->items[i];
    return NULL;
}

bool placements_use_host(const struct placements *placements, const char *host_name)
{
    for (size_t i = 0; i < placements->count; i++)
        if (text_equal(placements->items[i].host_name, host_name))
            return true;
    return false;
}

bool placements_begin_host(const struct placements *placements, size_t index)
{
    return !placements_use_host(&(struct placements){placements->items, index},
                                placements->items[index].host_name);
}

bool grant_same_place(const struct grant *a, const struct grant *b)
{
    if (!text_equal(a->device_id, b->device_id))
        return false;
    if (a->sharing == SHARING_VGPU && b->sharing == SHARING_VGPU)
        return text_equal_nocase(a->vgpu_type, b->vgpu_type);
    if (a->sharing != SHARING_MIG || b->sharing != SHARING_MIG)
        return true;
    return a->mig_id ? text_equal(a->mig_id, b->mig_id) : optional_same(a->mig_start, b->mig_start);
}

bool placement_holds(const struct placement *placement, const struct grant *grant)
{
    for (size_t i = 0; i < placement->grant_count; i++)
        if (grant_same_place(grant, &placement->grants[i]))
            return true;
    return false;
}

const struct grant *placement_has_vgpu_of(const struct placement *placement,
                                          const struct grant *grant)
{
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *own = &placement->grants[i];
        if ((own->vgpu_uuid && text_equal(own->vgpu_uuid, grant->vgpu_uuid)) ||
            (own->vgpu_function && text_equal(own->vgpu_function, grant->vgpu_function)))
            return own;
    }
    return NULL;
}

/* Another driver may give the type's number to another profile, or make vGPUs in another way. */
static const struct mig_place *find_vgpu_place(const struct grant *grant, const struct vgpu *vgpu)
{
    const struct mig_place *place =
        grant->vgpu_type ? vgpu_find_place(vgpu, grant->vgpu_type) : NULL;
    bool can_be_made =
        (!grant->vgpu_uuid || vgpu->framework == VGPU_MDEV) &&
        (!grant->vgpu_function || names_contain(&vgpu->functions, grant->vgpu_function));
    return place && can_be_made && place->memory_mib == grant->memory_mib ? place : NULL;
}

const struct mig_place *grant_find_place(const struct grant *grant, const struct device *device)
{
    if (grant->sharing == SHARING_VGPU && device->sharing == SHARING_VGPU)
        return find_vgpu_place(grant, device->vgpu);
    if (grant->sharing != SHARING_MIG || device->sharing != SHARING_MIG)
        return NULL;
    for (size_t i = 0; i < device->mig->place_count; i++) {
        const struct mig_place *place = &device->mig->places[i];
        bool same = grant->mig_id
                        ? place->instance && text_equal(place->instance->id, grant->mig_id)
                        : optional_same(place->start, grant->mig_start);
        if (same && text_equal_nocase(place->profile, grant->mig_profile))
            return place;
    }
    return NULL;
}

bool grant_share(const struct grant *grant, const struct device *device, struct share *share)
{
    const struct mig_place *place = grant_find_place(grant, device);
    *share = (struct share){grant->memory_mib, grant->cores_percent, place ? place->mask : 0};
    return grant->sharing == device->sharing && (place || !sharing_has_places(grant->sharing));
}

static const struct device *held_relative(const struct host *host, const struct card_use *uses,
                                          size_t index)
{
    for (size_t i = 0; host->devices[index].shares_hardware && i < host->device_count; i++)
        if ((uses[i].holders && host_same_line(host, i, index)) ||
            (host->devices[i].use.holders && host_same_iommu_group(host, i, index)))
            return &host->devices[i];
    return NULL;
}

/* Whether a `vgpu` grant that suits its card can join the tenants, and the grants before it. `mask`
 * is of all that would then be on the card. */
static bool vgpu_may_join(const struct placement *placement, size_t index,
                          const struct device *card, uint32_t mask, struct status *status)
{
    const struct grant *grant = &placement->grants[index];
    const struct placement *tenant, earlier = {.grants = placement->grants, .grant_count = index};
    const struct grant *held = placement_has_vgpu_of(&earlier, grant);
    LIST_FOREACH(tenant, &card->host->tenants, on_host)
        held = held ? held : placement_has_vgpu_of(tenant, grant);
    if (held)
        return status_fail(status, STATUS_IN_USE, "the vGPU %s on %s of %s is taken",
                           held->vgpu_function ? held->vgpu_function : held->vgpu_uuid, card->id,
                           card->host->name);
    return vgpu_ceiling(card->vgpu, mask) ||
           status_fail(status, STATUS_IN_USE, "%s of %s holds vGPUs with which %s cannot mix",
                       card->id, card->host->name, grant->vgpu_profile);
}

bool placement_has_room(const struct placement *placement, const struct host *host,
                        struct status *status)
{
    struct card_use uses[LIMIT_DEVICES];
    for (size_t i = 0; i < host->device_count; i++)
        uses[i] = host->devices[i].use;
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        const struct device *device = host_find_device(host, grant->device_id);
        if (!device)
            return status_fail(status, STATUS_NOT_FOUND, "%s has no device %s", host->name,
                               grant->device_id);
        size_t index = (size_t)(device - host->devices);
        struct share share;
        if (!grant_share(grant, device, &share))
            return status_fail(status, STATUS_IN_USE, "%s of %s cannot be held as %s", device->id,
                               host->name,
                               grant->mig_profile    ? grant->mig_profile
                               : grant->vgpu_profile ? grant->vgpu_profile
                                                     : sharing_names[grant->sharing]);
        if (grant->sharing == SHARING_VGPU &&
            !vgpu_may_join(placement, i, device, uses[index].mig_mask | share.mig_mask, status))
            return false;
        if (device->illegal_holders || !device_has_room(device, &uses[index], &share))
            return status_fail(status, STATUS_IN_USE, "%s of %s has no room", device->id,
                               host->name);
        const struct device *relative = held_relative(host, uses, index);
        if (relative)
            return status_fail(status, STATUS_IN_USE,
                               "%s of %s cannot be held while %s is, since %s", device->id,
                               host->name, relative->id,
                               host_same_line(host, index, (size_t)(relative - host->devices))
                                   ? "one is a part of the other"
                                   : "they share an IOMMU group");
        card_use_add(&uses[index], &share);
    }
    return true;
}
