/* What makes a request valid, and what is derived from it. */
#include "model/card_name.h"
#include "model/limits.h"
#include "model/request.h"
#include "model/text.h"

static bool check_share(const struct entry *entry, struct status *status)
{
    const char *given = entry->memory_mib       ? "memory_mib"
                        : entry->memory_percent ? "memory_percent"
                        : entry->cores_percent  ? "cores_percent"
                                                : NULL;
    if (entry->sharing != SHARING_HAMI && given)
        return status_fail(status, STATUS_INVALID,
                           "%s: is for \"hami\" shares only; min_memory_mib sets a card's least "
                           "size in any mode",
                           given);
    if (entry->sharing == SHARING_HAMI && !entry->memory_mib == !entry->memory_percent)
        return status_fail(status, STATUS_INVALID,
                           "memory_mib: a \"hami\" share needs either memory_mib or "
                           "memory_percent, above zero");
    if (entry->sharing != SHARING_MIG && entry->mig_profile)
        return status_fail(status, STATUS_INVALID, "mig_profile: is for \"mig\" sharing only");
    return true;
}

static bool check_entry(struct entry *entry, struct status *status)
{
    return number_check(entry->count, 1, LIMIT_DEVICES, "count", status) &&
           number_check(entry->min_memory_mib, 0, LIMIT_AMOUNT, "min_memory_mib", status) &&
           number_check(entry->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) &&
           number_check(entry->memory_percent, 0, 100, "memory_percent", status) &&
           number_check(entry->cores_percent, 0, CARD_CORES, "cores_percent", status) &&
           text_require_name(entry->type, "type", status) &&
           text_check_name(entry->vendor, "vendor", status) &&
           text_check_name(entry->system, "system", status) &&
           card_name_check_system(entry->system, "system", status) &&
           text_check_prose(entry->path, "path", status) &&
           text_check_name(entry->mig_profile, "mig_profile", status) &&
           names_settle(&entry->models, LIMIT_NAMES, "models", status) &&
           names_settle(&entry->exclude_models, LIMIT_NAMES, "exclude_models", status) &&
           names_settle(&entry->ids, LIMIT_NAMES, "ids", status) &&
           names_settle(&entry->exclude_ids, LIMIT_NAMES, "exclude_ids", status) &&
           check_share(entry, status);
}

static bool check_fields(struct request *request, struct status *status)
{
    return number_check(request->cpu_milli, 0, LIMIT_AMOUNT, "cpu_milli", status) &&
           number_check(request->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) &&
           number_check(request->instances, 1, LIMIT_INSTANCES, "instances", status) &&
           number_check(request->ttl_seconds, 0, LIMIT_SECONDS, "ttl_seconds", status) &&
           number_check((int64_t)request->entry_count, 0, LIMIT_ENTRIES,
                        "number of entries in devices", status) &&
           text_check_name(request->zone, "zone", status) &&
           text_check_name(request->project, "project", status) &&
           text_check_name(request->owner, "owner", status) &&
           text_check_name(request->group.name, "group.name", status) &&
           text_require_name(request->group.over, "group.over", status) &&
           names_settle(&request->hosts, LIMIT_HOST_NAMES, "hosts", status) &&
           names_settle(&request->exclude_hosts, LIMIT_HOST_NAMES, "exclude_hosts", status) &&
           names_settle(&request->source_hosts, LIMIT_HOST_NAMES, "from", status) &&
           names_settle(&request->prefer_hosts, LIMIT_HOST_NAMES, "prefer_hosts", status) &&
           labels_check(&request->require_labels, "labels.require", status) &&
           labels_check(&request->exclude_labels, "labels.exclude", status) &&
           labels_check(&request->prefer_labels, "labels.prefer", status) &&
           labels_check(&request->avoid_labels, "labels.avoid", status);
}

static bool names_cards(const struct entry *entry)
{
    return entry->path || entry->ids.count || entry->exclude_ids.count;
}

void entry_derive(struct entry *entry)
{
    entry->is_gpu = text_equal_nocase(entry->type, "gpu");
    entry->is_fussy = names_cards(entry) || entry->vendor || entry->system || entry->models.count ||
                      entry->exclude_models.count;
}

void entry_digest(struct digest *digest, const struct entry *entry)
{
    digest_numbers(digest, entry->count, entry->sharing, entry->memory_percent,
                   entry->cores_percent, entry->memory_mib, entry->min_memory_mib,
                   entry->strict_memory, entry->is_fussy);
    digest_text(digest, entry->is_gpu ? NULL : entry->type);
    digest_text(digest, entry->mig_profile);
    if (!entry->is_fussy)
        return;
    digest_text(digest, entry->vendor);
    digest_text(digest, entry->system);
    digest_text(digest, entry->path);
    digest_names(digest, &entry->models);
    digest_names(digest, &entry->exclude_models);
    digest_names(digest, &entry->ids);
    digest_names(digest, &entry->exclude_ids);
}

/* A short list is as quick to try name by name. */
static struct names keys_if_long(const struct names *models, struct arena *arena)
{
    enum {
        FEW_MODELS = 8
    };
    return models->count > FEW_MODELS ? card_name_keys(models, arena) : (struct names){0};
}

static void derive_entry(struct request *request, struct entry *entry)
{
    entry_derive(entry);
    entry->model_keys = keys_if_long(&entry->models, &request->arena);
    entry->exclude_model_keys = keys_if_long(&entry->exclude_models, &request->arena);
    request->names_cards |= names_cards(entry);
    request->card_count += entry->count;
    request->gpu_count += entry->is_gpu ? entry->count : 0;
    entry_digest(&request->shape, entry);
}

bool request_prepare(struct request *request, struct status *status)
{
    if (request->arena.failed)
        return status_no_memory(status);
    if (!check_fields(request, status))
        return false;
    request->card_count = request->gpu_count = 0;
    request->names_cards = false;
    request->shape = (struct digest){0};
    digest_numbers(&request->shape, request->cpu_milli, request->memory_mib, request->locality,
                   request->share_cards);
    digest_text(&request->shape, request->zone);
    for (size_t i = 0; i < request->entry_count; i++) {
        if (!check_entry(&request->entries[i], status)) {
            status_prefix(status, "devices[%zu].", i);
            return false;
        }
        derive_entry(request, &request->entries[i]);
    }
    if (request->arena.failed)
        return status_no_memory(status);
    return number_check(request->card_count, 0, LIMIT_DEVICES, "the sum of devices[].count",
                        status);
}
