#include "placement/grants.h"

#include <stdlib.h>

static struct grant grant_of(const struct host *host, const struct pick *pick, struct arena *arena)
{
    struct device *device = &host->devices[pick->device];
    struct grant grant = {.device_id = arena_text(arena, device->id),
                          .entry = pick->entry,
                          .sharing = device->sharing,
                          .memory_mib = pick->share.memory_mib,
                          .cores_percent = pick->share.cores_percent,
                          .memory_unverified = pick->unverified,
                          .device = device,
                          .mig_place = pick->place};
    if (pick->place) {
        grant.mig_profile = arena_text(arena, pick->place->profile);
        grant.mig_start = pick->place->start;
        if (!pick->place->start.known)
            grant.mig_id = arena_text(arena, pick->place->instance->id);
    }
    return grant;
}

static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left;
    const struct grant *b = right;
    return a->entry != b->entry ? a->entry - b->entry : (int)(a->device - b->device);
}

bool grants_make(const struct request *request, const struct host *host, const struct pick *picks,
                 struct arena *arena, struct placement *placement, struct status *status)
{
    size_t count = (size_t)request->card_count;
    struct grant *grants = arena_array(arena, count, sizeof *grants);
    for (size_t i = 0; grants && i < count; i++)
        grants[i] = grant_of(host, &picks[i], arena);
    const char *host_name = arena_text(arena, host->name);
    if (arena->failed)
        return status_no_memory(status);
    if (grants && count > 1)
        qsort(grants, count, sizeof *grants, compare_grants);
    *placement = (struct placement){
        .host_name = host_name, .grants = grants, .grant_count = count, .request = request};
    return true;
}
