/* Hosts and requests. */
#include <stdlib.h>

#include "library/objects.h"
#include "model/text.h"

static void keep_fault(struct status *first, const struct status *fault)
{
    if (first->code == STATUS_OK)
        *first = *fault;
}

static bool read_word(const char *word, const char *const *words, size_t count, const char *field,
                      int *choice, struct status *first)
{
    struct status fault;
    if (text_require_name(word, field, &fault) &&
        text_choose(word, words, count, field, choice, &fault))
        return true;
    keep_fault(first, &fault);
    return false;
}

bool library_read_sharing(const char *word, enum sharing *sharing, struct status *fault)
{
    int choice;
    /* A ranking could not name a MIG position, so that last mode is not offered. */
    if (!read_word(word, sharing_names, SHARING_MIG, "sharing", &choice, fault))
        return false;
    *sharing = (enum sharing)choice;
    return true;
}

berth_host *berth_host_new(const char *name, int64_t cpu_milli, int64_t memory_mib)
{
    berth_host *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (berth_host){host_new(name), calloc(1, sizeof *self->fault)};
    if (!self->host || !self->fault) {
        berth_host_free(self);
        return NULL;
    }
    self->host->cpu_milli = cpu_milli;
    self->host->memory_mib = memory_mib;
    return self;
}

void berth_host_free(berth_host *host)
{
    if (!host)
        return;
    host_free(host->host);
    free(host->fault);
    free(host);
}

void berth_host_set_zone(berth_host *host, const char *zone)
{
    if (host)
        host->host->zone = arena_text(&host->host->arena, zone);
}

void berth_host_set_label(berth_host *host, const char *key, const char *value)
{
    if (host && key && value)
        labels_set(&host->host->labels, &host->host->arena, key, value);
    else if (host)
        keep_fault(host->fault,
                   &(struct status){STATUS_INVALID, "labels: needs a key and a value"});
}

void berth_host_add_gpu(berth_host *host, const char *id, const char *model, const char *sharing,
                        int64_t memory_mib, int64_t slots)
{
    struct device *device = host ? host_add_device(host->host, id) : NULL;
    if (!device)
        return;
    device->model = arena_text(&host->host->arena, model);
    device->memory_mib = memory_mib;
    device->slots = slots;
    library_read_sharing(sharing, &device->sharing, host->fault);
}

const char *berth_host_name(const berth_host *host)
{
    return host->host->name;
}

const char *berth_host_label(const berth_host *host, const char *key)
{
    return host_label(host->host, key);
}

berth_request *berth_request_new(int64_t cpu_milli, int64_t memory_mib)
{
    berth_request *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->request = request_new();
    if (!self->request) {
        free(self);
        return NULL;
    }
    self->request->cpu_milli = cpu_milli;
    self->request->memory_mib = memory_mib;
    return self;
}

void berth_request_free(berth_request *request)
{
    if (request)
        request_free(request->request);
    free(request);
}

void berth_request_set_policy(berth_request *request, const char *policy)
{
    int choice;
    if (request &&
        read_word(policy, policy_names, POLICY_COUNT, "policy", &choice, &request->fault))
        request->request->policy = (enum policy)choice;
}

void berth_request_set_zone(berth_request *request, const char *zone)
{
    if (request)
        request->request->zone = arena_text(&request->request->arena, zone);
}

static struct entry *add_entry(berth_request *request, int count, const char *model)
{
    struct entry *entry = request ? request_add_entry(request->request) : NULL;
    if (!entry)
        return NULL;
    entry->count = count;
    if (model)
        names_add(&entry->models, &request->request->arena, model);
    return entry;
}

void berth_request_add_gpus(berth_request *request, int count, const char *model,
                            const char *sharing, int64_t min_memory_mib)
{
    struct entry *entry = add_entry(request, count, model);
    if (!entry)
        return;
    entry->min_memory_mib = min_memory_mib;
    library_read_sharing(sharing, &entry->sharing, &request->fault);
}

void berth_request_add_shares(berth_request *request, int count, const char *model,
                              int64_t memory_mib, int cores_percent)
{
    struct entry *entry = add_entry(request, count, model);
    if (!entry)
        return;
    entry->sharing = SHARING_HAMI;
    entry->memory_mib = memory_mib;
    entry->cores_percent = cores_percent;
}
