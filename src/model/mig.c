#include "model/mig.h"

#include <stdlib.h>
#include <string.h>

#include "model/limits.h"
#include "model/text.h"

/* A place's mask has a bit for each memory slice, then one for the media engines, then one for
 * each existing instance whose slices are unknown. */
enum {
    MEDIA_BIT = 1 << LIMIT_MIG_SLICES,
    SLICE_BITS = MEDIA_BIT - 1
};

struct geometry {
    const struct mig_profile *profiles;
    size_t count;
};

void mig_add_profile(struct mig *mig, struct arena *arena, const struct mig_profile *profile)
{
    struct mig_profile *items = arena_grow(arena, mig->profiles, mig->profile_count, sizeof *items);
    if (!items)
        return;
    mig->profiles = items;
    items[mig->profile_count] = *profile;
    items[mig->profile_count++].name = arena_text(arena, profile->name);
}

void mig_add_instance(struct mig *mig, struct arena *arena, const struct mig_instance *instance)
{
    struct mig_instance *items =
        arena_grow(arena, mig->instances, mig->instance_count, sizeof *items);
    if (!items)
        return;
    mig->instances = items;
    items[mig->instance_count++] =
        (struct mig_instance){arena_text(arena, instance->id), arena_text(arena, instance->profile),
                              instance->memory_mib, instance->start};
}

bool mig_has_media(const char *profile)
{
    return strstr(profile, "+me") != NULL;
}

static const struct mig_profile *find_profile(struct geometry geometry, const char *name)
{
    for (size_t i = 0; i < geometry.count; i++)
        if (text_equal_nocase(geometry.profiles[i].name, name))
            return &geometry.profiles[i];
    return NULL;
}

static bool check_profile(const struct mig *mig, size_t index, struct status *status)
{
    const struct mig_profile *profile = &mig->profiles[index];
    if (!text_require_name(profile->name, "name", status) ||
        !number_check(profile->memory_mib, 1, LIMIT_AMOUNT, "memory_mib", status) ||
        !number_check(profile->size, 1, LIMIT_MIG_SLICES, "size", status))
        return false;
    if (profile->starts == 0 || profile->starts >> (LIMIT_MIG_SLICES - profile->size + 1))
        return status_fail(status, STATUS_INVALID, "starts: needs positions within %d slices",
                           LIMIT_MIG_SLICES);
    if (find_profile((struct geometry){mig->profiles, index}, profile->name))
        return status_fail(status, STATUS_INVALID, "name: %s is listed twice", profile->name);
    return true;
}

static bool check_instance(const struct mig *mig, size_t index, struct status *status)
{
    const struct mig_instance *instance = &mig->instances[index];
    if (!text_check_name(instance->id, "id", status) ||
        !text_require_name(instance->profile, "profile", status) ||
        !number_check(instance->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) ||
        !number_check(instance->start.value, 0, LIMIT_MIG_SLICES - 1, "start", status))
        return false;
    if (!instance->id && !instance->start.known)
        return status_fail(status, STATUS_INVALID, "id: an instance needs an id or a start");
    for (size_t i = 0; i < index; i++)
        if ((instance->id && text_equal(instance->id, mig->instances[i].id)) ||
            optional_same(instance->start, mig->instances[i].start))
            return status_fail(status, STATUS_INVALID, "id: the instance is listed twice");
    return true;
}

static bool check_reported(const struct mig *mig, struct status *status)
{
    if (!number_check((int64_t)mig->profile_count, 0, LIMIT_MIG_PROFILES, "mig_profiles", status) ||
        !number_check((int64_t)mig->instance_count, 0, LIMIT_MIG_INSTANCES, "mig_instances",
                      status))
        return false;
    for (size_t i = 0; i < mig->profile_count; i++) {
        if (!check_profile(mig, i, status)) {
            status_prefix(status, "mig_profiles[%zu].", i);
            return false;
        }
    }
    for (size_t i = 0; i < mig->instance_count; i++) {
        if (!check_instance(mig, i, status)) {
            status_prefix(status, "mig_instances[%zu].", i);
            return false;
        }
    }
    return true;
}

static struct mig_place place_at(const struct mig_profile *profile, int32_t start)
{
    uint32_t slices = ((1U << profile->size) - 1) << start & SLICE_BITS;
    return (struct mig_place){.profile = profile->name,
                              .memory_mib = profile->memory_mib,
                              .start = optional_of(start),
                              .mask = slices | (mig_has_media(profile->name) ? MEDIA_BIT : 0)};
}

static struct mig_place place_of(struct geometry geometry, const struct mig *mig, size_t index)
{
    const struct mig_instance *instance = &mig->instances[index];
    const struct mig_profile *profile = find_profile(geometry, instance->profile);
    struct mig_place place = {instance->profile, instance, instance->memory_mib, instance->start,
                              (uint32_t)MEDIA_BIT << (index + 1)};
    if (profile && instance->start.known)
        place.mask = place_at(profile, instance->start.value).mask;
    if (profile && !place.memory_mib)
        place.memory_mib = profile->memory_mib;
    return place;
}

static int compare_places(const void *left, const void *right)
{
    const struct mig_place *a = left;
    const struct mig_place *b = right;
    if (a->memory_mib != b->memory_mib)
        return a->memory_mib < b->memory_mib ? -1 : 1;
    int order = strcmp(a->profile, b->profile);
    return order ? order : (a->mask > b->mask) - (a->mask < b->mask);
}

bool mig_prepare(struct mig *mig, struct arena *arena, const char *model, int64_t memory_mib,
                 struct status *status)
{
    if (!check_reported(mig, status))
        return false;
    struct geometry geometry = {mig->profiles, mig->profile_count};
    if (geometry.count == 0)
        geometry.count = mig_known_profiles(model, memory_mib, &geometry.profiles);

    struct mig_place places[LIMIT_MIG_INSTANCES + LIMIT_MIG_PROFILES * LIMIT_MIG_SLICES];
    size_t count = 0;
    uint32_t cut = 0;
    for (size_t i = 0; i < mig->instance_count; i++) {
        places[count] = place_of(geometry, mig, i);
        cut |= places[count++].mask;
    }
    bool positions_known = cut >> (LIMIT_MIG_SLICES + 1) == 0;
    for (size_t i = 0; positions_known && i < geometry.count; i++) {
        for (int32_t start = 0; start < LIMIT_MIG_SLICES; start++) {
            struct mig_place place = place_at(&geometry.profiles[i], start);
            if ((geometry.profiles[i].starts >> start & 1) && !(place.mask & cut))
                places[count++] = place;
        }
    }
    qsort(places, count, sizeof *places, compare_places);
    mig->places = arena_copy(arena, places, count, sizeof *places);
    mig->place_count = mig->places ? count : 0;
    return !arena->failed || status_no_memory(status);
}

int64_t mig_room(const struct mig *mig, uint32_t taken)
{
    int64_t room = 0;
    for (size_t i = 0; i < mig->place_count; i++) {
        uint32_t mask = mig->places[i].mask;
        int64_t slices = __builtin_popcount(mask & SLICE_BITS);
        if (!(mask & taken))
            room += slices * slices; /* a large position is the harder one to win back */
    }
    return room;
}
