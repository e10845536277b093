#include "ledger/fingerprint.h"

#include "model/text.h"

#define digest_texts(digest, ...)                                                                  \
    add_texts(digest, (const char *const[]){__VA_ARGS__},                                          \
              COUNT_OF(((const char *const[]){__VA_ARGS__})))

static void add_texts(struct digest *digest, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest_text(digest, texts[i]);
}

/* For the members of a set, whose order means nothing. */
static void add_member(struct digest *sum, struct digest member)
{
    sum->high += member.high;
    sum->low += member.low;
}

static int64_t number_or_none(struct optional_int number)
{
    return number.known ? number.value : INT64_MIN;
}

static void add_mig(struct digest *digest, const struct mig *mig)
{
    for (size_t i = 0; i < mig->profile_count; i++) {
        const struct mig_profile *profile = &mig->profiles[i];
        digest_text(digest, profile->name);
        digest_numbers(digest, profile->memory_mib, profile->size, profile->starts);
    }
    for (size_t i = 0; i < mig->instance_count; i++) {
        const struct mig_instance *instance = &mig->instances[i];
        digest_texts(digest, instance->id, instance->profile);
        digest_numbers(digest, instance->memory_mib, number_or_none(instance->start));
    }
}

static void add_device(struct digest *digest, const struct device *device)
{
    digest_texts(digest, device->id, device->type, device->vendor, device->model, device->path,
                 device->pci_address, device->pci_id, device->driver, device->parent,
                 device->mdev_type, device->health_reason, device->cordon_reason);
    digest_numbers(digest, device->healthy, device->sharing, device->memory_mib,
                   device->memory_reserved_mib, device->slots, number_or_none(device->numa_node),
                   number_or_none(device->iommu_group), device->failed_at_ms, device->failures,
                   device->cordoned, device->missing);
    digest_names(digest, &device->companions);
    digest_names(digest, &device->guests);
    if (device->mig)
        add_mig(digest, device->mig);
}

static void add_settings(struct digest *digest, const struct host_settings *settings)
{
    const double ratios[] = {settings->cpu_overcommit, settings->memory_overcommit};
    digest_bytes(digest, ratios, sizeof ratios);
    digest_numbers(digest, settings->cpu_milli_per_free_gpu, settings->memory_mib_per_free_gpu);
    digest_labels(digest, &settings->labels);
    digest_names(digest, &settings->projects);
}

struct digest fingerprint_host(const struct host *host)
{
    struct digest digest = {0};
    digest_texts(&digest, host->name, host->zone, host->source, host->owner, host->cordon_reason);
    digest_numbers(&digest, host->cordoned, host->unreconciled, host->registration,
                   host->discovering, host->cpu_milli, host->memory_mib,
                   host->heartbeat_ttl_seconds);
    digest_labels(&digest, &host->labels);
    add_settings(&digest, &host->settings);
    for (size_t i = 0; i < host->device_count; i++)
        add_device(&digest, &host->devices[i]);
    for (size_t i = 0; i < host->link_count; i++) {
        struct digest link = {0};
        digest_texts(&link, host->links[i].a, host->links[i].b);
        digest_numbers(&link, host->links[i].kind, host->links[i].lanes);
        add_member(&digest, link);
    }
    for (size_t i = 0; i < host->card_set_count; i++)
        digest_names(&digest, &host->card_sets[i]);
    return digest;
}

static int64_t limit_or_none(const struct allowance *allowance)
{
    return allowance->limited ? allowance->limit : -1;
}

struct digest fingerprint_quota(const struct quota *quota)
{
    struct digest digest = {0};
    digest_numbers(&digest, limit_or_none(&quota->cpu_milli), limit_or_none(&quota->memory_mib),
                   limit_or_none(&quota->share_memory_mib));
    for (size_t i = 0; i < quota->model_count; i++) {
        struct digest model = {0};
        digest_text(&model, quota->models[i].model);
        digest_number(&model, quota->models[i].cards.limit);
        add_member(&digest, model);
    }
    return digest;
}

struct digest fingerprint_token(const struct token *token)
{
    struct digest digest = {0};
    digest_texts(&digest, token->hash, token->scope);
    digest_numbers(&digest, token->role, token->created_ms);
    return digest;
}

struct digest fingerprint_placement(const struct placement *placement)
{
    struct digest digest = {0};
    digest_text(&digest, placement->host_name);
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        struct digest member = {0};
        digest_texts(&member, grant->device_id, grant->mig_profile, grant->mig_id);
        digest_numbers(&member, grant->entry, grant->sharing, grant->memory_mib,
                       grant->cores_percent, grant->memory_unverified,
                       number_or_none(grant->mig_start));
        add_member(&digest, member);
    }
    return digest;
}

static void add_placements(struct digest *digest, const struct placements *placements)
{
    digest_number(digest, (int64_t)placements->count);
    for (size_t i = 0; i < placements->count; i++) {
        struct digest member = fingerprint_placement(&placements->items[i]);
        digest_number(&member, placements->items[i].instance);
        add_member(digest, member);
    }
}

struct digest fingerprint_allocation(const struct allocation *allocation)
{
    struct digest digest = {0};
    digest_text(&digest, allocation->evicted_by);
    digest_numbers(&digest, allocation->generation, allocation->state, allocation->created_ms,
                   allocation->held_since_ms);
    add_placements(&digest, &allocation->placements);
    add_placements(&digest, &allocation->destination);
    return digest;
}
