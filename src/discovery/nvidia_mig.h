/* The MIG instances that are already cut. The XML lists them with neither UUID, profile nor
 * position; three more commands add those, where they can be run. */
#ifndef BERTH_DISCOVERY_NVIDIA_MIG_H
#define BERTH_DISCOVERY_NVIDIA_MIG_H

#include "discovery/listing.h"

/* A compute instance, which is what a container is given. */
struct mig_device {
    size_t card; /* its place in the listing */
    int32_t index;
    int32_t gpu_instance;
    int32_t compute_instance; /* -1 for a GPU instance that has none yet */
    int64_t memory_mib;
    int32_t copy_engines;
    bool has_media;
    const char *uuid;
    const char *profile;
    struct optional_int start;
};

/* A lack of memory is left in the listing's arena. */
void nvidia_mig_add(struct listing *listing, const struct mig_device *device);

/* `nvidia-smi -L`, and then `nvidia-smi mig -lgi`. */
listing_reader nvidia_mig_read_names;
listing_reader nvidia_mig_read_positions;
/* `nvidia-smi mig -lgip` and `-lgipp`. If it fails, no card has profiles. */
bool nvidia_mig_read_profiles(const struct file *profiles, const struct file *placements,
                              struct listing *listing, struct status *status);

/* Gives each card its instances, and checks them. */
bool nvidia_mig_finish(struct listing *listing, struct status *status);

#endif
