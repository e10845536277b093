/* Where a pod can have its claims. All that lack devices are asked for in one request. */
#include <stdlib.h>

#include "model/text.h"
#include "platforms/kubernetes/adapter/dra/state.h"

enum {
    CONSUMER_LIMIT = 256 /* Kubernetes', for a claim */
};

/* With the released rbac.yaml and scheduler.yaml, kube-scheduler allocates such a pod's claims. */
static bool leaves_claims_alone(const struct kube *kube, const struct kube_pod *pod)
{
    return pod->claim_count == 0 || (dra_is_absent(kube) && pod->wants_gpus);
}

const char *dra_reason_to_wait(struct kube *kube, const struct kube_pod *pod)
{
    if (pod->claim_count == 0 || dra_is_absent(kube))
        return NULL;
    if (!dra_is_ready(kube))
        return "the cluster's ResourceClaims have not been listed yet";
    /* It would miss what another scheduler allocates, and devices that have gone. */
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++)
        if (kube->dra->objects[kind].watch.is_failing)
            return "berthd cannot watch the cluster's ResourceClaims or devices; see its log";
    if (!kube->dra->is_reviewed)
        dra_books_tick(kube);
    return kube_table_find(&kube->dra->reservations, pod->id)
               ? "the pod's last bind has not ended yet"
               : NULL;
}

static const struct dra_class *find_class(void *kube, const char *name)
{
    const struct dra_record *record = dra_find(kube, DRA_CLASSES, "", name);
    return record ? record->class : NULL;
}

/* NULL, or what follows the claim's name in a reason. */
static const char *find_fault(struct kube *kube, const struct kube_pod *pod,
                              const struct kube_pod_claim *named, const struct dra_record *record)
{
    if (!record)
        return named->name ? "does not exist" : "has not been made from its template yet";
    const struct dra_claim *claim = record->claim;
    if (claim->is_deleted)
        return "is being deleted";
    if (named->is_from_template && !text_equal(claim->owner_uid, pod->uid))
        return "was made for another pod";
    if (claim->consumers.count >= CONSUMER_LIMIT &&
        !names_contain_unsettled(&claim->consumers, pod->uid))
        return "has as many pods as a claim can";
    if (claim->selects_nodes && !claim->node)
        return "is not allocated on one node, and Berth does not support network-attached pools";
    if (!claim->is_allocated && !record->written_generation && kube_find_held(kube, claim->id))
        return "is giving back the devices of a bind that failed";
    return NULL;
}

static const char *pin(struct dra_needs *needs, const struct dra_claim *claim, const char *node)
{
    struct arena *arena = needs->demand.arena;
    if (needs->node && !text_equal(needs->node, node))
        return arena_format(arena, "%s, and claim %s on %s", needs->node_reason, claim->name, node);
    needs->node = arena_text(arena, node);
    needs->node_reason = arena_format(arena, "claim %s is allocated on %s", claim->name, node);
    return NULL;
}

static const char *add_need(struct kube *kube, const struct kube_pod *pod,
                            const struct kube_pod_claim *named,
                            const struct dra_catalogue *catalogue, struct dra_needs *needs)
{
    struct dra_record *record =
        named->name ? dra_find(kube, DRA_CLAIMS, pod->namespace_name, named->name) : NULL;
    const char *fault = find_fault(kube, pod, named, record);
    if (fault || !record)
        return arena_format(needs->demand.arena, "claim %s %s",
                            named->name ? named->name : named->alias, fault);
    for (size_t i = 0; i < needs->count; i++)
        if (needs->claims[i].record == record)
            return NULL;
    const struct dra_claim *claim = record->claim;
    const struct allocation *held = kube_find_held(kube, claim->id);
    bool lacks_devices = !claim->is_allocated && !held;
    needs->claims[needs->count++] = (struct dra_need){record, lacks_devices};
    if (lacks_devices)
        return dra_demand_add(&needs->demand, claim, catalogue);
    const char *node = claim->is_allocated ? claim->node : held->placements.items[0].host_name;
    return node ? pin(needs, claim, node) : NULL;
}

struct dra_needs dra_needs_of(struct kube *kube, const struct kube_pod *pod, struct arena *arena)
{
    struct dra_needs needs = {.demand.arena = arena, .obstacle = pod->fault};
    if (leaves_claims_alone(kube, pod))
        return (struct dra_needs){.demand.arena = arena};
    if (dra_is_absent(kube))
        needs.obstacle = "berthd cannot read the cluster's ResourceClaims; see its log";
    else if (pod->gang)
        needs.obstacle = "Berth does not support ResourceClaims in a gang";
    if (needs.obstacle)
        return needs;
    struct dra_catalogue catalogue = {.find_class = find_class, .context = kube};
    catalogue.far_slices = dra_slices_of(kube, "", &catalogue.far_slice_count, arena);
    needs.claims = arena_array(arena, pod->claim_count, sizeof *needs.claims);
    for (size_t i = 0; !arena->failed && !needs.obstacle && i < pod->claim_count; i++)
        needs.obstacle = add_need(kube, pod, &pod->claims[i], &catalogue, &needs);
    if (arena->failed)
        needs.obstacle = "out of memory";
    return needs;
}

struct request *dra_request_new(const struct kube_pod *pod, bool is_first)
{
    struct request *request = kube_request_new(pod);
    if (!request)
        return NULL;
    request->cpu_milli = request->memory_mib = 0; /* a claim can outlast the pod */
    request->policy = pod->policy;
    if (!is_first || pod->wants_gpus)
        request->use_count = 0;
    return request;
}

/* NULL, or why no way on the node needs to be tried. */
static const char *begin_node(struct kube *kube, struct dra_needs *needs, const char *node,
                              struct dra_ways *ways)
{
    const struct host *host = fleet_find_host(ledger_fleet(kube->ledger), node);
    if (needs->obstacle)
        return needs->obstacle;
    if (needs->node && !text_equal(needs->node, node))
        return needs->node_reason;
    if (needs->demand.slot_count == 0)
        return needs->node && host && host->cordoned ? "it is cordoned" : NULL;
    size_t count;
    const struct dra_slice **slices = dra_slices_of(kube, node, &count, needs->demand.arena);
    *ways = dra_ways_begin(&needs->demand, dra_offer_of(slices, count, needs->demand.arena), host);
    return NULL;
}

/* The request of the next way, or else NULL. `*reason` is why the node is refused so far. */
static struct request *next_request(struct kube *kube, const struct kube_pod *pod,
                                    struct dra_ways *ways, const char **reason)
{
    if (!dra_ways_next(ways)) {
        *reason = *reason && !ways->is_cut_short ? *reason : ways->reason;
        return NULL;
    }
    struct status status = {STATUS_NO_MEMORY, "out of memory"};
    struct request *request = dra_request_new(pod, true);
    if (request)
        dra_ways_ask(ways, request);
    bool is_valid = request && request_prepare(request, &status) &&
                    fleet_knows_request(ledger_fleet(kube->ledger), request, &status);
    const char *bar = is_valid ? dra_bars_claims(kube, ways->host, request->gpu_count > 0)
                               : arena_text(ways->demand->arena, status.detail);
    if (is_valid && !bar)
        return request;
    *reason = bar ? bar : "out of memory";
    request_free(request);
    return NULL;
}

/* A node that has a way left to try. */
struct open_case {
    struct kube_fit *result;
    struct dra_ways ways;
    struct request *request; /* of that way */
    struct digest digest;
};

static int order_cases(const void *a, const void *b)
{
    return digest_compare(((const struct open_case *)a)->digest,
                          ((const struct open_case *)b)->digest);
}

/* A node keeps the reason of its first way. */
static bool ask_placer(struct kube *kube, struct open_case *cases, size_t count,
                       struct arena *arena, struct status *status)
{
    struct host_answer *answers = arena_array(arena, count, sizeof *answers);
    if (!answers)
        return status_no_memory(status);
    for (size_t i = 0; i < count; i++)
        answers[i].host = cases[i].ways.host;
    if (!placer_ask_hosts(ledger_placer(kube->ledger), cases[0].request, answers, count, arena,
                          status))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct rejection *rejection = &answers[i].rejection;
        if (answers[i].fits)
            *cases[i].result = (struct kube_fit){.rank = answers[i].rank};
        else if (!cases[i].result->reason)
            *cases[i].result =
                (struct kube_fit){.reason = rejection->example, .predicate = rejection->predicate};
    }
    return true;
}

/* Tries the next way of each case, those with equal requests together, and keeps the cases that
 * were refused. */
static bool try_round(struct kube *kube, const struct kube_pod *pod, struct open_case *cases,
                      size_t *count, struct arena *arena, struct status *status)
{
    size_t asked = 0;
    for (size_t i = 0; i < *count; i++) {
        struct open_case next = cases[i];
        next.request = next_request(kube, pod, &next.ways, &next.result->reason);
        if (!next.request)
            continue;
        next.digest = request_digest(next.request);
        cases[asked++] = next;
    }
    qsort(cases, asked, sizeof *cases, order_cases);
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < asked; first = end) {
        while (end < asked && digest_equal(cases[end].digest, cases[first].digest))
            end++;
        ok = ask_placer(kube, &cases[first], end - first, arena, status);
    }
    *count = 0;
    for (size_t i = 0; i < asked; i++) {
        request_free(cases[i].request);
        if (cases[i].result->reason)
            cases[(*count)++] = cases[i];
    }
    return ok;
}

/* The results start zeroed. */
static bool judge(struct kube *kube, const struct kube_pod *pod, struct dra_needs *needs,
                  const struct names *nodes, struct kube_fit *results, struct status *status)
{
    struct arena *arena = needs->demand.arena;
    struct open_case *cases = arena_array(arena, nodes->count + 1, sizeof *cases);
    size_t count = 0;
    for (size_t i = 0; cases && i < nodes->count; i++) {
        cases[count].result = &results[i];
        results[i].reason = begin_node(kube, needs, nodes->items[i], &cases[count].ways);
        count += !results[i].reason && needs->demand.slot_count;
    }
    bool ok = true;
    placer_begin_request(ledger_placer(kube->ledger));
    while (ok && count > 0)
        ok = try_round(kube, pod, cases, &count, arena, status);
    placer_end_request(ledger_placer(kube->ledger));
    for (size_t i = 0; i < nodes->count; i++)
        results[i].is_hopeless = results[i].reason != NULL; /* no pod is evicted for a claim */
    return ok && (!arena->failed || status_no_memory(status));
}

bool dra_judge(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
               struct kube_fit *results, struct arena *arena, struct status *status)
{
    struct dra_needs needs = dra_needs_of(kube, pod, arena);
    return judge(kube, pod, &needs, nodes, results, status);
}

static bool has_open_device(const struct host *host)
{
    for (size_t i = 0; host && i < host->device_count; i++)
        if (device_is_open(&host->devices[i]))
            return host_label(host, DRA_LABEL) != NULL;
    return false;
}

void dra_find_room(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
                   struct kube_names *room, size_t *looks)
{
    struct arena arena = {0};
    struct dra_needs needs = dra_needs_of(kube, pod, &arena);
    struct names open = {arena_array(&arena, nodes->count + 1, sizeof(void *)), 0};
    for (size_t i = 0; open.items && !needs.obstacle && i < nodes->count; i++)
        if (!needs.demand.slot_count ||
            has_open_device(fleet_find_host(ledger_fleet(kube->ledger), nodes->items[i])))
            open.items[open.count++] = nodes->items[i];
    *looks += 1 + open.count + nodes->count / 32;
    struct kube_fit *results = arena_array(&arena, open.count + 1, sizeof *results);
    if (results && judge(kube, pod, &needs, &open, results, &(struct status){0}))
        for (size_t i = 0; i < open.count; i++)
            if (!results[i].reason)
                kube_names_add(room, open.items[i]);
    arena_clear(&arena);
}

static bool decide(struct kube *kube, struct request *request, const char *node,
                   struct arena *arena, struct placement *placement, struct status *status)
{
    struct request *here = request_clone(request);
    if (!here)
        return status_no_memory(status);
    names_add(&here->hosts, &here->arena, node);
    struct placer *placer = ledger_placer(kube->ledger);
    struct placements placements;
    bool ok =
        request_prepare(here, status) && placer_decide(placer, here, arena, &placements, status);
    if (ok) {
        *placement = placement_copy(arena, &placements.items[0]);
    } else if (status->code == STATUS_NO_FIT) {
        struct report report = {0};
        placer_explain(placer, here, &report, status);
        arena_clear(&report.arena);
    }
    request_free(here);
    return ok;
}

bool dra_place(struct kube *kube, const struct kube_pod *pod, struct dra_needs *needs,
               const char *node, struct dra_ways *ways, struct placement *placement,
               struct status *status)
{
    struct arena *arena = needs->demand.arena;
    *ways = (struct dra_ways){.demand = &needs->demand};
    const char *reason = begin_node(kube, needs, node, ways);
    if (reason || needs->demand.slot_count == 0)
        return !reason || status_fail(status, STATUS_NO_FIT, "%s: %s", node, reason);
    for (struct request *request; (request = next_request(kube, pod, ways, &reason));) {
        bool fits = decide(kube, request, node, arena, placement, status);
        request_free(request);
        if (fits)
            return !arena->failed || status_no_memory(status);
        if (status->code != STATUS_NO_FIT)
            return false;
        reason = reason ? reason : arena_text(arena, status->detail);
    }
    return status_fail(status, STATUS_NO_FIT, "%s", reason ? reason : "out of memory");
}
