/* Keeps the claims' allocations equal to the cluster's, whoever made those.
 *
 * A claim that holds devices in the books but not in the cluster may have a write on its way, even
 * from an earlier run. Such a write is for one version of the claim only. So the claim is fenced by
 * giving it a new version, and released if it then still has no allocation. */
#include "ledger/adoption.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/adoption.h"
#include "platforms/kubernetes/adapter/dra/state.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

enum {
    RETRY_MS = 1000
};

static void mark_settled(struct dra_record *record)
{
    if (record->is_unsettled)
        LIST_REMOVE(record, among_unsettled);
    record->is_unsettled = false;
    record->failures = 0;
    kube_call_cancel(&record->fence);
}

void dra_unsettle(struct dra_record *record)
{
    if (!record->is_unsettled)
        LIST_INSERT_HEAD(&record->kube->dra->unsettled, record, among_unsettled);
    record->is_unsettled = true;
    record->due_ms = 0;
}

static bool is_far(struct kube *kube, const struct dra_result *result)
{
    for (struct dra_record *record = kube_table_from(&kube->dra->objects[DRA_SLICES].records, "/");
         record && *record->key == '/'; record = kube_table_next(&record->entry))
        if (text_equal(record->slice->driver, result->driver) &&
            text_equal(record->slice->pool, result->pool))
            return true;
    return false;
}

/* Of its devices on its node, settled. */
static struct names device_ids(struct kube *kube, const struct dra_claim *claim,
                               struct arena *arena)
{
    struct names ids = {0};
    for (size_t i = 0; claim->node && i < claim->result_count; i++) {
        const struct dra_result *result = &claim->results[i];
        if (!is_far(kube, result))
            names_add(
                &ids, arena,
                dra_device_id(result->driver, result->pool, result->device, claim->node).text);
    }
    if (!arena->failed)
        names_settle(&ids, SIZE_MAX, "results", &(struct status){0});
    return ids;
}

static bool holds_exactly(const struct allocation *held, const char *node, const struct names *ids)
{
    const struct placement *placement = &held->placements.items[0];
    bool is_same = text_equal(placement->host_name, node) && placement->grant_count == ids->count;
    for (size_t i = 0; is_same && i < placement->grant_count; i++)
        is_same = names_contain(ids, placement->grants[i].device_id);
    return is_same;
}

static bool describe_holding(const struct host *host, const struct names *ids,
                             struct request *request, struct placement *placement,
                             struct status *status)
{
    for (size_t i = 0; i < ids->count; i++) {
        const struct device *device = host ? host_find_device(host, ids->items[i]) : NULL;
        if (!device)
            return status_fail(status, STATUS_NOT_FOUND, "its host lacks %s", ids->items[i]);
        struct entry *entry = request_add_entry(request);
        if (!entry)
            return status_no_memory(status);
        entry->type = arena_text(&request->arena, device->type);
        names_add(&entry->ids, &request->arena, device->id);
        struct share share = entry_share(entry, device);
        placement->grants[placement->grant_count++] =
            (struct grant){.device_id = ids->items[i],
                           .entry = (int32_t)i,
                           .sharing = SHARING_EXCLUSIVE,
                           .memory_mib = share.memory_mib,
                           .cores_percent = share.cores_percent};
    }
    return request_prepare(request, status);
}

static bool enter(struct kube *kube, const struct dra_claim *claim, const struct names *ids,
                  struct arena *arena, struct status *status)
{
    struct placement placement = {.host_name = claim->node,
                                  .grants = arena_array(arena, ids->count, sizeof(struct grant))};
    struct request *request =
        kube_request_new(&(struct kube_pod){.namespace_name = claim->namespace_name});
    const struct host *host = fleet_find_host(ledger_fleet(kube->ledger), claim->node);
    struct call call = kube_ledger_call(kube, NULL);
    bool ok = ((request && placement.grants) || status_no_memory(status)) &&
              describe_holding(host, ids, request, &placement, status) &&
              ledger_adopt_placement(kube->ledger, &call, claim->id, request, &placement, status);
    kube_note_change(kube, ok ? NULL : status);
    request_free(request);
    return ok;
}

static bool adopt(struct kube *kube, const struct dra_claim *claim, struct status *status)
{
    struct arena arena = {0};
    struct names ids = device_ids(kube, claim, &arena);
    const struct allocation *held = kube_find_held(kube, claim->id);
    bool ok = !arena.failed || status_no_memory(status);
    if (ok && !(held && holds_exactly(held, claim->node, &ids))) {
        kube_release(kube, claim->id, 0, "the claim was given other devices");
        ok = ids.count == 0 || enter(kube, claim, &ids, &arena, status);
    }
    arena_clear(&arena);
    return ok;
}

/* Whatever else the answer shows, the watch will too. */
static void was_fenced(void *context, const struct kube_reply *reply)
{
    struct dra_record *record = context;
    if (reply->problem || record->claim->is_allocated ||
        json_present(json_get(json_get(reply->body, "status"), "allocation")))
        return;
    kube_release(record->kube, record->claim->id, 0, "the claim was never allocated");
    mark_settled(record);
}

static void was_read_to_fence(void *context, const struct kube_reply *reply)
{
    struct dra_record *record = context;
    const struct dra_claim *claim = record->claim;
    record->fence.done = was_fenced;
    dra_put_amended(record->kube, &record->fence, reply, claim->namespace_name, claim->name,
                    (struct kube_amendment){claim->uid, .annotation = "berth/touched",
                                            .value = claim->version});
}

static void was_patched(void *context, const struct kube_reply *reply)
{
    struct dra_record *record = context;
    if (!dra_takes_no_patch(reply)) {
        was_fenced(record, reply);
        return;
    }
    record->fence.done = was_read_to_fence;
    kube_api_call_protobuf(record->kube->api, &record->fence, NULL, DRA_CLAIM_PATH,
                           record->claim->namespace_name, record->claim->name);
}

static void fence(struct dra_record *record)
{
    struct kube *kube = record->kube;
    const struct dra_claim *claim = record->claim;
    struct json_writer patch = {0};
    json_begin_object(&patch, NULL);
    json_begin_object(&patch, "metadata");
    json_put_text(&patch, "uid", claim->uid);
    json_begin_object(&patch, "annotations");
    json_put_text(&patch, "berth/touched", claim->version); /* which it cannot have had yet */
    json_end_object(&patch);
    json_end_object(&patch);
    json_end_object(&patch);
    record->fence = (struct kube_call){.done = was_patched, .context = record};
    kube_api_call(kube->api, &record->fence, "PATCH", &patch, DRA_CLAIM_PATH, claim->namespace_name,
                  claim->name);
}

/* News of a claim can come before that of its slices or of the claim before it, so only a second
 * failure is logged. */
static void settle(struct dra_record *record)
{
    struct kube *kube = record->kube;
    const struct dra_claim *claim = record->claim;
    struct status status;
    record->due_ms = kube_now_ms(kube) + RETRY_MS;
    if (claim->is_allocated) {
        if (adopt(kube, claim, &status))
            mark_settled(record);
        else if (record->failures < 2 && ++record->failures == 2)
            log_warning("kubernetes: node %s gives out no devices while claim %s cannot be "
                        "adopted: %s",
                        claim->node, record->key, status.detail);
    } else if (record->written_generation || !kube_find_held(kube, claim->id)) {
        mark_settled(record);
    } else if (!kube_writes(kube)) {
        kube_release(kube, claim->id, 0, "the claim is not allocated");
        mark_settled(record);
    } else if (!record->fence.api) {
        fence(record);
    }
}

void dra_claim_changed(struct dra_record *record, const struct dra_claim *old)
{
    struct kube *kube = record->kube;
    const struct dra_claim *claim = record->claim;
    bool has_gone = old && (!claim || !text_equal(old->uid, claim->uid));
    bool has_ended = has_gone || (old && old->is_allocated && !claim->is_allocated);
    if (has_ended)
        mark_settled(record);
    if (has_ended || (claim && claim->is_allocated))
        record->written_generation = 0;
    if (has_ended && kube->dra->is_running)
        kube_release(kube, old->id, 0, has_gone ? "the claim is gone" : "the claim was released");
    if (!claim)
        return;
    dra_unsettle(record);
    if (dra_is_ready(kube))
        settle(record);
}

void dra_take_census(struct kube *kube, struct names *ids, struct arena *arena)
{
    kube->dra->is_reviewed = false;
    for (const struct allocation *held =
             fleet_allocation_after(ledger_fleet(kube->ledger), DRA_ID_PREFIX);
         held && dra_is_claim_id(held->id); held = fleet_next_allocation(held))
        if (held->state != ALLOCATION_QUEUED && text_equal(held->request->owner, KUBE_OWNER))
            names_add(ids, arena, held->id);
}

static void review(struct kube *kube)
{
    struct kube_names listed = {0}, held = {0};
    dra_take_census(kube, &held.names, &held.arena);
    for (struct dra_record *record = kube_table_from(&kube->dra->objects[DRA_CLAIMS].records, "");
         record; record = kube_table_next(&record->entry)) {
        kube_names_add(&listed, record->claim->id);
        record->written_generation = 0; /* a list can have skipped the news of it */
        dra_unsettle(record);
    }
    kube->dra->is_reviewed = kube_names_settle(kube, &listed) && kube_names_settle(kube, &held);
    for (size_t i = 0; kube->dra->is_reviewed && i < held.names.count; i++)
        if (!names_contain(&listed.names, held.names.items[i]))
            kube_release(kube, held.names.items[i], 0, "the cluster no longer lists the claim");
    kube_names_clear(&listed);
    kube_names_clear(&held);
}

void dra_books_tick(struct kube *kube)
{
    if (!kube->dra->is_reviewed)
        review(kube);
    for (struct dra_record *record = LIST_FIRST(&kube->dra->unsettled), *next; record;
         record = next) {
        next = LIST_NEXT(record, among_unsettled);
        if (kube_now_ms(kube) >= record->due_ms)
            settle(record);
    }
}

void dra_restore_claims(struct kube *kube, const char *node)
{
    for (struct dra_record *record = kube_table_from(&kube->dra->objects[DRA_CLAIMS].records, "");
         record; record = kube_table_next(&record->entry)) {
        if (text_equal(record->claim->node, node) && !kube_find_held(kube, record->claim->id)) {
            dra_unsettle(record);
            settle(record);
        }
    }
}

static const char *find_unadopted(struct kube *kube, const struct host *host, bool only_gpus)
{
    const struct dra_record *record;
    LIST_FOREACH(record, &kube->dra->unsettled, among_unsettled) {
        const struct dra_claim *claim = record->claim;
        if (!record->failures || !text_equal(claim->node, host->name))
            continue;
        for (size_t i = 0; i < claim->result_count; i++)
            if (!only_gpus || dra_is_gpu(claim->results[i].driver))
                return "it has a claim whose devices Berth cannot enter; see berthd's log";
    }
    return NULL;
}

/* A card has one name for a device plugin and another for a driver, so while a node changes over,
 * what is held under the one looks free under the other. */
static bool holds_missing_gpus(const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        if (device->use.holders && device->missing && dra_is_gpu(device->id))
            return true;
    }
    return false;
}

static bool has_plugin_pods(const struct host *host)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host)
        if (tenant->allocation && tenant->request->metered_count &&
            !dra_is_claim_id(tenant->allocation->id))
            return true;
    return false;
}

const char *dra_bars_plugin(struct kube *kube, const struct host *host)
{
    if (text_equal(host_label(host, DRA_LABEL), "gpus"))
        return "it offers its GPUs only to ResourceClaims";
    if (holds_missing_gpus(host))
        return "a ResourceClaim still holds one of its GPUs";
    return kube->dra ? find_unadopted(kube, host, true) : NULL;
}

const char *dra_bars_claims(struct kube *kube, const struct host *host, bool wants_gpus)
{
    if (wants_gpus && (has_plugin_pods(host) || kube_has_unadopted(kube, host->name)))
        return "a pod still holds one of its GPUs from a device plugin";
    return find_unadopted(kube, host, false);
}
