#include "ledger/trial.h"

bool trial_decide(struct operation *op, const struct request *request, struct arena *arena,
                  struct placements *placements, struct report *report)
{
    const struct ledger_observer *observer = &op->ledger->options.observer;
    if (observer->decision_begins)
        observer->decision_begins(observer->context);
    bool placed = placer_decide(op->ledger->placer, request, arena, placements, op->status);
    if (!placed && op->status->code == STATUS_NO_FIT)
        placer_explain(op->ledger->placer, request, report, op->status);
    if (observer->decision_ends) {
        enum status_code outcome = placed ? STATUS_OK : op->status->code;
        size_t count = outcome == STATUS_NO_FIT ? report->rejection_count : 0;
        observer->decision_ends(observer->context, outcome,
                                count ? report->rejections[count - 1].predicate : NULL);
    }
    return placed;
}

static void trial_charge(struct fleet *fleet, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++)
        if (!placements->items[i].host)
            fleet_charge(fleet, &placements->items[i]);
}

void trial_uncharge(struct fleet *fleet, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++)
        if (placements->items[i].host)
            fleet_uncharge(fleet, &placements->items[i]);
}

/* A destination counts towards no quota, but the instance that has arrived there does. */
static void recharge_destination(struct fleet *fleet, const struct allocation *allocation,
                                 bool has_arrived)
{
    trial_uncharge(fleet, &allocation->destination);
    for (size_t i = 0; i < allocation->destination.count; i++)
        allocation->destination.items[i].is_destination = !has_arrived;
    trial_charge(fleet, &allocation->destination);
}

void trial_vacate(struct fleet *fleet, struct allocation *allocation, bool is_victim)
{
    if (is_victim) {
        trial_uncharge(fleet, &allocation->placements);
        trial_uncharge(fleet, &allocation->destination);
        return;
    }
    for (size_t i = 0; i < allocation->placements.count; i++) {
        struct placement *source = &allocation->placements.items[i];
        if (placements_find(&allocation->destination, source->instance))
            fleet_uncharge(fleet, source);
    }
    recharge_destination(fleet, allocation, true);
}

void trial_restore(struct fleet *fleet, struct allocation *allocation)
{
    trial_charge(fleet, &allocation->placements);
    recharge_destination(fleet, allocation, false);
}

/* Of the devices with one UUID a held one wins, so it is marked only if another is held too. */
bool trial_is_doubled(const struct placement *placement, struct status *status)
{
    for (size_t i = 0; i < placement->grant_count; i++)
        if (placement->grants[i].device->doubled)
            return !status_fail(status, STATUS_IN_USE, "%s is held under another host name",
                                placement->grants[i].device_id);
    return false;
}

static bool is_exceeded(const struct allowance *allowance)
{
    return allowance->limited && allowance->used > allowance->limit;
}

bool trial_exceeds_quota(const struct fleet *fleet, const char *project)
{
    const struct quota *quota = fleet_find_quota(fleet, project);
    if (!quota)
        return false;
    for (size_t i = 0; i < quota->model_count; i++)
        if (is_exceeded(&quota->models[i].cards))
            return true;
    return is_exceeded(&quota->cpu_milli) || is_exceeded(&quota->memory_mib) ||
           is_exceeded(&quota->share_memory_mib);
}

struct request *trial_prepare(struct request *clone, struct status *status)
{
    if (clone ? request_prepare(clone, status) : status_no_memory(status))
        return clone;
    request_free(clone);
    return NULL;
}
