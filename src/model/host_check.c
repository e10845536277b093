/* What makes a host valid. */

#include "model/host_derive.h"
#include "model/limits.h"
#include "model/text.h"

static bool check_ratio(double ratio, const char *field, struct status *status)
{
    if (ratio >= 0.01 && ratio <= LIMIT_OVERCOMMIT)
        return true;
    return status_fail(status, STATUS_INVALID, "%s: must be from 0.01 to %d", field,
                       LIMIT_OVERCOMMIT);
}

static bool check_settings(struct host_settings *settings, struct status *status)
{
    return labels_check(&settings->labels, "labels", status) &&
           names_settle(&settings->projects, LIMIT_NAMES, "projects", status) &&
           check_ratio(settings->cpu_overcommit, "cpu_overcommit", status) &&
           check_ratio(settings->memory_overcommit, "memory_overcommit", status) &&
           number_check(settings->cpu_milli_per_free_gpu, 0, LIMIT_AMOUNT, "cpu_milli_per_free_gpu",
                        status) &&
           number_check(settings->memory_mib_per_free_gpu, 0, LIMIT_AMOUNT,
                        "memory_mib_per_free_gpu", status);
}

static bool check_fields(const struct host *host, struct status *status)
{
    return text_require_name(host->name, "name", status) &&
           text_check_name(host->zone, "zone", status) &&
           text_require_name(host->source, "source", status) &&
           text_check_name(host->owner, "owner", status) &&
           text_check_prose(host->cordon_reason, "reason", status) &&
           number_check(host->cpu_milli, 0, LIMIT_AMOUNT, "cpu_milli", status) &&
           number_check(host->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) &&
           number_check(host->heartbeat_ttl_seconds, 0, LIMIT_SECONDS, "heartbeat_ttl_seconds",
                        status) &&
           labels_check(&host->labels, "labels", status) &&
           number_check((int64_t)host->device_count, 0, LIMIT_DEVICES, "number of devices",
                        status) &&
           number_check((int64_t)host->card_set_count, 0, LIMIT_CARD_SETS, "number of card_sets",
                        status);
}

static bool check_device(struct host *host, struct device *device, struct status *status)
{
    if (!device_check(device, &host->arena, status))
        return false;
    if (host_find_device(host, device->id) != device)
        return status_fail(status, STATUS_INVALID, "id: %s is listed twice", device->id);
    return true;
}

static bool check_card_set(const struct host *host, struct names *set, struct status *status)
{
    if (!names_settle(set, LIMIT_DEVICES, "card_sets", status))
        return false;
    if (set->count == 0)
        return status_fail(status, STATUS_INVALID, "card_sets: a set must not be empty");
    for (size_t i = 0; i < set->count; i++) {
        const struct device *device = host_find_device(host, set->items[i]);
        if (!device || !text_equal_nocase(device->type, "gpu"))
            return status_fail(status, STATUS_INVALID, "card_sets: the host has no GPU %s",
                               set->items[i]);
    }
    return true;
}

bool host_prepare(struct host *host, struct status *status)
{
    if (host->arena.failed)
        return status_no_memory(status);
    if (!check_fields(host, status) || !check_settings(&host->settings, status))
        return false;
    for (size_t i = 0; i < host->device_count; i++) {
        if (!check_device(host, &host->devices[i], status)) {
            status_prefix(status, "devices[%zu].", i);
            return false;
        }
    }
    for (size_t i = 0; i < host->card_set_count; i++)
        if (!check_card_set(host, &host->card_sets[i], status))
            return false;
    if (!host_derive_structure(host, status))
        return false;
    host_derive_state(host);
    return true;
}

bool host_settings_check(const struct host_settings *settings, struct status *status)
{
    struct host *host = host_new("sample");
    if (!host)
        return status_no_memory(status);
    host_set_settings(host, settings);
    bool valid = host_prepare(host, status);
    host_free(host);
    return valid;
}
