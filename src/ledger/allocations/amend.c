/* Changing what an allocation asks for, where it is. */
#include "ledger/allocations.h"
#include "ledger/allocations/charges.h"
#include "ledger/allocations/lifecycle.h"
#include "model/text.h"
#include "placement/site/audit.h"

/* Leaving out the project or the owner must not slip a workload past its quota or its reconciling,
 * and a reservation needs a time to be renewed with. A client may know nothing of the terms in
 * time. */
static struct request *complete(const struct transaction *tx, const struct allocation *old,
                                const struct request *request)
{
    struct request *whole = request_clone(request);
    if (whole && !whole->project)
        whole->project = arena_text(&whole->arena, old->request->project);
    if (whole && !whole->owner)
        whole->owner = arena_text(&whole->arena, old->request->owner);
    if (whole && !whole->ttl_seconds &&
        (old->state == ALLOCATION_RESERVED || old->state == ALLOCATION_QUEUED))
        whole->ttl_seconds = old->request->ttl_seconds;
    if (whole && !whole->lease_seconds)
        whole->lease_seconds = old->request->lease_seconds;
    if (whole && !whole->booking)
        whole->booking = arena_text(&whole->arena, old->request->booking);
    if (whole && !whole->gang)
        whole->gang = arena_text(&whole->arena, old->request->gang);
    if (whole) {
        whole->gang_size = old->request->gang_size;
        whole->queue |= old->request->queue;
    }
    return prepare_or_free(whole, tx->status);
}

static bool keeps_terms_in_time(const struct request *old, const struct request *request,
                                struct status *status)
{
    if (request->lease_seconds != old->lease_seconds)
        return status_fail(status, STATUS_INVALID,
                           "lease_seconds: an amendment cannot change it; renew the allocation "
                           "once it has its cards");
    const char *changed = !text_equal(request->booking, old->booking) ? "booking"
                          : !text_equal(request->gang, old->gang)     ? "gang"
                          : request->queue != old->queue              ? "queue"
                                                                      : NULL;
    return !changed ||
           status_fail(status, STATUS_INVALID,
                       "%s: an amendment cannot change it; make a new request", changed);
}

/* An allocation may keep a chain, a resource or a booking that the site has given up since. */
static bool knows_what_is_new(const struct transaction *tx, const struct request *old,
                              const struct request *request)
{
    struct use uses[LIMIT_USES];
    struct request added = {.uses = uses};
    if (!text_equal(request->chain, old->chain))
        added.chain = request->chain;
    added.project = request->project;
    if (!text_equal(request->project, old->project))
        added.booking = request->booking;
    for (size_t i = 0; i < request->use_count; i++)
        if (request->uses[i].amount > request_use(old, request->uses[i].resource))
            uses[added.use_count++] = request->uses[i];
    return fleet_knows_request(tx->fleet, &added, tx->status);
}

static bool changes_only_terms(const struct request *old, const struct request *request)
{
    struct request same_terms = *request;
    same_terms.movable = old->movable;
    same_terms.priority = old->priority;
    same_terms.ttl_seconds = old->ttl_seconds;
    return request_equal(old, &same_terms);
}

/* A victim's cards are promised to the waiter, so the placer would pass over them as taken. */
static bool gains_no_card(const struct transaction *tx, const struct allocation *victim,
                          const struct placement *from, const struct placement *to)
{
    for (size_t i = 0; i < to->grant_count; i++)
        if (!placement_holds(from, &to->grants[i]))
            return status_fail(tx->status, STATUS_WRONG_STATE,
                               "%s is to leave for %s, so it cannot be given other cards",
                               victim->id, ledger_name_evictor(tx->ledger, tx->call, victim));
    return true;
}

/* Whether all but its cards stays as it is or falls. */
static bool asks_no_more(const struct request *old, const struct request *request)
{
    for (size_t i = 0; i < request->use_count; i++)
        if (request->uses[i].amount > request_use(old, request->uses[i].resource))
            return false;
    struct request rest = *request;
    rest.cpu_milli = old->cpu_milli;
    rest.memory_mib = old->memory_mib;
    rest.entries = old->entries;
    rest.entry_count = old->entry_count;
    rest.uses = old->uses;
    rest.use_count = old->use_count;
    return request->cpu_milli <= old->cpu_milli && request->memory_mib <= old->memory_mib &&
           request->priority == old->priority && changes_only_terms(old, &rest);
}

static struct card_use use_of_place(const struct placement *placement, const struct grant *place)
{
    struct card_use use = {0};
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        if (grant_same_place(grant, place))
            card_use_add(&use, &(struct share){.memory_mib = grant->memory_mib,
                                               .cores_percent = grant->cores_percent});
    }
    return use;
}

static bool holds_no_more(const struct placement *from, const struct placement *to)
{
    for (size_t i = 0; i < to->grant_count; i++) {
        const struct card_use had = use_of_place(from, &to->grants[i]),
                              has = use_of_place(to, &to->grants[i]);
        if (has.holders > had.holders || has.memory_mib > had.memory_mib ||
            has.cores_percent > had.cores_percent)
            return false;
    }
    return true;
}

/* One that is overdue, or older than its project's longest lease, must not grow in place of a new
 * request. */
static bool may_grow(const struct transaction *tx, const struct allocation *old,
                     const struct allocation *after)
{
    const struct quota *quota = fleet_find_quota(tx->fleet, after->request->project);
    for (size_t i = 0; i < old->placements.count; i++) {
        const struct placement *from = &old->placements.items[i];
        if (!holds_no_more(from, &after->placements.items[i]))
            return quota_allows_lease_end(quota, tx->fleet->now_ms, tenant_end(tx->fleet, from),
                                          tx->status);
    }
    return true;
}

/* Each instance is amended with those before it already in their new shape. */
static bool amend_instances(struct transaction *tx, struct allocation *old,
                            struct allocation *after, struct site_terms *site)
{
    struct placements amended = {after->placements.items, 0};
    bool fits = true;
    placer_begin_request(tx->ledger->placer);
    while (fits && amended.count < old->placements.count) {
        struct placement *from = &old->placements.items[amended.count];
        struct placement *to = &amended.items[amended.count];
        fleet_uncharge(tx->fleet, from);
        fits = placer_amend(tx->ledger->placer, after->request, from, site, &after->arena, to,
                            tx->status) &&
               transaction_got_memory(tx, &after->arena) &&
               (!old->evicted_by || gains_no_card(tx, old, from, to));
        if (fits) {
            to->instance = from->instance;
            to->request = after->request;
            to->until_ms = old->lease_ends_ms;
            fleet_charge(tx->fleet, to);
            amended.count++;
        }
    }
    placer_end_request(tx->ledger->placer);
    const char *project = after->request->project;
    if (fits && !text_equal(project, old->request->project) &&
        charges_exceeds_quota(tx->fleet, project))
        fits = status_fail(tx->status, STATUS_NO_FIT, "project %s would exceed its quota", project);
    charges_lift(tx->fleet, &amended);
    charges_restore(tx->fleet, old);
    return fits;
}

/* The site's rules that refuse the allocation where it is. */
static bool list_broken_rules(struct transaction *tx, const struct allocation *allocation,
                              const char *field, struct arena *arena, struct labels *broken)
{
    struct placement *all[2 * LIMIT_INSTANCES];
    struct changed_holders changed = {all, .field = field};
    for (struct placement *part; (part = allocation_part(allocation, changed.count));)
        all[changed.count++] = part;
    return audit_change(tx->fleet, &changed, arena, broken, tx->status);
}

/* A rule that it breaks already must not keep it from giving something back. */
static bool shrink_despite_rules(struct transaction *tx, struct allocation *old,
                                 struct allocation *after, struct site_terms *site,
                                 struct arena *arena)
{
    const struct status refusal = *tx->status;
    const char *rule = site->refused_by;
    if (!rule || !asks_no_more(old->request, after->request) ||
        !list_broken_rules(tx, old, NULL, arena, &site->waived) ||
        !labels_get(&site->waived, rule) || !amend_instances(tx, old, after, site))
        return false;
    *tx->status = refusal;
    site->refused_by = rule;
    for (size_t i = 0; i < old->placements.count; i++)
        if (!holds_no_more(&old->placements.items[i], &after->placements.items[i]))
            return false;
    *tx->status = (struct status){0};
    return true;
}

/* The placer is not asked about a priority alone, but a site's rule may read it. */
static bool may_have_priority(struct transaction *tx, const char *id, struct report *report)
{
    struct labels refusals = {0};
    if (!list_broken_rules(tx, fleet_find_allocation(tx->fleet, id), "request.priority",
                           &report->arena, &refusals))
        return false;
    if (refusals.count == 0)
        return true;
    status_set(tx->status, STATUS_NO_FIT, "%s: %s", refusals.items->key, refusals.items->value);
    transaction_report_refusal(tx, refusals.items->key, refusals.items->value, report);
    return false;
}

/* It keeps the time that it has waited, so it must not become another request. */
static bool amend_queued(struct transaction *tx, struct allocation *old, struct request *request,
                         struct report *report)
{
    if (!changes_only_terms(old->request, request))
        return status_fail(tx->status, STATUS_WRONG_STATE,
                           "%s is queued, so only its priority, movable and ttl_seconds can be "
                           "amended; release it and ask again",
                           old->id);
    if (queue_admits(tx->ledger->queue, request, tx->status))
        return lifecycle_apply(
            tx, (struct transition){STEP_RETERM, old, .after = lifecycle_clone(old, request)});
    if (tx->status->code == STATUS_NO_FIT)
        transaction_report_refusal(tx, "queue", tx->status->detail, report);
    return false;
}

static bool amend(struct transaction *tx, struct allocation *old, struct request *request,
                  struct report *report)
{
    if (request_equal(old->request, request))
        return true;
    if (old->state == ALLOCATION_QUEUED)
        return amend_queued(tx, old, request, report);
    enum step step = changes_only_terms(old->request, request) ? STEP_RETERM : STEP_AMEND;
    if (!keeps_terms_in_time(old->request, request, tx->status) ||
        !transition_allows(step, old, tx->status) || !knows_what_is_new(tx, old->request, request))
        return false;
    if ((size_t)request->instances != old->placements.count)
        return status_fail(tx->status, STATUS_INVALID,
                           "instances: %s has %zu, and an amendment cannot change that; release "
                           "an instance or allocate more",
                           old->id, old->placements.count);
    if (!quota_allows_terms(fleet_find_quota(tx->fleet, request->project),
                            text_equal(request->project, old->request->project) ? old->request
                                                                                : NULL,
                            request, tx->status)) {
        transaction_report_refusal(tx, "quota", tx->status->detail, report);
        return false;
    }
    struct allocation *after = lifecycle_clone(old, request);
    struct site_terms site = {0};
    if (after && step == STEP_AMEND && !amend_instances(tx, old, after, &site) &&
        !shrink_despite_rules(tx, old, after, &site, &report->arena)) {
        if (tx->status->code == STATUS_NO_FIT)
            transaction_report_refusal(tx, site.refused_by ? site.refused_by : "amend",
                                       tx->status->detail, report);
        allocation_free(after);
        return false;
    }
    if (after && step == STEP_AMEND && !may_grow(tx, old, after)) {
        transaction_report_refusal(tx, "quota", tx->status->detail, report);
        allocation_free(after);
        return false;
    }
    bool asks_rules = step == STEP_RETERM && request->priority != old->request->priority;
    return lifecycle_apply(tx, (struct transition){step, .before = old, .after = after}) &&
           (!asks_rules || may_have_priority(tx, old->id, report));
}

const struct allocation *ledger_amend(struct ledger *ledger, const struct call *call,
                                      const char *id, struct request *request,
                                      struct report *report, struct status *status)
{
    struct transaction tx;
    if (!transaction_begin_deciding(&tx, ledger, call, status))
        return NULL;
    struct allocation *old = lifecycle_find(&tx, id);
    struct request *confined = old ? ledger_confine(call, request, status) : NULL;
    struct request *whole = confined ? complete(&tx, old, confined) : NULL;
    bool done = whole && amend(&tx, old, whole, report);
    request_free(whole);
    request_free(confined);
    return lifecycle_end(&tx, id, done);
}
