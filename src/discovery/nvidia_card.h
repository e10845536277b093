/* What nvidia-smi says of one card, in whichever form it printed it. */
#ifndef BERTH_DISCOVERY_NVIDIA_CARD_H
#define BERTH_DISCOVERY_NVIDIA_CARD_H

#include "discovery/listing.h"

#define NVIDIA_DRIVER_LABEL "nvidia_driver"

enum nvidia_field {
    NVIDIA_UUID,
    NVIDIA_BUS_ID,
    NVIDIA_INDEX,
    NVIDIA_NAME,
    NVIDIA_DEVICE_ID,
    NVIDIA_DRIVER,
    NVIDIA_MEMORY_TOTAL,
    NVIDIA_MEMORY_RESERVED,
    NVIDIA_MEMORY_USED,
    NVIDIA_UTILIZATION,
    NVIDIA_TEMPERATURE,
    NVIDIA_MEMORY_TEMPERATURE,
    NVIDIA_MIG_MODE,
    NVIDIA_ERRORS, /* uncorrectable ones, since the driver was loaded */
    NVIDIA_DRAM_ERRORS,
    NVIDIA_LIFETIME_ERRORS,
    NVIDIA_RETIREMENT_PENDING,
    NVIDIA_REMAP_PENDING,
    NVIDIA_REMAP_FAILED,
    NVIDIA_RESET_REQUIRED,
    NVIDIA_RECOVERY_ACTION,
    NVIDIA_FIELD_COUNT
};

/* Each field is as printed, or NULL. */
struct device *nvidia_card_add(struct listing *listing,
                               const char *const fields[NVIDIA_FIELD_COUNT], struct status *status);

#endif
