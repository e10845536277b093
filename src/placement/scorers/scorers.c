#include "placement/scorers/scorers.h"

int64_t choice_card_fill(const struct choice *choice, size_t pick)
{
    const struct device *device = choice_device(choice, pick);
    struct card_use use = device->use;
    card_use_add(&use, &choice->picks[pick].share);
    for (size_t i = 0; choice->request->share_cards && i < choice->pick_count; i++)
        if (i != pick && choice->picks[i].device == choice->picks[pick].device)
            card_use_add(&use, &choice->picks[i].share);
    return device_fill(device, &use, SCORE_FULL);
}

static int64_t fill_with(int64_t allocated, int64_t free, int64_t asked)
{
    if (allocated + asked == 0)
        return 0;
    if (asked >= free)
        return SCORE_FULL;
    return (int64_t)((double)(allocated + asked) / (double)(allocated + free) * SCORE_FULL);
}

int64_t choice_host_fill(const struct choice *choice)
{
    const struct host *host = choice->host;
    int64_t cpu =
        fill_with(host->cpu_milli_allocated, host->cpu_milli_free, choice->request->cpu_milli);
    int64_t memory =
        fill_with(host->memory_mib_allocated, host->memory_mib_free, choice->request->memory_mib);
    return cpu > memory ? cpu : memory;
}

bool request_has_cards(const struct request *request)
{
    return request->card_count > 0;
}

bool request_has_mig(const struct request *request)
{
    for (size_t i = 0; i < request->entry_count; i++)
        if (request->entries[i].sharing == SHARING_MIG)
            return true;
    return false;
}
