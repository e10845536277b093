/* Best fit: the host that is left with the least free cards and CPU, then its fullest card. */
#include "placement/pack/pack.h"

#include <stdlib.h>

struct pack {
    const struct classes *classes;
};

struct pack *pack_new(const struct classes *classes)
{
    struct pack *pack = malloc(sizeof *pack);
    if (pack)
        pack->classes = classes;
    return pack;
}

void pack_free(struct pack *pack)
{
    free(pack);
}

bool pack_learn(struct pack *pack, const char *id, const struct request *request)
{
    (void)pack, (void)id, (void)request;
    return false;
}

static int64_t free_part(const struct device *device)
{
    return SCORE_POINT - device_fill(device, &device->use, SCORE_POINT);
}

static int64_t score(void *context, const struct choice *choice)
{
    (void)context;
    const struct host *host = choice->host;
    int64_t left = (host->cpu_milli_free - choice->request->cpu_milli) * SCORE_POINT / 16000;
    for (size_t i = 0; i < host->device_count; i++)
        left += free_part(&host->devices[i]);
    for (size_t i = 0; i < choice->pick_count; i++)
        left += free_part(&host->devices[choice->picks[i].device]) / 100;
    return -left;
}

const struct scorer scorer_pack = {.name = "pack", .tier = TIER_POLICY, .score = score};
