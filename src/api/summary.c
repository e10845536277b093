#include "api/summary.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "model/holding.h"
#include "model/limits.h"
#include "model/static_tree.h"

struct row {
    struct model_summary sums;
    RB_ENTRY(row) by_kind;
};

struct survey {
    struct fleet_summary *summary;
    RB_HEAD(row_tree, row) rows; /* in the summary's arena */
    struct row *recent;
    uint64_t recent_kind;
    int64_t best_memory_mib; /* of all GPUs of the best host */
    bool has_waiting;        /* without such allocations, all that is charged is held */
};

/* What one device has left, in cards, and how much of that a request could have. */
struct room {
    double free;
    double usable;
};

static int compare_rows(const struct row *left, const struct row *right)
{
    const struct model_summary *a = &left->sums;
    const struct model_summary *b = &right->sums;
    int order = strcmp(a->model ? a->model : "", b->model ? b->model : "");
    if (order == 0)
        order = strcasecmp(a->type, b->type);
    return order ? order : (int)a->sharing - (int)b->sharing;
}

// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot know the tree's invariants
STATIC_TREE(row_tree, row, by_kind, compare_rows)

static struct model_summary *find_sums(struct survey *survey, const struct device *device)
{
    if (survey->recent && survey->recent_kind == device->kind)
        return &survey->recent->sums;
    struct row key = {
        .sums = {.model = device->model, .type = device->type, .sharing = device->sharing}};
    struct row *row = RB_FIND(row_tree, &survey->rows, &key);
    if (!row) {
        row = arena_copy(&survey->summary->arena, &key, 1, sizeof key);
        if (!row)
            return NULL;
        RB_INSERT(row_tree, &survey->rows, row);
        survey->summary->model_count++;
    }
    survey->recent = row;
    survey->recent_kind = device->kind;
    return &row->sums;
}

static bool takes_a_holder(const struct device *device)
{
    if (device->sharing != SHARING_MIG)
        return device_has_room(device, &device->use, &(struct share){.memory_mib = 1});
    for (size_t i = 0; i < device->mig->place_count; i++)
        if (!(device->mig->places[i].mask & device->use.mig_mask))
            return true;
    return false;
}

static struct room room_of(const struct device *device)
{
    if (device->bar != BAR_NONE)
        return (struct room){0};
    double left = 1 - device_part_taken(device, &device->use);
    return (struct room){left, left > 0 && takes_a_holder(device) ? left : 0};
}

/* A host that declares none of a resource is not short of it. */
static double part_left(int64_t free_amount, int64_t allocated)
{
    int64_t whole = free_amount + allocated;
    return whole > 0 ? fmax(0, (double)free_amount / (double)whole) : 1;
}

/* Each GPU comes with an equal part of its host's CPU and memory. This is the part of the usable
 * GPU capacity whose own CPU and memory are still free. */
static double part_supported(const struct host *host, size_t gpu_count, double usable)
{
    double supported =
        (double)gpu_count * fmin(part_left(host->cpu_milli_free, host->cpu_milli_allocated),
                                 part_left(host->memory_mib_free, host->memory_mib_allocated));
    return supported < usable ? supported / usable : 1;
}

static void consider_as_best(struct survey *survey, const struct host *host)
{
    const struct device *largest = NULL;
    size_t count = 0;
    int64_t memory_mib = 0;
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        /* A virtual function is a part of a card that is counted already. */
        if (!device->is_gpu || device->missing || device->parent_index != i)
            continue;
        count++;
        memory_mib += device->memory_mib;
        if (!largest || device->memory_mib > largest->memory_mib)
            largest = device;
    }
    struct fleet_summary *summary = survey->summary;
    if (count > summary->best_gpu_count ||
        (count == summary->best_gpu_count && memory_mib > survey->best_memory_mib)) {
        summary->best_host = host;
        summary->best_card = largest;
        summary->best_gpu_count = count;
        survey->best_memory_mib = memory_mib;
    }
}

static void add_reading(struct mean *mean, const struct telemetry *telemetry)
{
    if (!telemetry || !telemetry->utilization_percent.known)
        return;
    mean->sum += telemetry->utilization_percent.value;
    mean->count++;
}

/* One that spans hosts is counted on one of them. */
static size_t count_degraded(const struct host *host)
{
    size_t count = 0;
    const struct placement *tenant;
    if (host->bars & (1 << BAR_MISSING | 1 << BAR_UNHEALTHY))
        LIST_FOREACH(tenant, &host->tenants, on_host)
            count += tenant == allocation_first_degraded(tenant->allocation);
    return count;
}

static bool has_waiting_tenant(const struct host *host)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (!tenant_holds(tenant))
            return true;
    }
    return false;
}

static bool survey_host(struct survey *survey, const struct host *host)
{
    survey->summary->hosts_by_state[host_state_of(host)]++;
    survey->summary->degraded_allocations += count_degraded(host);
    consider_as_best(survey, host);
    struct room rooms[LIMIT_DEVICES];
    size_t count = host->device_count;
    size_t gpu_count = 0;
    double usable_gpus = 0;
    for (size_t i = 0; i < count; i++) {
        rooms[i] = host_is_open(host) ? room_of(&host->devices[i]) : (struct room){0};
        survey->summary->contested_devices += device_is_contested(&host->devices[i]);
        gpu_count += host->devices[i].is_gpu;
        usable_gpus += host->devices[i].is_gpu ? rooms[i].usable : 0;
    }
    double supported = part_supported(host, gpu_count, usable_gpus);
    struct card_use held[LIMIT_DEVICES];
    bool is_awaited = survey->has_waiting && has_waiting_tenant(host);
    if (is_awaited)
        host_held_uses(host, held);
    for (size_t i = 0; i < count; i++) {
        const struct device *device = &host->devices[i];
        struct model_summary *row = find_sums(survey, device);
        if (!row)
            return false;
        bool takes_work = host_is_open(host) && device->bar == BAR_NONE;
        survey->summary->devices_by_bar[device->bar]++;
        row->total++;
        row->free += takes_work && device->use.holders == 0;
        row->unavailable += !takes_work;
        row->held_cards += device_part_taken(device, is_awaited ? &held[i] : &device->use);
        row->free_cards += rooms[i].free;
        row->stranded_cards += rooms[i].free - rooms[i].usable * (device->is_gpu ? supported : 1);
        if (host->stale) /* its readings are as old as its silence */
            continue;
        add_reading(&row->utilization_percent, device->telemetry);
        add_reading(&survey->summary->utilization_percent, device->telemetry);
    }
    return true;
}

/* A large fleet is in no cache, and waiting for memory is most of the cost. */
static void prefetch_devices(const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++) {
        __builtin_prefetch(&host->devices[i].use);
        __builtin_prefetch(&host->devices[i].slots);
        __builtin_prefetch(&host->devices[i].telemetry);
        __builtin_prefetch(&host->devices[i].parent_index);
    }
}

bool fleet_summarize(const struct fleet *fleet, struct fleet_summary *summary,
                     struct status *status)
{
    struct survey survey = {.summary = summary,
                            .has_waiting = fleet->allocations_by_state[ALLOCATION_WAITING] > 0};
    for (const struct host *host = fleet_host_after(fleet, NULL), *next; host; host = next) {
        next = fleet_next_host(host);
        if (next)
            prefetch_devices(next);
        if (!survey_host(&survey, host))
            break;
    }
    summary->models = arena_array(&summary->arena, summary->model_count, sizeof *summary->models);
    if (summary->arena.failed)
        return status_no_memory(status);
    size_t count = 0;
    struct row *row;
    RB_FOREACH(row, row_tree, &survey.rows)
        summary->models[count++] = row->sums;
    return true;
}
