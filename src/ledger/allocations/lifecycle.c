#include "ledger/allocations/lifecycle.h"

#include <inttypes.h>

#include "ledger/allocations.h"
#include "ledger/allocations/waiting.h"
#include "ledger/hosts/host_edit.h"
#include "ledger/time/queueing.h"
#include "model/text.h"

static bool prune_hosts(struct transaction *tx, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++)
        if (!host_edit_prune(tx, placements->items[i].host_name))
            return false;
    return true;
}

bool lifecycle_apply(struct transaction *tx, struct transition transition)
{
    const struct allocation *before = transition.before;
    if (!transition_record(tx, transition))
        return false;
    if (!before)
        return true;
    if (before->state == ALLOCATION_WAITING && !transition.after &&
        !waiting_spare_victims(tx, before))
        return false;
    return !transition_frees(transition.step) ||
           (prune_hosts(tx, &before->placements) && prune_hosts(tx, &before->destination) &&
            waiting_promote_after(tx, before));
}

/* To a caller that is confined to a project, those of others do not exist. */
static const struct allocation *find_visible(const struct fleet *fleet, const struct call *call,
                                             const char *id)
{
    const struct allocation *found = fleet_find_allocation(fleet, id);
    return found && request_is_of(found->request, call->project) ? found : NULL;
}

const char *ledger_name_evictor(const struct ledger *ledger, const struct call *call,
                                const struct allocation *victim)
{
    bool is_foreign = victim->evicted_by && call->project &&
                      !find_visible(ledger->fleet, call, victim->evicted_by);
    return is_foreign ? "another project" : victim->evicted_by;
}

static bool check_generation(const struct call *call, const struct allocation *allocation,
                             struct status *status)
{
    if (call->generation && call->generation != allocation->generation)
        return status_fail(status, STATUS_STALE_GENERATION,
                           "%s has generation %" PRId64 ", not %" PRId64, allocation->id,
                           allocation->generation, call->generation);
    return true;
}

const struct allocation *ledger_find(const struct ledger *ledger, const struct call *call,
                                     const char *id, struct status *status)
{
    const struct allocation *allocation = find_visible(ledger->fleet, call, id);
    if (!allocation)
        status_set(status, STATUS_NOT_FOUND, "there is no allocation %s", id);
    return allocation && check_generation(call, allocation, status) ? allocation : NULL;
}

struct allocation *lifecycle_find(const struct transaction *tx, const char *id)
{
    return (struct allocation *)ledger_find(tx->ledger, tx->call, id, tx->status);
}

/* Naming the server's default policy is the same as naming none. */
static bool is_repeat(const struct ledger *ledger, const struct request *old,
                      const struct request *request)
{
    enum policy usual = ledger->options.policies.default_policy;
    struct request respelt = *request;
    if (old->policy == POLICY_DEFAULT && request->policy == usual)
        respelt.policy = POLICY_DEFAULT;
    else if (old->policy == usual && request->policy == POLICY_DEFAULT)
        respelt.policy = usual;
    return request_equal(old, &respelt);
}

bool lifecycle_check_id(const struct transaction *tx, const char *id, const struct request *request,
                        bool *is_new)
{
    if (!text_require_name(id, "id", tx->status))
        return false;
    const struct allocation *existing = find_visible(tx->fleet, tx->call, id);
    *is_new = !fleet_find_allocation(tx->fleet, id);
    if (!existing && tx->call->generation)
        return status_fail(tx->status, STATUS_STALE_GENERATION, "there is no allocation %s", id);
    if (*is_new && !request_forbid_gang(request, tx->status))
        return false;
    if (!existing)
        return *is_new ? fleet_knows_request(tx->fleet, request, tx->status)
                       : status_fail(tx->status, STATUS_ID_CONFLICT,
                                     "the id %s is taken; choose another", id);
    if (!check_generation(tx->call, existing, tx->status))
        return false;
    return is_repeat(tx->ledger, existing->request, request) ||
           status_fail(tx->status, STATUS_ID_CONFLICT,
                       "%s is allocated for another request; amend or release it", id);
}

struct allocation *lifecycle_clone(const struct allocation *allocation, struct request *request)
{
    struct allocation *copy = allocation_clone(allocation);
    if (copy) {
        request_free(copy->request);
        copy->request = request_retain(request);
    }
    return copy;
}

const struct allocation *lifecycle_end(struct transaction *tx, const char *id, bool keep)
{
    if (!transaction_end(tx, keep))
        return NULL;
    queueing_serve(tx->ledger, tx->call->now);
    return fleet_find_allocation(tx->fleet, id);
}

struct request *prepare_or_free(struct request *clone, struct status *status)
{
    if (clone ? request_prepare(clone, status) : status_no_memory(status))
        return clone;
    request_free(clone);
    return NULL;
}

struct request *ledger_confine(const struct call *call, struct request *request,
                               struct status *status)
{
    if (request_is_of(request, call->project))
        return request_retain(request);
    if (request->project) {
        status_set(status, STATUS_FORBIDDEN, "project: this token is for %s only", call->project);
        return NULL;
    }
    struct request *copy = request_clone(request);
    if (copy)
        copy->project = arena_text(&copy->arena, call->project);
    return prepare_or_free(copy, status);
}
