#include "model/telemetry.h"

#include <stdlib.h>

#include "model/text.h"

struct telemetry *telemetry_new(void)
{
    return calloc(1, sizeof(struct telemetry));
}

struct telemetry *telemetry_clone(const struct telemetry *telemetry)
{
    struct telemetry *copy = telemetry_new();
    if (!copy)
        return NULL;
    *copy = *telemetry;
    copy->arena = (struct arena){0};
    copy->workloads = NULL;
    copy->workload_count = 0;
    for (size_t i = 0; i < telemetry->workload_count; i++) {
        const struct workload *workload = &telemetry->workloads[i];
        if (!telemetry_add_workload(copy, workload->namespace_name, workload->pod)) {
            telemetry_free(copy);
            return NULL;
        }
    }
    return copy;
}

void telemetry_free(struct telemetry *telemetry)
{
    if (!telemetry)
        return;
    arena_clear(&telemetry->arena);
    free(telemetry);
}

bool telemetry_add_workload(struct telemetry *telemetry, const char *namespace_name,
                            const char *pod)
{
    for (size_t i = 0; i < telemetry->workload_count; i++)
        if (text_equal(telemetry->workloads[i].namespace_name, namespace_name) &&
            text_equal(telemetry->workloads[i].pod, pod))
            return true;
    struct arena *arena = &telemetry->arena;
    struct workload workload = {arena_text(arena, namespace_name), arena_text(arena, pod)};
    struct workload *items =
        arena_grow(arena, telemetry->workloads, telemetry->workload_count, sizeof *items);
    if (!items || arena->failed)
        return false;
    items[telemetry->workload_count++] = workload;
    telemetry->workloads = items;
    return true;
}

static void keep_within(struct reading *reading, double least, double most)
{
    if (!(reading->value >= least && reading->value <= most))
        *reading = (struct reading){0};
}

void telemetry_drop_absurd(struct telemetry *telemetry)
{
    keep_within(&telemetry->utilization_percent, 0, 100);
    keep_within(&telemetry->memory_used_mib, 0, 1e9); /* DCGM's sentinels begin near 2^31 */
    keep_within(&telemetry->temperature_c, -100, 250);
    keep_within(&telemetry->memory_temperature_c, -100, 250);
    keep_within(&telemetry->xid, 0, 1e6);
}
