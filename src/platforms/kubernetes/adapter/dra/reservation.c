/* A bind's writes to the pod's claims, one claim after another and each for one version only.
 *
 * A claim that this bind booked gets the finalizer, and then its allocation with the pod as its
 * consumer. Both go by the version that was judged, so no older news can follow them. Any other
 * claim is read, and gets the pod as one more consumer.
 *
 * If the pod is not bound, it is touched, so that no late Binding can take effect, and is then
 * withdrawn from its claims. The last consumer takes the allocation with it, or the pod could never
 * go to another node. */
#include <stdlib.h>

#include "ledger/allocations.h"
#include "ledger/queue.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/dra/state.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

enum {
    PAUSE_MS = 200,
    FAILURE_PAUSE_MS = 1000,
    READ_LIMIT = 20 /* of one claim in a bind; pods that share it compete for its version */
};

struct item {
    const char *name, *uid, *id, *version;
    struct names finalizers; /* none if it has Kubernetes' own already */
    const char *allocation;  /* JSON; NULL unless this bind is to write it */
    int64_t generation;      /* 0 unless this bind booked devices */
};

struct dra_reservation {
    struct kube_entry entry; /* by the pod's id */
    struct kube *kube;
    const char *namespace_name, *name, *uid, *node;
    struct item *items;
    size_t count, at;
    size_t begun; /* the items that may have been written */
    int reads;
    void (*done)(void *context, const char *problem);
    void *context;
    void (*again)(struct dra_reservation *reservation); /* NULL unless it pauses */
    int64_t again_ms;
    bool is_withdrawing, is_logged;
    struct kube_call call;
    struct arena arena;
};

static void discard(struct dra_reservation *reservation)
{
    kube_call_cancel(&reservation->call);
    kube_table_remove(&reservation->kube->dra->reservations, &reservation->entry);
    arena_clear(&reservation->arena);
    free(reservation);
}

/* NULL when memory runs out. */
static struct dra_reservation *open_reservation(struct kube *kube, const struct kube_pod *pod)
{
    struct dra_reservation *reservation = calloc(1, sizeof *reservation);
    if (!reservation)
        return NULL;
    struct arena *arena = &reservation->arena;
    reservation->kube = kube;
    reservation->call = (struct kube_call){.context = reservation, .insists = true};
    reservation->entry.key = arena_text(arena, pod->id);
    reservation->namespace_name = arena_text(arena, pod->namespace_name);
    reservation->name = arena_text(arena, pod->name);
    reservation->uid = arena_text(arena, pod->uid);
    reservation->items = arena_array(arena, pod->claim_count, sizeof *reservation->items);
    if (arena->failed) {
        arena_clear(arena);
        free(reservation);
        return NULL;
    }
    kube_table_add(&kube->dra->reservations, &reservation->entry);
    return reservation;
}

static void pause_before(struct dra_reservation *reservation,
                         void (*again)(struct dra_reservation *reservation), int64_t pause_ms)
{
    reservation->again = again;
    reservation->again_ms = kube_now_ms(reservation->kube) + pause_ms;
}

static void call_claim(struct dra_reservation *reservation, struct json_writer *patch,
                       const char *part, void (*done)(void *, const struct kube_reply *))
{
    if (patch)
        json_end_object(patch);
    reservation->call.done = done;
    kube_api_call(reservation->kube->api, &reservation->call, patch ? "PATCH" : "GET", patch,
                  DRA_CLAIM_PATH "%s", reservation->namespace_name,
                  reservation->items[reservation->at].name, part);
}

/* Leaves `metadata` open. */
static void begin_patch(struct json_writer *patch, const char *version)
{
    json_begin_object(patch, NULL);
    json_begin_object(patch, "metadata");
    json_put_text(patch, "resourceVersion", version);
}

/* Leaves `reservedFor` open, with the consumers of the claim, which may be absent, but this pod. */
static void begin_status(const struct dra_reservation *reservation, struct json_writer *patch,
                         const char *version, const struct json *claim)
{
    begin_patch(patch, version);
    json_end_object(patch);
    json_begin_object(patch, "status");
    json_begin_array(patch, "reservedFor");
    if (!claim)
        return;
    struct json consumer = json_items(json_get(json_get(*claim, "status"), "reservedFor"));
    while (json_step(&consumer))
        if (!text_equal(json_text(json_get(consumer, "uid")), reservation->uid))
            json_put_value(patch, NULL, consumer);
}

/* Reserving */

static void reserve_next(struct dra_reservation *reservation);
static void read_to_join(struct dra_reservation *reservation);

static void fail(struct dra_reservation *reservation, const char *problem)
{
    char text[STATUS_DETAIL_SIZE] = "";
    text_append(text, sizeof text, "%s: %s", reservation->items[reservation->at].name, problem);
    reservation->done(reservation->context, text);
}

static void was_reserved(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    if (reply->http_status == HTTP_CONFLICT) {
        read_to_join(reservation);
    } else if (reply->problem) {
        fail(reservation, reply->problem);
    } else {
        reservation->at++;
        reserve_next(reservation);
    }
}

static void write_status(struct dra_reservation *reservation, const char *version,
                         const struct json *claim)
{
    const char *allocation = reservation->items[reservation->at].allocation;
    struct json_writer patch = {0};
    begin_status(reservation, &patch, version, claim);
    json_begin_object(&patch, NULL);
    json_put_text(&patch, "resource", "pods");
    json_put_text(&patch, "name", reservation->name);
    json_put_text(&patch, "uid", reservation->uid);
    json_end_object(&patch);
    json_end_array(&patch);
    if (!claim)
        json_put_raw(&patch, "allocation", allocation, strlen(allocation));
    json_end_object(&patch);
    call_claim(reservation, &patch, "/status", was_reserved);
}

static void was_read_to_join(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    const struct item *item = &reservation->items[reservation->at];
    struct status status;
    struct dra_claim *claim = reply->problem ? NULL : dra_claim_read(reply->body, &status);
    if (!claim) {
        fail(reservation, reply->problem ? reply->problem : status.detail);
    } else if (!text_equal(claim->uid, item->uid) || claim->is_deleted) {
        fail(reservation, "it has been deleted");
    } else if (!claim->is_allocated && !item->allocation &&
               kube_find_held(reservation->kube, item->id)) {
        pause_before(reservation, read_to_join, PAUSE_MS); /* for the bind that booked it */
    } else if (!claim->is_allocated) {
        fail(reservation, "it was changed meanwhile");
    } else if (claim->selects_nodes && !text_equal(claim->node, reservation->node)) {
        fail(reservation, "it was allocated on another node meanwhile");
    } else {
        write_status(reservation, claim->version, &reply->body);
    }
    dra_claim_free(claim);
}

static void read_to_join(struct dra_reservation *reservation)
{
    if (reservation->reads++ == READ_LIMIT)
        fail(reservation, "other pods are being bound with it");
    else
        call_claim(reservation, NULL, "", was_read_to_join);
}

static void was_protected(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    char version[KUBE_VERSION_SIZE];
    if (reply->http_status == HTTP_CONFLICT) {
        read_to_join(reservation);
    } else if (kube_version_read(reply->body, version)) {
        write_status(reservation, version, NULL);
    } else {
        reservation->begun--; /* a finalizer alone needs no undoing */
        fail(reservation, reply->problem ? reply->problem : "it has no version");
    }
}

static void was_read_to_protect(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    const struct item *item = &reservation->items[reservation->at];
    reservation->call.done = was_protected;
    dra_put_amended(reservation->kube, &reservation->call, reply, reservation->namespace_name,
                    item->name,
                    (struct kube_amendment){.version = item->version, .finalizer = DRA_FINALIZER});
}

static void was_patched(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    if (!dra_takes_no_patch(reply)) {
        was_protected(reservation, reply);
        return;
    }
    reservation->call.done = was_read_to_protect;
    kube_api_call_protobuf(reservation->kube->api, &reservation->call, NULL, DRA_CLAIM_PATH,
                           reservation->namespace_name, reservation->items[reservation->at].name);
}

static void reserve_next(struct dra_reservation *reservation)
{
    if (reservation->at == reservation->count) {
        reservation->done(reservation->context, NULL);
        return;
    }
    const struct item *item = &reservation->items[reservation->at];
    reservation->begun++;
    reservation->reads = 0;
    if (!item->allocation) {
        read_to_join(reservation);
        return;
    }
    if (!item->finalizers.count) {
        write_status(reservation, item->version, NULL);
        return;
    }
    struct json_writer patch = {0};
    begin_patch(&patch, item->version);
    json_put_names(&patch, "finalizers", &item->finalizers);
    json_end_object(&patch);
    call_claim(reservation, &patch, "", was_patched);
}

void dra_reserve(struct dra_reservation *reservation,
                 void (*done)(void *context, const char *problem), void *context)
{
    reservation->done = done;
    reservation->context = context;
    reserve_next(reservation);
}

/* Withdrawing */

static void withdraw_next(struct dra_reservation *reservation);

/* Whether to try again what failed: it is no use if the object has gone or is not berthd's. */
static bool may_pass(struct dra_reservation *reservation, const struct kube_reply *reply)
{
    long code = reply->http_status;
    if (!reply->problem || code == HTTP_NOT_FOUND)
        return false;
    if (code != HTTP_CONFLICT && !reservation->is_logged && !dra_is_absent(reservation->kube)) {
        log_warning("kubernetes: cannot withdraw pod %s/%s from its claims: %s",
                    reservation->namespace_name, reservation->name, reply->problem);
        reservation->is_logged = true;
    }
    return code != HTTP_FORBIDDEN;
}

static void was_withdrawn(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    if (may_pass(reservation, reply)) {
        pause_before(reservation, withdraw_next,
                     reply->http_status == HTTP_CONFLICT ? PAUSE_MS : FAILURE_PAUSE_MS);
        return;
    }
    reservation->at++;
    withdraw_next(reservation);
}

static void was_read_to_withdraw(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    struct dra_claim *claim =
        reply->problem ? NULL : dra_claim_read(reply->body, &(struct status){0});
    if (claim && names_contain_unsettled(&claim->consumers, reservation->uid)) {
        struct json_writer patch = {0};
        begin_status(reservation, &patch, claim->version, &reply->body);
        json_end_array(&patch);
        if (claim->consumers.count == 1 &&
            names_contain_unsettled(&claim->finalizers, DRA_FINALIZER)) {
            json_put_null(&patch, "allocation");
            json_put_null(&patch, "devices");
        }
        json_end_object(&patch);
        call_claim(reservation, &patch, "/status", was_withdrawn);
    } else {
        was_withdrawn(reservation, reply);
    }
    dra_claim_free(claim);
}

static void withdraw_next(struct dra_reservation *reservation)
{
    if (reservation->at == reservation->begun)
        discard(reservation);
    else
        call_claim(reservation, NULL, "", was_read_to_withdraw);
}

static void withdraw(struct dra_reservation *reservation);

/* kube-controller-manager withdraws a pod that has gone. */
static void was_touched(void *context, const struct kube_reply *reply)
{
    struct dra_reservation *reservation = context;
    if (may_pass(reservation, reply))
        pause_before(reservation, withdraw, FAILURE_PAUSE_MS);
    else if (text_equal(json_text(kube_metadata(reply->body, "uid")), reservation->uid) &&
             !json_present(json_get(json_get(reply->body, "spec"), "nodeName")))
        withdraw_next(reservation);
    else
        discard(reservation);
}

static void withdraw(struct dra_reservation *reservation)
{
    reservation->is_withdrawing = true;
    reservation->at = 0;
    reservation->call.done = was_touched;
    kube_touch_pod(reservation->kube, &reservation->call, reservation->namespace_name,
                   reservation->name, NULL, NULL);
}

void dra_withdraw(struct kube *kube, const struct kube_pod *pod)
{
    if (kube_table_find(&kube->dra->reservations, pod->id))
        return;
    struct dra_reservation *reservation = open_reservation(kube, pod);
    if (!reservation)
        return;
    bool is_listed = kube->dra->objects[DRA_CLAIMS].state == DRA_LISTED;
    for (size_t i = 0; i < pod->claim_count; i++) {
        const char *name = pod->claims[i].name;
        const struct dra_record *record =
            name ? dra_find(kube, DRA_CLAIMS, pod->namespace_name, name) : NULL;
        if (record ? names_contain_unsettled(&record->claim->consumers, pod->uid)
                   : name && !is_listed)
            reservation->items[reservation->begun++].name = arena_text(&reservation->arena, name);
    }
    if (reservation->begun && !reservation->arena.failed)
        withdraw(reservation);
    else
        discard(reservation);
}

void dra_reservation_close(struct dra_reservation *reservation, bool is_bound)
{
    if (!reservation)
        return;
    struct kube *kube = reservation->kube;
    kube_call_cancel(&reservation->call);
    reservation->again = NULL;
    for (size_t i = 0; kube->dra->is_running && i < reservation->count; i++) {
        const struct item *item = &reservation->items[i];
        if (!item->generation)
            continue;
        if (i >= reservation->begun)
            kube_release(kube, item->id, item->generation, "the pod was not bound");
        struct dra_record *record =
            dra_find(kube, DRA_CLAIMS, reservation->namespace_name, item->name);
        /* That of a bound pod has been written, and the watch will show it. */
        if (record && record->written_generation == item->generation && !is_bound) {
            record->written_generation = 0;
            dra_unsettle(record);
        }
    }
    if (!is_bound && reservation->begun && kube->dra->is_running)
        withdraw(reservation);
    else
        discard(reservation);
}

/* Booking */

/* Notes what is to be written, and returns the request for its devices or NULL. */
static struct request *prepare_item(const struct kube_pod *pod, const struct dra_ways *ways,
                                    const struct placement *placement,
                                    const struct dra_claim *claim,
                                    struct dra_reservation *reservation, struct item *item)
{
    struct arena *arena = &reservation->arena;
    struct json_writer writer = {0};
    dra_ways_write(ways, placement, claim, &writer);
    item->allocation = arena_text(arena, json_writer_text(&writer, &(struct status){0}));
    json_writer_clear(&writer);
    item->version = arena_text(arena, claim->version);
    if (!names_contain_unsettled(&claim->finalizers, DRA_FINALIZER)) {
        item->finalizers = names_copy(arena, &claim->finalizers);
        names_add(&item->finalizers, arena, DRA_FINALIZER);
    }
    bool is_first = true;
    for (const struct item *other = reservation->items; other < item; other++)
        is_first &= !other->generation;
    struct request *request =
        item->allocation && !arena->failed ? dra_request_new(pod, is_first) : NULL;
    if (request) {
        names_add(&request->hosts, &request->arena, reservation->node);
        dra_ways_pin(ways, placement, claim, request);
    }
    return request;
}

static bool allocate(struct kube *kube, struct request *request, struct dra_record *record,
                     struct item *item, struct status *status)
{
    if (!request)
        return status_no_memory(status);
    if (record->claim->request_count == 0)
        return true;
    struct call call = kube_ledger_call(kube, NULL);
    struct report report = {0};
    bool created;
    const struct allocation *allocation =
        request_prepare(request, status)
            ? ledger_allocate(kube->ledger, &call, item->id, request, &created, &report, status)
            : NULL;
    arena_clear(&report.arena);
    if (allocation)
        record->written_generation = item->generation = allocation->generation;
    return allocation != NULL;
}

static bool book(struct kube *kube, const struct kube_pod *pod, struct dra_needs *needs,
                 struct dra_reservation *reservation, struct status *status)
{
    struct arena *arena = &reservation->arena;
    struct dra_ways ways;
    struct placement placement = {0};
    bool ok = dra_place(kube, pod, needs, reservation->node, &ways, &placement, status);
    for (size_t i = 0; ok && i < needs->count; i++) {
        struct dra_record *record = needs->claims[i].record;
        struct item *item = &reservation->items[reservation->count++];
        item->name = arena_text(arena, record->claim->name);
        item->uid = arena_text(arena, record->claim->uid);
        item->id = arena_text(arena, record->claim->id);
        if (!needs->claims[i].lacks_devices)
            continue;
        struct request *request =
            prepare_item(pod, &ways, &placement, record->claim, reservation, item);
        ok = allocate(kube, request, record, item, status);
        request_free(request);
    }
    return ok && (!arena->failed || status_no_memory(status));
}

bool dra_book(struct kube *kube, const struct kube_pod *pod, const char *node,
              struct dra_reservation **reservation, struct status *status)
{
    if (pod->claim_count == 0)
        return true;
    const char *reason = dra_reason_to_wait(kube, pod);
    if (reason)
        return status_fail(status, STATUS_UNAVAILABLE, "%s", reason);
    dra_waiter_forget(kube, pod->id);
    ledger_catch_up(kube->ledger, server_now(kube->server));
    if (!dra_is_absent(kube))
        dra_restore_claims(kube, node);
    struct arena arena = {0};
    struct dra_needs needs = dra_needs_of(kube, pod, &arena);
    bool ok = !needs.obstacle || status_fail(status, STATUS_NO_FIT, "%s", needs.obstacle);
    if (ok && needs.count) {
        struct dra_reservation *opened = *reservation = open_reservation(kube, pod);
        ok = opened && (opened->node = arena_text(&opened->arena, node))
                 ? book(kube, pod, &needs, opened, status)
                 : status_no_memory(status);
    }
    arena_clear(&arena);
    return ok;
}

void dra_reservations_tick(struct kube *kube)
{
    struct dra_reservation *reservation = kube_table_from(&kube->dra->reservations, "");
    for (struct dra_reservation *next; reservation; reservation = next) {
        next = kube_table_next(&reservation->entry);
        void (*again)(struct dra_reservation *) = reservation->again;
        if (again && kube_now_ms(kube) >= reservation->again_ms) {
            reservation->again = NULL;
            again(reservation);
        }
    }
}

/* The others are their binds'. */
void dra_reservations_clear(struct kube *kube)
{
    struct dra_reservation *reservation = kube_table_from(&kube->dra->reservations, "");
    for (struct dra_reservation *next; reservation; reservation = next) {
        next = kube_table_next(&reservation->entry);
        if (reservation->is_withdrawing)
            discard(reservation);
    }
}
