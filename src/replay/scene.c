#include "replay/scene.h"

#include "model/limits.h"
#include "model/text.h"

enum {
    PREFIX_DIGITS = 16,
    NAME_SIZE = 2 * LIMIT_NAME_BYTES
};

void scene_clear(struct scene *scene)
{
    for (size_t i = 0; i < scene->allocation_count; i++)
        allocation_free(scene->allocations[i]);
    host_list_clear(&scene->present);
    host_list_clear(&scene->added);
    arena_clear(&scene->arena);
    *scene = (struct scene){0};
}

enum sharing scene_sharing(const struct scene *scene)
{
    size_t counts[SHARING_COUNT] = {0};
    for (size_t i = 0; i < scene->present.count; i++) {
        const struct host *host = scene->present.items[i];
        for (size_t j = 0; j < host->device_count; j++)
            counts[host->devices[j].sharing] += host->devices[j].is_gpu;
    }
    enum sharing most = SHARING_HAMI;
    for (enum sharing sharing = 0; sharing < SHARING_MIG; sharing++)
        if (counts[sharing] > counts[most])
            most = sharing;
    return most;
}

/* The number follows from the name and the seed, so an allocation finds its host again. */
static const char *name_in_fleet(struct arena *arena, const char *name, const uint64_t *seed)
{
    if (!seed)
        return arena_text(arena, name);
    struct digest digest = {.low = *seed};
    digest_text(&digest, name);
    return arena_format(arena, "%0*llx%s", PREFIX_DIGITS, (unsigned long long)digest.low, name);
}

const char *scene_host_name(const struct host *host, bool is_shuffled)
{
    return host->name + (is_shuffled ? PREFIX_DIGITS : 0);
}

static bool add_host(struct fleet *fleet, const struct host *model, size_t copy,
                     const uint64_t *seed, struct status *status)
{
    char name[NAME_SIZE] = "";
    text_append(name, sizeof name, "%s", model->name);
    if (copy > 1)
        text_append(name, sizeof name, "~%zu", copy);
    struct host *host = host_clone(model);
    if (!host)
        return status_no_memory(status);
    /* Prepared under its own name, since the new one may be past the limit. */
    bool ok = host_prepare(host, status);
    if (ok && !(host->name = name_in_fleet(&host->arena, name, seed)))
        ok = status_no_memory(status);
    if (ok && fleet_find_host(fleet, host->name))
        ok = status_fail(status, STATUS_INVALID, "the fleet already has a host named %s", name);
    if (ok)
        fleet_put_host(fleet, host);
    else
        host_free(host);
    return ok;
}

/* A held card that has gone missing is not in the snapshot, so its grants are left out. */
static bool adapt(const struct fleet *fleet, struct placements *placements, struct arena *arena,
                  const uint64_t *seed, struct status *status)
{
    for (size_t i = 0; i < placements->count; i++) {
        struct placement *placement = &placements->items[i];
        const char *name = placement->host_name;
        if (!(placement->host_name = name_in_fleet(arena, name, seed)))
            return status_no_memory(status);
        const struct host *host = fleet_find_host(fleet, placement->host_name);
        if (!host)
            return status_fail(status, STATUS_INVALID, "its host %s is not in the snapshot", name);
        size_t kept = 0;
        for (size_t j = 0; j < placement->grant_count; j++)
            if (host_find_device(host, placement->grants[j].device_id))
                placement->grants[kept++] = placement->grants[j];
        placement->grant_count = kept;
    }
    return true;
}

static bool add_allocation(struct fleet *fleet, const struct allocation *model,
                           const uint64_t *seed, struct status *status)
{
    if (fleet_find_allocation(fleet, model->id))
        return status_fail(status, STATUS_INVALID, "allocation %s is listed twice", model->id);
    struct allocation *allocation = allocation_clone(model);
    if (!allocation)
        return status_no_memory(status);
    if (adapt(fleet, &allocation->placements, &allocation->arena, seed, status) &&
        adapt(fleet, &allocation->destination, &allocation->arena, seed, status)) {
        fleet_add_allocation(fleet, allocation);
        return true;
    }
    status_prefix(status, "allocation %s: ", model->id);
    allocation_free(allocation);
    return false;
}

static bool fill(struct fleet *fleet, const struct scene *scene, const uint64_t *seed,
                 struct status *status)
{
    if (scene->present.count + scene->added.count * scene->copies > SCENE_HOST_LIMIT)
        return status_fail(status, STATUS_INVALID, "a replay can have at most %s hosts",
                           text_grouped(SCENE_HOST_LIMIT).text);
    bool ok = true;
    for (size_t i = 0; ok && i < scene->present.count; i++)
        ok = add_host(fleet, scene->present.items[i], 1, seed, status);
    for (size_t i = 0; ok && i < scene->allocation_count; i++)
        ok = add_allocation(fleet, scene->allocations[i], seed, status);
    for (size_t i = 0; i < scene->added.count; i++)
        for (size_t copy = 1; ok && copy <= scene->copies; copy++)
            ok = add_host(fleet, scene->added.items[i], copy, seed, status);
    return ok;
}

struct fleet *scene_build(const struct scene *scene, const uint64_t *seed, struct status *status)
{
    struct fleet *fleet = fleet_new();
    if (!fleet) {
        (void)status_no_memory(status);
        return NULL;
    }
    if (fill(fleet, scene, seed, status))
        return fleet;
    fleet_free(fleet);
    return NULL;
}
