/* Building, copying and comparing requests. */
#include "model/request.h"

#include <stdlib.h>

#include "model/card_name.h"
#include "model/text.h"

const char *const policy_names[POLICY_COUNT] = {"pack", "binpack", "spread", "lowload"};
const char *const locality_names[LOCALITY_COUNT] = {"any", "numa", "nvlink"};
const char *const group_rule_names[GROUP_RULE_COUNT] = {"apart", "together"};

struct request *request_new(void)
{
    struct request *request = malloc(sizeof *request);
    if (request)
        *request = (struct request){
            .instances = 1, .policy = POLICY_DEFAULT, .group.over = "host", .references = 1};
    return request;
}

struct request *request_retain(struct request *request)
{
    request->references++;
    return request;
}

void request_free(struct request *request)
{
    if (!request || --request->references > 0)
        return;
    arena_clear(&request->arena);
    free(request);
}

struct entry *request_add_entry(struct request *request)
{
    struct entry *entries =
        arena_grow(&request->arena, request->entries, request->entry_count, sizeof *entries);
    if (!entries)
        return NULL;
    request->entries = entries;
    entries[request->entry_count] = (struct entry){.count = 1, .type = "gpu"};
    return &entries[request->entry_count++];
}

struct entry entry_copy(struct arena *arena, const struct entry *entry)
{
    struct entry copy = *entry;
    copy.type = arena_text(arena, entry->type);
    copy.vendor = arena_text(arena, entry->vendor);
    copy.system = arena_text(arena, entry->system);
    copy.path = arena_text(arena, entry->path);
    copy.mig_profile = arena_text(arena, entry->mig_profile);
    copy.models = names_copy(arena, &entry->models);
    copy.exclude_models = names_copy(arena, &entry->exclude_models);
    copy.model_keys = names_copy(arena, &entry->model_keys);
    copy.exclude_model_keys = names_copy(arena, &entry->exclude_model_keys);
    copy.ids = names_copy(arena, &entry->ids);
    copy.exclude_ids = names_copy(arena, &entry->exclude_ids);
    return copy;
}

struct request *request_clone(const struct request *request)
{
    struct request *copy = request_new();
    if (!copy)
        return NULL;
    *copy = *request;
    copy->references = 1;
    copy->arena = (struct arena){0};
    copy->entries = NULL;
    copy->entry_count = 0;
    for (size_t i = 0; i < request->entry_count; i++) {
        struct entry *entry = request_add_entry(copy);
        if (entry)
            *entry = entry_copy(&copy->arena, &request->entries[i]);
    }
    struct arena *arena = &copy->arena;
    copy->zone = arena_text(arena, request->zone);
    copy->project = arena_text(arena, request->project);
    copy->owner = arena_text(arena, request->owner);
    copy->group.name = arena_text(arena, request->group.name);
    copy->group.over = arena_text(arena, request->group.over);
    copy->hosts = names_copy(arena, &request->hosts);
    copy->exclude_hosts = names_copy(arena, &request->exclude_hosts);
    copy->source_hosts = names_copy(arena, &request->source_hosts);
    copy->prefer_hosts = names_copy(arena, &request->prefer_hosts);
    copy->require_labels = labels_copy(arena, &request->require_labels);
    copy->exclude_labels = labels_copy(arena, &request->exclude_labels);
    copy->prefer_labels = labels_copy(arena, &request->prefer_labels);
    copy->avoid_labels = labels_copy(arena, &request->avoid_labels);
    if (!arena->failed)
        return copy;
    request_free(copy);
    return NULL;
}

struct digest request_digest(const struct request *request)
{
    struct digest digest = request->shape;
    digest_numbers(&digest, request->instances, request->policy, request->priority,
                   request->movable, request->ttl_seconds, request->group.rule);
    digest_text(&digest, request->project);
    digest_text(&digest, request->owner);
    digest_text(&digest, request->group.name);
    digest_text(&digest, request->group.over);
    digest_names(&digest, &request->hosts);
    digest_names(&digest, &request->exclude_hosts);
    digest_names(&digest, &request->prefer_hosts);
    digest_labels(&digest, &request->require_labels);
    digest_labels(&digest, &request->exclude_labels);
    digest_labels(&digest, &request->prefer_labels);
    digest_labels(&digest, &request->avoid_labels);
    return digest;
}

bool request_equal(const struct request *a, const struct request *b)
{
    return digest_equal(request_digest(a), request_digest(b));
}

static bool is_listed(const char *model, const struct names *names, const struct names *keys)
{
    return keys->count ? card_name_matches_keys(model, keys) : card_name_matches_any(model, names);
}

static bool has_names(const struct entry *entry, const struct device *device)
{
    return (!entry->vendor || text_equal_nocase(entry->vendor, device->vendor)) &&
           (!entry->system || text_equal(entry->system, card_name_system(device->model))) &&
           (!entry->path || text_equal(entry->path, device->path)) &&
           (!entry->models.count || is_listed(device->model, &entry->models, &entry->model_keys)) &&
           !is_listed(device->model, &entry->exclude_models, &entry->exclude_model_keys) &&
           (!entry->ids.count || names_contain(&entry->ids, device->id)) &&
           !names_contain(&entry->exclude_ids, device->id);
}

bool entry_matches(const struct entry *entry, const struct device *device)
{
    return entry->sharing == device->sharing &&
           (entry->is_gpu ? device->is_gpu : text_equal_nocase(entry->type, device->type)) &&
           (!entry->is_fussy || has_names(entry, device));
}
