/* Recording the cards that workloads already hold.
 *
 * Every card that can be recorded is, even if another of the same workload cannot: left out, it
 * would look free. A later adoption adds what has become possible, and none frees a card. */
#include "ledger/adoption.h"

#include "ledger/adopted_card.h"
#include "ledger/allocations.h"
#include "ledger/fingerprint.h"
#include "ledger/lifecycle.h"
#include "ledger/trial.h"
#include "model/text.h"

/* Whether a placement that is not charged could be, as far as its cards go. */
static bool has_room(struct fleet *fleet, struct placement *placement, struct status *status)
{
    if (!fleet_knows(fleet, placement, status) ||
        !placement_has_room(placement, fleet_find_host(fleet, placement->host_name), status))
        return false;
    fleet_charge(fleet, placement);
    bool is_doubled = trial_is_doubled(placement, status);
    fleet_uncharge(fleet, placement);
    return !is_doubled;
}

static bool record(struct operation *op, struct allocation *before, const char *id,
                   struct request *request, const struct placement *placement)
{
    struct allocation *after =
        before ? lifecycle_clone(before, request) : allocation_new(id, request);
    if (after) {
        struct placement only = *placement;
        only.instance = before ? before->placements.items[0].instance : 0;
        after->placements = placements_copy(&after->arena, &(struct placements){&only, 1});
    }
    if (!before)
        lessons_add(&op->ledger->lessons, id, request);
    return lifecycle_apply(op, (struct transition){STEP_ADOPT, .before = before, .after = after});
}

static bool can_be_rewritten(const struct allocation *allocation, struct status *status)
{
    return lifecycle_allows(STEP_ADOPT, allocation, status) &&
           (allocation->placements.count == 1 ||
            status_fail(status, STATUS_ID_CONFLICT, "%s has several instances", allocation->id));
}

/* One workload's adoption as it takes shape. */
struct draft {
    struct operation *op;
    const struct host *host;
    struct allocation *before;    /* NULL for a new id */
    const struct placement *held; /* its placement on the host */
    struct request *request;      /* unprepared while entries are added */
    struct placement placement;   /* what is held, then what is added */
    bool is_seen[LIMIT_DEVICES];  /* by grant: the workload has it */
    struct grant grants[LIMIT_DEVICES];
    char conflict[STATUS_DETAIL_SIZE];
};

static void note_conflict(struct draft *draft, const struct status *why)
{
    text_append(draft->conflict, sizeof draft->conflict, "%s%s", *draft->conflict ? "; " : "",
                why->detail);
}

static void name_a_holder(const struct draft *draft, const struct device *device,
                          struct status *why)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &draft->host->tenants, on_host) {
        for (size_t i = 0; i < tenant->grant_count; i++) {
            if (tenant->grants[i].device == device) {
                status_set(why, why->code, "%s (held by %s)", why->detail, tenant->allocation->id);
                return;
            }
        }
    }
}

/* The grant is tried with those before it, since cards of one IOMMU group go only together. */
static bool can_add(struct draft *draft, const struct grant *grant, struct status *why)
{
    struct placement *placement = &draft->placement;
    if (draft->before && !can_be_rewritten(draft->before, why))
        return false;
    if (placement->grant_count == LIMIT_DEVICES)
        return status_fail(why, STATUS_INVALID, "it has more than %d devices", LIMIT_DEVICES);
    struct placement trial = *placement;
    trial.grants[trial.grant_count++] = *grant;
    if (draft->before)
        trial_uncharge(draft->op->fleet, &draft->before->placements);
    bool fits = has_room(draft->op->fleet, &trial, why);
    if (!fits)
        name_a_holder(draft, grant->device, why);
    if (draft->before)
        trial_restore(draft->op->fleet, draft->before);
    return fits;
}

static void add_device(struct draft *draft, const struct adopted_device *wanted)
{
    struct placement *placement = &draft->placement;
    struct grant grant;
    struct status why;
    if (!adopted_card_find(draft->host, wanted, &grant, &why)) {
        note_conflict(draft, &why);
        return;
    }
    for (size_t i = 0; i < placement->grant_count; i++) {
        if (adopted_card_is_same(&placement->grants[i], &grant)) {
            draft->is_seen[i] = true;
            return;
        }
    }
    if (!can_add(draft, &grant, &why)) {
        note_conflict(draft, &why);
        return;
    }
    adopted_card_enter(draft->request, placement, &grant);
    draft->is_seen[placement->grant_count] = true;
    placement->grants[placement->grant_count++] = grant;
}

static void note_unseen(struct draft *draft)
{
    for (size_t i = 0; i < draft->placement.grant_count; i++) {
        struct status why;
        status_set(&why, STATUS_ID_CONFLICT, "it is booked with %s, which it does not have",
                   draft->grants[i].device_id);
        if (!draft->is_seen[i])
            note_conflict(draft, &why);
    }
}

static const struct placement *placement_on(const struct allocation *allocation,
                                            const struct host *host)
{
    const struct placement *tenant, *found = NULL;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (tenant->allocation == allocation && (!found || tenant->instance < found->instance))
            found = tenant;
    }
    return found;
}

static bool find_books(struct draft *draft, const struct adoption *adoption, struct status *why)
{
    const struct operation *op = draft->op;
    draft->host = fleet_find_host(op->fleet, adoption->host);
    if (!draft->host)
        return status_fail(why, STATUS_NOT_FOUND, "there is no host %s", adoption->host);
    draft->before = fleet_find_allocation(op->fleet, adoption->id);
    if (!draft->before)
        return true;
    if (!ledger_find(op->ledger, &(struct call){.project = op->call->project}, adoption->id, why))
        return false;
    draft->held = placement_on(draft->before, draft->host);
    if (!draft->held)
        return status_fail(why, STATUS_ID_CONFLICT, "it is booked on %s, not %s",
                           draft->before->placements.items[0].host_name, adoption->host);
    for (size_t i = 0; i < draft->held->grant_count; i++)
        draft->grants[draft->placement.grant_count++] = draft->held->grants[i];
    return true;
}

/* A known workload keeps its request, with entries for the cards that it has gained. */
static bool write_draft(struct draft *draft, const struct adoption *adoption,
                        const struct request *blank, bool *is_written)
{
    struct operation *op = draft->op;
    struct allocation *before = draft->before;
    draft->request = request_clone(before ? before->request : blank);
    if (!draft->request)
        return status_no_memory(op->status);
    draft->placement.request = blank;
    size_t held_count = draft->placement.grant_count;
    for (size_t i = 0; i < adoption->device_count; i++)
        add_device(draft, &adoption->devices[i]);
    note_unseen(draft);
    if (draft->placement.grant_count > held_count || (!before && !*draft->conflict)) {
        *is_written = true;
        return request_prepare(draft->request, op->status) &&
               record(op, before, adoption->id, draft->request, &draft->placement);
    }
    *is_written = before && before->state == ALLOCATION_RESERVED;
    return !*is_written ||
           lifecycle_apply(op, (struct transition){STEP_ADOPT, .before = before,
                                                   .after = allocation_clone(before)});
}

static void report_outcome(struct adoption_result *result, const char *id, bool is_written,
                           const char *conflict)
{
    struct arena *arena = &result->arena;
    if (is_written || !*conflict)
        names_add(is_written ? &result->adopted : &result->unchanged, arena, id);
    if (!*conflict)
        return;
    struct conflict *conflicts =
        arena_grow(arena, result->conflicts, result->conflict_count, sizeof *conflicts);
    if (!conflicts)
        return;
    result->conflicts = conflicts;
    conflicts[result->conflict_count++] =
        (struct conflict){arena_text(arena, id), arena_text(arena, conflict)};
}

/* Checks the fields, and makes a request of them that has no devices yet. */
static struct request *blank_request(const struct operation *op, const struct adoption *adoption)
{
    if (!text_require_name(adoption->id, "id", op->status) ||
        !text_require_name(adoption->host, "host", op->status))
        return NULL;
    for (size_t i = 0; i < adoption->device_count; i++) {
        if (!adopted_card_check(&adoption->devices[i], op->status)) {
            status_prefix(op->status, "devices[%zu].", i);
            return NULL;
        }
    }
    struct request *request = request_new();
    if (request) {
        request->cpu_milli = adoption->cpu_milli;
        request->memory_mib = adoption->memory_mib;
        request->movable = adoption->movable;
        request->project = arena_text(&request->arena, adoption->project);
        request->owner = arena_text(&request->arena, adoption->owner);
    }
    request = trial_prepare(request, op->status);
    struct request *confined = request ? ledger_confine(op->call, request, op->status) : NULL;
    request_free(request);
    return confined;
}

static bool adopt(struct operation *op, const struct adoption *adoption,
                  struct adoption_result *result)
{
    struct request *blank = blank_request(op, adoption);
    if (!blank)
        return false;
    struct draft draft = {.op = op, .placement.host_name = adoption->host};
    draft.placement.grants = draft.grants;
    struct status why;
    bool is_written = false, done = true;
    if (find_books(&draft, adoption, &why))
        done = write_draft(&draft, adoption, blank, &is_written);
    else
        note_conflict(&draft, &why);
    request_free(draft.request);
    request_free(blank);
    report_outcome(result, adoption->id, is_written, draft.conflict);
    return done && operation_got_memory(op, &result->arena);
}

bool ledger_adopt(struct ledger *ledger, const struct call *call, const struct adoption *adoptions,
                  size_t count, bool dry_run, struct adoption_result *result, struct status *status)
{
    struct operation op;
    if (!operation_begin(&op, ledger, call, status))
        return false;
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        done = adopt(&op, &adoptions[i], result);
        if (!done && status->code != STATUS_NO_MEMORY)
            status_prefix(status, "allocations[%zu].", i);
    }
    operation_end(&op, done && !dry_run);
    return done;
}

static bool check_grants(const struct request *request, const struct placement *placement,
                         struct status *status)
{
    if (request->instances != 1)
        return status_fail(status, STATUS_INVALID, "instances: an adoption has one");
    int32_t counts[LIMIT_ENTRIES] = {0};
    for (size_t i = 0; i < placement->grant_count; i++) {
        const struct grant *grant = &placement->grants[i];
        if (!number_check(grant->entry, 0, (int64_t)request->entry_count - 1, "request", status) ||
            !number_check(grant->memory_mib, 0, LIMIT_AMOUNT, "memory_mib", status) ||
            !number_check(grant->cores_percent, 0, CARD_CORES, "cores_percent", status))
            return false;
        counts[grant->entry]++;
    }
    for (size_t i = 0; i < request->entry_count; i++)
        if (counts[i] != request->entries[i].count)
            return status_fail(status, STATUS_INVALID, "devices[%zu].count: is %d, but %d are held",
                               i, request->entries[i].count, counts[i]);
    return true;
}

static bool adopt_placement(struct operation *op, const char *id, struct request *request,
                            struct placement *placement)
{
    struct allocation *before = fleet_find_allocation(op->fleet, id);
    if (!before)
        return has_room(op->fleet, placement, op->status) &&
               record(op, NULL, id, request, placement);
    if (!lifecycle_find(op, id))
        return false;
    if (!text_equal(before->request->owner, request->owner))
        return status_fail(op->status, STATUS_ID_CONFLICT, "%s has another owner", id);
    if (!can_be_rewritten(before, op->status))
        return false;
    if (digest_equal(fingerprint_placement(before->placements.items),
                     fingerprint_placement(placement)))
        return (before->state == ALLOCATION_ACTIVE && request_equal(before->request, request)) ||
               record(op, before, id, request, placement);
    trial_uncharge(op->fleet, &before->placements);
    bool fits = has_room(op->fleet, placement, op->status);
    trial_restore(op->fleet, before);
    return fits && record(op, before, id, request, placement);
}

const struct allocation *ledger_adopt_placement(struct ledger *ledger, const struct call *call,
                                                const char *id, struct request *request,
                                                const struct placement *placement,
                                                struct status *status)
{
    struct operation op;
    if (!operation_begin(&op, ledger, call, status) || !text_require_name(id, "id", status) ||
        !check_grants(request, placement, status))
        return NULL;
    struct arena arena = {0};
    struct placement copy = placement_copy(&arena, placement);
    copy.request = request = ledger_confine(call, request, status);
    bool done =
        request && operation_got_memory(&op, &arena) && adopt_placement(&op, id, request, &copy);
    request_free(request);
    arena_clear(&arena);
    return lifecycle_end(&op, id, done);
}
