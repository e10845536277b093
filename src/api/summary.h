/* The fleet's capacity at a glance, for GET /v1/fleet and the metrics. docs/api.md defines the
 * figures for users. */
#ifndef BERTH_API_SUMMARY_H
#define BERTH_API_SUMMARY_H

#include "model/fleet.h"
#include "wire/record_json.h"

struct mean {
    double sum;
    size_t count;
};

static inline struct reading mean_reading(struct mean mean)
{
    return mean.count ? reading_of(mean.sum / (double)mean.count) : (struct reading){0};
}

/* The devices of one model, type and sharing mode. */
struct model_summary {
    const char *model; /* NULL for those without one */
    const char *type;
    enum sharing sharing;
    size_t total;
    size_t free;        /* they take work and have no holder */
    size_t unavailable; /* they or their hosts take no new work */
    double held_cards;  /* on any host, parts of cards included, without what is only waited for */
    double free_cards;  /* what is left on all that take work, parts of cards included */
    double stranded_cards; /* the part of that which lacks slots, CPU or memory to go with it */
    struct mean utilization_percent;
};

/* Ready when zeroed, and freed by clearing its arena. It holds until the fleet changes. */
struct fleet_summary {
    size_t hosts_by_state[HOST_STATE_COUNT];
    size_t devices_by_bar[BAR_COUNT];
    size_t contested_devices;
    size_t degraded_allocations;
    struct mean utilization_percent;
    /* The host with most GPUs, then most memory per GPU, and its largest GPU. NULL without GPUs. */
    const struct host *best_host;
    const struct device *best_card;
    size_t best_gpu_count;
    struct model_summary *models; /* by model, type and mode */
    size_t model_count;
    struct arena arena;
};

/* One pass over all devices. Fails only for lack of memory. */
bool fleet_summarize(const struct fleet *fleet, struct fleet_summary *summary,
                     struct status *status);

#endif
