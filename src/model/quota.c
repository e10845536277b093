#include "model/quota.h"

#include <stdlib.h>

#include "model/card_name.h"
#include "model/limits.h"
#include "model/text.h"

#define LIMIT_ALLOWANCE (LIMIT_AMOUNT * 1024)

struct quota *quota_new(const char *project)
{
    struct quota *quota = calloc(1, sizeof *quota);
    if (!quota)
        return NULL;
    quota->project = arena_text(&quota->arena, project);
    if (!quota->arena.failed)
        return quota;
    free(quota);
    return NULL;
}

void quota_free(struct quota *quota)
{
    if (!quota)
        return;
    arena_clear(&quota->arena);
    free(quota);
}

void quota_limit_cards(struct quota *quota, const char *model, int64_t limit)
{
    struct card_allowance *models =
        arena_grow(&quota->arena, quota->models, quota->model_count, sizeof *models);
    if (!models)
        return;
    quota->models = models;
    models[quota->model_count++] = (struct card_allowance){arena_text(&quota->arena, model),
                                                           {.limit = limit, .limited = true}};
}

static bool check_model(const struct quota *quota, size_t index, struct status *status)
{
    const struct card_allowance *allowance = &quota->models[index];
    if (!text_require_name(allowance->model, "cards", status) ||
        !number_check(allowance->cards.limit, 0, LIMIT_ALLOWANCE, "cards", status))
        return false;
    for (size_t i = 0; i < index; i++)
        if (text_equal_nocase(quota->models[i].model, allowance->model))
            return status_fail(status, STATUS_INVALID, "cards: %s is listed twice",
                               allowance->model);
    return true;
}

bool quota_prepare(const struct quota *quota, struct status *status)
{
    if (quota->arena.failed)
        return status_no_memory(status);
    bool valid = text_require_name(quota->project, "project", status) &&
                 number_check(quota->cpu_milli.limit, 0, LIMIT_ALLOWANCE, "cpu_milli", status) &&
                 number_check(quota->memory_mib.limit, 0, LIMIT_ALLOWANCE, "memory_mib", status) &&
                 number_check(quota->share_memory_mib.limit, 0, LIMIT_ALLOWANCE, "share_memory_mib",
                              status) &&
                 number_check((int64_t)quota->model_count, 0, LIMIT_QUOTA_MODELS,
                              "number of models in cards", status);
    for (size_t i = 0; valid && i < quota->model_count; i++)
        valid = check_model(quota, i, status);
    return valid;
}

bool card_allowance_covers(const struct card_allowance *allowance, const struct device *device)
{
    return device->is_gpu && (text_equal(allowance->model, "*") ||
                              card_name_matches(device->model, allowance->model));
}

void quota_count(struct quota *quota, const struct placement *placement, int sign)
{
    if (placement->is_destination)
        return;
    quota->cpu_milli.used += sign * placement->request->cpu_milli;
    quota->memory_mib.used += sign * placement->request->memory_mib;
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        if (sharing_counts_memory(grant->sharing))
            quota->share_memory_mib.used += sign * grant->memory_mib;
        for (size_t j = 0; j < quota->model_count; j++)
            if (card_allowance_covers(&quota->models[j], grant->device))
                quota->models[j].cards.used += sign;
    }
}
