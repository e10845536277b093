#include "model/holding.h"

#include <math.h>

enum {
    FILL_SCALE = 1000000000
};

void host_held_uses(const struct host *host, struct card_use *uses)
{
    for (size_t i = 0; i < host->device_count; i++)
        uses[i] = (struct card_use){0};
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        for (size_t i = 0; tenant_holds(tenant) && i < tenant->grant_count; i++) {
            const struct grant *grant = &tenant->grants[i];
            struct share share;
            grant_share(grant, grant->device, &share); /* one that no longer suits counts too */
            card_use_add(&uses[grant->device - host->devices], &share);
        }
    }
}

double device_part_taken(const struct device *device, const struct card_use *use)
{
    if (device->sharing == SHARING_HAMI && device_share_mib(device) > 0)
        return fmin(1, (double)use->memory_mib / (double)device_share_mib(device));
    return (double)device_fill(device, use, FILL_SCALE) / FILL_SCALE;
}
