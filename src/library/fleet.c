/* The public fleet: the model's fleet with a placer. */
#include <stdlib.h>

#include "library/objects.h"
#include "model/limits.h"
#include "model/text.h"

struct berth_fleet {
    struct fleet *fleet;
    struct placer *placer;
    struct status status;
    struct arena arena; /* for the predicates */
};

struct added_predicate {
    berth_predicate *accepts;
    void *context;
};

berth_fleet *berth_fleet_new(void)
{
    berth_fleet *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    const struct policies policies = policies_default();
    self->fleet = fleet_new();
    self->placer = self->fleet ? placer_new(self->fleet, &policies) : NULL;
    if (self->placer)
        return self;
    berth_fleet_free(self);
    return NULL;
}

void berth_fleet_free(berth_fleet *fleet)
{
    if (!fleet)
        return;
    placer_free(fleet->placer);
    fleet_free(fleet->fleet);
    arena_clear(&fleet->arena);
    free(fleet);
}

const char *berth_fleet_error(const berth_fleet *fleet)
{
    return fleet->status.detail;
}

static berth_result result_of(berth_fleet *fleet, bool done)
{
    if (done) {
        fleet->status.code = STATUS_OK;
        fleet->status.detail[0] = '\0';
        return BERTH_OK;
    }
    switch (fleet->status.code) {
    case STATUS_NO_FIT:
        return BERTH_NO_FIT;
    case STATUS_SEARCH_LIMIT:
        return BERTH_SEARCH_LIMIT;
    case STATUS_NO_MEMORY:
        return BERTH_NO_MEMORY;
    default:
        return BERTH_INVALID;
    }
}

/* Reports what went wrong while an object was built; `fault` is NULL if it never was. */
static bool was_built(berth_fleet *fleet, const struct status *fault, const struct arena *arena)
{
    if (!fault || arena->failed)
        return status_no_memory(&fleet->status);
    fleet->status = *fault;
    return fault->code == STATUS_OK;
}

berth_result berth_fleet_add_host(berth_fleet *fleet, const berth_host *host)
{
    if (!was_built(fleet, host ? host->fault : NULL, host ? &host->host->arena : NULL))
        return result_of(fleet, false);
    struct status *status = &fleet->status;
    struct host *copy = host_clone(host->host);
    bool added = copy ? host_prepare(copy, status) : status_no_memory(status);
    if (added && fleet_find_host(fleet->fleet, copy->name))
        added = status_fail(status, STATUS_INVALID, "there is already a host %s", copy->name);
    if (added)
        fleet_put_host(fleet->fleet, copy);
    else
        host_free(copy);
    return result_of(fleet, added);
}

berth_result berth_fleet_count(berth_fleet *fleet, const char *host, const char *sharing,
                               int64_t min_memory_mib, size_t *count)
{
    struct entry entry = {.type = "gpu", .min_memory_mib = min_memory_mib};
    fleet->status.code = STATUS_OK;
    if (!library_read_sharing(sharing, &entry.sharing, &fleet->status) ||
        !number_check(min_memory_mib, 0, LIMIT_AMOUNT, "min_memory_mib", &fleet->status))
        return result_of(fleet, false);
    const struct host *at =
        host ? fleet_find_host(fleet->fleet, host) : fleet_host_after(fleet->fleet, NULL);
    if (host && !at)
        return result_of(
            fleet, status_fail(&fleet->status, STATUS_NOT_FOUND, "there is no host %s", host));
    for (*count = 0; at; at = host ? NULL : fleet_next_host(at))
        *count += placer_count(&entry, at);
    return result_of(fleet, true);
}

static bool ask_predicate(void *context, const struct request *request, const struct host *host,
                          char *reason, size_t reason_size)
{
    (void)request;
    const struct added_predicate *predicate = context;
    const berth_host view = {(struct host *)host, NULL};
    return predicate->accepts(predicate->context, &view, reason, reason_size);
}

berth_result berth_fleet_add_predicate(berth_fleet *fleet, const char *name,
                                       berth_predicate *predicate, void *context)
{
    if (!text_require_name(name, "name", &fleet->status))
        return result_of(fleet, false);
    if (!predicate)
        return result_of(fleet,
                         status_fail(&fleet->status, STATUS_INVALID, "predicate: is required"));
    const struct added_predicate added = {predicate, context};
    const struct custom_predicate custom = {arena_text(&fleet->arena, name), ask_predicate,
                                            arena_copy(&fleet->arena, &added, 1, sizeof added)};
    return result_of(fleet, custom.name && custom.context
                                ? placer_add_predicate(fleet->placer, &custom, &fleet->status)
                                : status_no_memory(&fleet->status));
}

/* A copy, so that the caller can go on changing its own. */
static struct request *prepare(berth_fleet *fleet, const berth_request *request)
{
    if (!was_built(fleet, request ? &request->fault : NULL,
                   request ? &request->request->arena : NULL))
        return NULL;
    struct request *copy = request_clone(request->request);
    if (copy ? request_prepare(copy, &fleet->status) : status_no_memory(&fleet->status))
        return copy;
    request_free(copy);
    return NULL;
}

/* A ranking may outlive the fleet, which holds the names of added predicates. */
static bool own_names(struct report *report, struct status *status)
{
    for (size_t i = 0; i < report->rejection_count; i++)
        report->rejections[i].predicate =
            arena_text(&report->arena, report->rejections[i].predicate);
    return !report->arena.failed || status_no_memory(status);
}

berth_result berth_fleet_rank(berth_fleet *fleet, const berth_request *request, size_t limit,
                              berth_ranking **ranking)
{
    struct request *prepared = prepare(fleet, request);
    if (!prepared)
        return result_of(fleet, false);
    struct status *status = &fleet->status;
    berth_ranking *made = calloc(1, sizeof *made);
    bool ranked = made ? placer_rank(fleet->placer, prepared, limit, &made->report, status) &&
                             own_names(&made->report, status)
                       : status_no_memory(status);
    if (ranked)
        *ranking = made;
    else
        berth_ranking_free(made);
    request_free(prepared);
    return result_of(fleet, ranked);
}

static bool allocate(berth_fleet *fleet, const char *id, struct request *request)
{
    struct status *status = &fleet->status;
    if (!text_require_name(id, "id", status))
        return false;
    if (fleet_find_allocation(fleet->fleet, id))
        return status_fail(status, STATUS_ID_CONFLICT, "there is already an allocation %s", id);
    struct allocation *allocation = allocation_new(id, request);
    if (!allocation)
        return status_no_memory(status);
    bool placed =
        placer_decide(fleet->placer, request, &allocation->arena, &allocation->placements, status);
    if (placed)
        fleet_add_allocation(fleet->fleet, allocation);
    else
        allocation_free(allocation);
    if (!placed && status->code == STATUS_NO_FIT) {
        struct report report = {0};
        placer_explain(fleet->placer, request, &report, status);
        arena_clear(&report.arena);
    }
    if (placed || status->code == STATUS_NO_FIT)
        placer_learn(fleet->placer, id, request);
    return placed;
}

berth_result berth_fleet_allocate(berth_fleet *fleet, const char *id, const berth_request *request)
{
    struct request *prepared = prepare(fleet, request);
    bool placed = prepared && allocate(fleet, id, prepared);
    request_free(prepared);
    return result_of(fleet, placed);
}

berth_result berth_fleet_release(berth_fleet *fleet, const char *id)
{
    if (!text_require_name(id, "id", &fleet->status))
        return result_of(fleet, false);
    struct allocation *allocation = fleet_find_allocation(fleet->fleet, id);
    if (!allocation)
        return result_of(
            fleet, status_fail(&fleet->status, STATUS_NOT_FOUND, "there is no allocation %s", id));
    fleet_remove_allocation(fleet->fleet, allocation);
    allocation_free(allocation);
    return result_of(fleet, true);
}
