#include "model/request.h"

#include <stdlib.h>

#include "model/card_name.h"
#include "model/limits.h"

const char *const policy_names[POLICY_COUNT] = {"pack", "binpack", "spread", "lowload"};
const char *const locality_names[LOCALITY_COUNT] = {"any", "numa", "nvlink"};
const char *const group_rule_names[GROUP_RULE_COUNT] = {"apart", "together"};

static bool check_entry(void *record, struct arena *arena, struct status *status)
{
    (void)arena;
    struct entry *entry = record;
    if (text_equal_nocase(entry->type, "gpu"))
        entry->type = "gpu";
    const char *given = entry->memory_mib       ? "memory_mib"
                        : entry->memory_percent ? "memory_percent"
                        : entry->cores_percent  ? "cores_percent"
                                                : NULL;
    if (entry->sharing != SHARING_HAMI && given)
        return status_fail(status, STATUS_INVALID,
                           "%s: is for \"hami\" shares only; min_memory_mib sets a card's least "
                           "size in any mode",
                           given);
    if (entry->sharing == SHARING_HAMI && !entry->memory_mib == !entry->memory_percent)
        return status_fail(status, STATUS_INVALID,
                           "memory_mib: a \"hami\" share needs either memory_mib or "
                           "memory_percent, above zero");
    if (entry->sharing != SHARING_MIG && entry->mig_profile)
        return status_fail(status, STATUS_INVALID, "mig_profile: is for \"mig\" sharing only");
    if (entry->sharing != SHARING_VGPU && entry->vgpu_profile)
        return status_fail(status, STATUS_INVALID, "vgpu_profile: is for \"vgpu\" sharing only");
    return true;
}

static bool check_system(const char *text, const char *field, struct status *status)
{
    return text_check_name(text, field, status) && card_name_check_system(text, field, status);
}

/* The flags for `count` and for a share's size are the admin tool's own. */
static const struct field entry_fields[] = {
    {FIELD_OF(entry, count), .initial.integer = 1, .least = 1, .most = LIMIT_DEVICES},
    {FIELD_OF(entry, type), .initial.text = "gpu",
     .flag = {"type", "WORD", "gpu (the default), nic, nvme, usb, npu or another type", 15}},
    {FIELD_OF(entry, sharing), FIELD_WORDS(sharing_names),
     .flag = {"sharing", "MODE", "exclusive (the default), unlimited, hami, mig or vgpu", 5}},
    {FIELD_OF(entry, vendor), .flag = {"vendor", "NAME", "only this vendor's", 10}},
    {FIELD_OF(entry, system), .check_text = check_system,
     .flag = {"system", "NAME", "only cards of this system, such as h100_sxm", 11}},
    {FIELD_OF(entry, path), .check_text = text_check_prose,
     .flag = {"path", "PATH", "only the device with this path", 14}},
    {FIELD_OF(entry, ids), .least = 1,
     .flag = {"device", "ID,...", "only these devices, by id or PCI address", 12}},
    {FIELD_OF(entry, exclude_ids),
     .flag = {"exclude-device", "ID,...", "none of these devices", 13}},
    {FIELD_OF(entry, models),
     .flag = {"model", "NAME,...", "any of these models; a100 matches NVIDIA A100-SXM4-80GB", 2}},
    {FIELD_OF(entry, exclude_models),
     .flag = {"exclude-model", "NAME,...", "none of these models", 9}},
    {FIELD_OF(entry, whole_models), .traits = FIELD_TRANSIENT | FIELD_HIDDEN},
    {FIELD_OF(entry, min_memory_mib), .unit = UNIT_MIB,
     .flag = {"min-memory", "SIZE", "the least memory that each card must offer", 3}},
    {FIELD_OF(entry, strict_memory),
     .flag = {"strict-memory", NULL, "never take a card whose memory is unknown", 4}},
    {FIELD_OF(entry, memory_mib)},
    {FIELD_OF(entry, memory_percent), .most = 100},
    {FIELD_OF(entry, cores_percent), .most = CARD_CORES},
    {FIELD_OF(entry, mig_profile),
     .flag = {"mig-profile", "NAME", "a MIG instance of this profile, such as 3g.40gb", 8}},
    {FIELD_OF(entry, vgpu_profile),
     .flag = {"vgpu", "PROFILE", "a vGPU of this profile or type, such as A10-4Q", 8}},
};

const struct record_type entry_record = {RECORD_OF(entry, entry_fields), .check = check_entry};

static const struct field label_fields[] = {
    {FIELD_AS("require", request, require_labels),
     .flag = {"label", "KEY=VALUE,...", .help = "only hosts with these labels"}},
    {FIELD_AS("exclude", request, exclude_labels),
     .flag = {"exclude-label", "KEY=VALUE,...", .help = "no host with one of these labels"}},
    {FIELD_AS("prefer", request, prefer_labels),
     .flag = {"prefer-label", "KEY=VALUE,...", .help = "hosts with these labels first"}},
    {FIELD_AS("avoid", request, avoid_labels),
     .flag = {"avoid-label", "KEY=VALUE,...", .help = "hosts with these labels last"}},
};

static const struct field group_fields[] = {
    {FIELD_OF(group, name), .traits = FIELD_REQUIRED | FIELD_ALWAYS,
     .flag = {"group", "NAME", .help = "belong to this group of allocations"}},
    {FIELD_OF(group, rule), .traits = FIELD_REQUIRED | FIELD_ALWAYS, FIELD_WORDS(group_rule_names),
     .flag = {"group-rule", "RULE", .help = "apart (the default) or together"}},
    {FIELD_OF(group, over), .traits = FIELD_ALWAYS, .initial.text = "host",
     .flag = {"group-over", "KEY", .help = "host (the default), zone or a label's key"}},
};

static const struct record_type group_record = {RECORD_OF(group, group_fields)};

static const struct field use_fields[] = {
    {FIELD_OF(use, resource), .label = "uses", .check_text = text_require_name},
    {FIELD_OF(use, amount), .label = "uses"},
};

static const struct record_type use_record = {RECORD_OF(use, use_fields), .form = FORM_MEMBER};

static const struct field request_fields[] = {
    {FIELD_OF(request, cpu_milli), .unit = UNIT_CPU_MILLI,
     .flag = {"cpus", "CORES", "CPU for each instance: 8, 0.5, 500m", 21}},
    {FIELD_OF(request, memory_mib), .unit = UNIT_MIB,
     .flag = {"memory", "SIZE", "host memory for each instance", 22}},
    {FIELD_LIST_OF("devices", &entry_record, request, entries, entry_count), .traits = FIELD_ALWAYS,
     .most = LIMIT_ENTRIES, .label = "number of entries in devices"},
    {FIELD_OF(request, instances), .initial.integer = 1, .least = 1, .most = LIMIT_INSTANCES,
     .flag = {"instances", "N", "place this many, all or none", 23}},
    {FIELD_OF(request, share_cards),
     .flag = {"share-cards", NULL,
              .help = "let different kinds of device land on one shared card"}},
    {FIELD_OF(request, policy), FIELD_WORDS(policy_names), .initial.integer = POLICY_DEFAULT,
     .flag = {"policy", "NAME", .help = "pack, binpack, spread or lowload"}},
    {FIELD_OF(request, locality), FIELD_WORDS(locality_names),
     .flag = {"locality", "RULE", "any, numa (one node) or nvlink (connected GPUs)", 24}},
    {FIELD_OF(request, zone), .flag = {"zone", "NAME", .help = "only hosts of this zone"}},
    {FIELD_OF(request, hosts), .least = 1, .most = LIMIT_HOST_NAMES,
     .flag = {"host", "NAME,...", .help = "only these hosts"}},
    {FIELD_OF(request, exclude_hosts), .most = LIMIT_HOST_NAMES,
     .flag = {"exclude-host", "NAME,...", .help = "none of these hosts"}},
    {FIELD_OF(request, source_hosts), .traits = FIELD_TRANSIENT | FIELD_HIDDEN,
     .most = LIMIT_HOST_NAMES, .label = "from"},
    {FIELD_OF(request, staying_instances), .traits = FIELD_TRANSIENT | FIELD_HIDDEN},
    {FIELD_OF(request, prefer_hosts), .most = LIMIT_HOST_NAMES,
     .flag = {"prefer-host", "NAME,...", .help = "these hosts first"}},
    {FIELD_GROUP("labels", request, label_fields)},
    {FIELD_TYPED("group", FIELD_RECORD, request, group), .record = &group_record},
    {FIELD_OF(request, chain),
     .flag = {"chain", "NAME", .help = "also apply the site's rules of this chain"}},
    {FIELD_OF(request, params),
     .flag = {"param", "KEY=VALUE,...", .help = "values for the site's rules to read"}},
    {FIELD_LIST_OF("uses", &use_record, request, uses, use_count), .most = LIMIT_USES,
     .label = "number of resources in uses",
     .flag = {"use", "NAME=N,...", .help = "what each instance takes of counted resources"}},
    {FIELD_OF(request, project),
     .flag = {"project", "NAME", .help = "the project whose quota pays"}},
    {FIELD_OF(request, owner),
     .flag = {"owner", "NAME", .help = "the platform that runs the workload, for reconciling"}},
    {FIELD_OF(request, priority), .least = INT32_MIN,
     .flag = {"priority", "N", .help = "a plan may evict workloads of lower priority"}},
    {FIELD_OF(request, movable),
     .flag = {"movable", NULL, .help = "a plan or a drain may move it"}},
    {FIELD_OF(request, ttl_seconds), .unit = UNIT_SECONDS,
     .flag = {"ttl", "DURATION", .help = "only reserve, and lapse unless confirmed in this time"}},
    {FIELD_OF(request, lease_seconds), .unit = UNIT_SECONDS,
     .flag = {"lease", "DURATION", .help = "give the cards back within this time of getting them"}},
    {FIELD_OF(request, ends_ms), .traits = FIELD_TRANSIENT | FIELD_HIDDEN, .most = INT64_MAX},
    {FIELD_OF(request, starts_later), .traits = FIELD_TRANSIENT | FIELD_HIDDEN},
    {FIELD_OF(request, queue),
     .flag = {"queue", NULL, .help = "wait in the queue if it does not fit now"}},
    {FIELD_OF(request, booking),
     .flag = {"booking", "NAME", .help = "take the cards from this booking"}},
    {FIELD_OF(request, gang)},
    {FIELD_OF(request, gang_size)},
};

const struct record_type request_record = {RECORD_WITH_ARENA(request, request_fields)};

bool request_forbid_gang(const struct request *request, struct status *status)
{
    return (!request->gang && !request->gang_size) ||
           status_fail(status, STATUS_INVALID,
                       "gang: only Berth sets it; use instances to place all or none");
}

struct request *request_new(void)
{
    struct request *request = record_new(&request_record);
    return request ? request_retain(request) : NULL;
}

struct request *request_retain(struct request *request)
{
    request->references++;
    return request;
}

void request_free(struct request *request)
{
    if (!request || --request->references > 0)
        return;
    arena_clear(&request->arena);
    free(request);
}

struct entry *request_add_entry(struct request *request)
{
    struct entry *entries =
        arena_grow(&request->arena, request->entries, request->entry_count, sizeof *entries);
    if (!entries)
        return NULL;
    request->entries = entries;
    entries[request->entry_count] = (struct entry){0};
    record_init(&entry_record, &entries[request->entry_count]);
    return &entries[request->entry_count++];
}

static struct use *find_use(const struct request *request, const char *resource)
{
    for (size_t i = 0; i < request->use_count; i++)
        if (text_equal(request->uses[i].resource, resource))
            return &request->uses[i];
    return NULL;
}

void request_set_use(struct request *request, const char *resource, int64_t amount)
{
    struct use *use = find_use(request, resource);
    if (use) {
        use->amount = amount;
        return;
    }
    struct use *uses = arena_grow(&request->arena, request->uses, request->use_count, sizeof *uses);
    if (!uses)
        return;
    request->uses = uses;
    uses[request->use_count++] = (struct use){arena_text(&request->arena, resource), amount};
}

int64_t request_use(const struct request *request, const char *resource)
{
    const struct use *use = find_use(request, resource);
    return use ? use->amount : 0;
}

static bool settle_uses(struct request *request, struct status *status)
{
    if (request->use_count > 1)
        qsort(request->uses, request->use_count, sizeof *request->uses, text_compare_items);
    for (size_t i = 1; i < request->use_count; i++)
        if (text_equal(request->uses[i - 1].resource, request->uses[i].resource))
            return status_fail(status, STATUS_INVALID, "uses: %s is listed twice",
                               request->uses[i].resource);
    return true;
}

static void own_addresses(struct entry *entry, struct arena *arena)
{
    entry->addresses = names_copy(arena, &entry->addresses);
    entry->exclude_addresses = names_copy(arena, &entry->exclude_addresses);
}

struct entry entry_copy(struct arena *arena, const struct entry *entry)
{
    struct entry copy = *entry;
    record_own(&entry_record, &copy, arena);
    copy.model_keys = names_copy(arena, &entry->model_keys);
    copy.exclude_model_keys = names_copy(arena, &entry->exclude_model_keys);
    own_addresses(&copy, arena);
    return copy;
}

struct request *request_clone(const struct request *request)
{
    struct request *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *request;
    copy->references = 1;
    copy->arena = (struct arena){0};
    record_own(&request_record, copy, &copy->arena);
    for (size_t i = 0; i < copy->entry_count; i++) {
        copy->entries[i].model_keys = copy->entries[i].exclude_model_keys = (struct names){0};
        own_addresses(&copy->entries[i], &copy->arena);
    }
    if (!copy->arena.failed)
        return copy;
    request_free(copy);
    return NULL;
}

void entry_derive(struct entry *entry)
{
    entry->is_gpu = text_equal_nocase(entry->type, "gpu");
    entry->filters_names = entry->path || entry->ids.count || entry->exclude_ids.count ||
                           entry->vendor || entry->system || entry->models.count ||
                           entry->exclude_models.count;
}

/* A short list is as quick to try name by name. */
static struct names keys_if_long(const struct names *models, struct arena *arena)
{
    enum {
        FEW_MODELS = 8
    };
    return models->count > FEW_MODELS ? card_name_keys(models, arena) : (struct names){0};
}

static struct names addresses_among(const struct names *ids, struct arena *arena)
{
    struct names addresses = {0};
    char address[PCI_ADDRESS_SIZE];
    for (size_t i = 0; i < ids->count; i++)
        if (pci_address_read(ids->items[i], address))
            names_add(&addresses, arena, address);
    struct status status;
    return addresses.count && !arena->failed && names_settle(&addresses, SIZE_MAX, "", &status)
               ? addresses
               : (struct names){0};
}

static void derive_entry(struct request *request, struct entry *entry)
{
    entry_derive(entry);
    entry->model_keys = keys_if_long(&entry->models, &request->arena);
    entry->exclude_model_keys = keys_if_long(&entry->exclude_models, &request->arena);
    entry->addresses = addresses_among(&entry->ids, &request->arena);
    entry->exclude_addresses = addresses_among(&entry->exclude_ids, &request->arena);
    request->card_count += entry->count;
    request->gpu_count += entry->is_gpu ? entry->count : 0;
    request->metered_count += device_type_is_metered(entry->type) ? entry->count : 0;
}

bool request_prepare(struct request *request, struct status *status)
{
    if (!record_check(&request_record, request, &request->arena, status) ||
        !settle_uses(request, status))
        return false;
    if (!request->group.name) {
        request->group = (struct group){0};
        record_init(&group_record, &request->group);
    }
    request->card_count = request->gpu_count = request->metered_count = 0;
    for (size_t i = 0; i < request->entry_count; i++)
        derive_entry(request, &request->entries[i]);
    if (request->arena.failed)
        return status_no_memory(status);
    return request->card_count <= LIMIT_DEVICES ||
           status_fail(status, STATUS_INVALID, "one instance can have at most %d devices, not %s",
                       LIMIT_DEVICES, text_grouped(request->card_count).text);
}

struct digest request_digest(const struct request *request)
{
    return record_digest(&request_record, request);
}

bool request_equal(const struct request *a, const struct request *b)
{
    return digest_equal(request_digest(a), request_digest(b));
}

static bool is_listed(const char *model, const struct names *names, const struct names *keys)
{
    return keys->count ? card_name_matches_keys(model, keys) : card_name_matches_any(model, names);
}

static bool has_model(const struct entry *entry, const char *model)
{
    for (size_t i = 0; entry->whole_models && i < entry->models.count; i++)
        if (card_name_spells(model, entry->models.items[i]) &&
            card_name_spells(entry->models.items[i], model))
            return true;
    return !entry->whole_models && is_listed(model, &entry->models, &entry->model_keys);
}

static bool is_named(const struct device *device, const struct names *ids,
                     const struct names *addresses)
{
    return names_contain(ids, device->id) ||
           (addresses->count &&
            names_contain(addresses, device->pci_address ? device->pci_address : device->id));
}

bool entry_admits_id(const struct entry *entry, const struct device *device)
{
    return !entry->ids.count || is_named(device, &entry->ids, &entry->addresses);
}

bool entry_admits_place(const struct entry *entry, const struct mig_place *place)
{
    if (place->memory_mib < entry->min_memory_mib)
        return false;
    if (!entry_profile(entry))
        return !place->is_alternative;
    return place->vgpu ? vgpu_is_called(place->vgpu, entry_profile(entry))
                       : text_equal_nocase(entry_profile(entry), place->profile);
}

static bool has_names(const struct entry *entry, const struct device *device)
{
    return (!entry->vendor || text_equal_nocase(entry->vendor, device->vendor)) &&
           (!entry->system || text_equal(entry->system, card_name_system(device->model))) &&
           (!entry->path || text_equal(entry->path, device->path)) &&
           (!entry->models.count || has_model(entry, device->model)) &&
           !is_listed(device->model, &entry->exclude_models, &entry->exclude_model_keys) &&
           entry_admits_id(entry, device) &&
           !is_named(device, &entry->exclude_ids, &entry->exclude_addresses);
}

bool entry_matches(const struct entry *entry, const struct device *device)
{
    return entry->sharing == device->sharing &&
           (entry->is_gpu ? device->is_gpu : text_equal_nocase(entry->type, device->type)) &&
           (!entry->filters_names || has_names(entry, device));
}
