/* Watches the cluster's classes, slices and claims, and keeps them. */
#include <stdio.h>
#include <stdlib.h>

#include "model/text.h"
#include "platforms/kubernetes/adapter/dra/state.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

struct dra_record *dra_find(struct kube *kube, enum dra_kind kind, const char *place,
                            const char *name)
{
    return kube_table_find(&kube->dra->objects[kind].records, kube_node_key(place, name).text);
}

const struct dra_slice **dra_slices_of(struct kube *kube, const char *node, size_t *count,
                                       struct arena *arena)
{
    struct kube_node_key start = kube_node_key(node, "");
    const struct dra_slice **slices = NULL;
    *count = 0;
    for (struct dra_record *record =
             kube_table_from(&kube->dra->objects[DRA_SLICES].records, start.text);
         record && text_begins(record->key, start.text); record = kube_table_next(&record->entry)) {
        slices = arena_grow(arena, slices, *count, sizeof(void *));
        if (!slices) {
            *count = 0;
            return NULL;
        }
        slices[(*count)++] = record->slice;
    }
    return slices;
}

void dra_put_amended(struct kube *kube, struct kube_call *call, const struct kube_reply *read,
                     const char *namespace_name, const char *name, struct kube_amendment change)
{
    struct arena arena = {0};
    const struct kube_bytes amended = kube_protobuf_amend(read->bytes, &change, &arena);
    struct kube_reply failed = *read;
    failed.problem = read->problem ? read->problem : "it cannot be read as protobuf";
    if (amended.data)
        kube_api_call_protobuf(kube->api, call, &amended, DRA_CLAIM_PATH, namespace_name, name);
    else
        call->done(call->context, &failed);
    arena_clear(&arena);
}

bool dra_is_absent(const struct kube *kube)
{
    for (enum dra_kind kind = 0; kube->dra && kind < DRA_KIND_COUNT; kind++)
        if (kube->dra->objects[kind].state == DRA_ABSENT)
            return true;
    return !kube->dra;
}

bool dra_is_ready(const struct kube *kube)
{
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++)
        if (kube->dra->objects[kind].state != DRA_LISTED)
            return false;
    return kube->is_synced;
}

static void free_object(enum dra_kind kind, const struct dra_record *record)
{
    if (kind == DRA_CLASSES)
        dra_class_free(record->class);
    else if (kind == DRA_SLICES)
        dra_slice_free(record->slice);
    else
        dra_claim_free(record->claim);
}

static void drop(struct kube *kube, enum dra_kind kind, struct dra_record *record)
{
    struct dra_record old = *record;
    kube_table_remove(&kube->dra->objects[kind].records, &record->entry);
    if (kind == DRA_CLAIMS) {
        record->claim = NULL;
        dra_claim_changed(record, old.claim);
    }
    free_object(kind, &old);
    free(record);
}

static struct dra_record *add(struct kube *kube, enum dra_kind kind, const char *key)
{
    struct dra_record *record = calloc(1, sizeof *record + strlen(key) + 1);
    if (!record)
        return NULL;
    record->kube = kube;
    record->entry.key = memcpy(record->key, key, strlen(key) + 1);
    kube_table_add(&kube->dra->objects[kind].records, &record->entry);
    return record;
}

/* A claim that cannot be read stays as it was, since it may hold devices. */
static void put(struct kube *kube, enum dra_kind kind, const char *key, struct json object)
{
    struct dra_objects *objects = &kube->dra->objects[kind];
    struct dra_record *record = kube_table_find(&objects->records, key), read = {0};
    struct status status;
    bool ok = kind == DRA_CLASSES  ? (read.class = dra_class_read(object, &status)) != NULL
              : kind == DRA_SLICES ? (read.slice = dra_slice_read(object, &status)) != NULL
                                   : (read.claim = dra_claim_read(object, &status)) != NULL;
    if (ok && !record && !(record = add(kube, kind, key)))
        ok = status_no_memory(&status);
    if (record)
        record->round = objects->round;
    if (ok) {
        struct dra_record old = *record;
        record->claim = read.claim; /* whichever of the union it is */
        if (kind == DRA_CLAIMS)
            dra_claim_changed(record, old.claim);
        free_object(kind, &old);
        return;
    }
    log_warning("kubernetes: %s %s cannot be read: %s", objects->watch.watcher->resource, key,
                status.detail);
    free_object(kind, &read);
    if (record && kind != DRA_CLAIMS)
        drop(kube, kind, record);
    if (status.code == STATUS_NO_MEMORY)
        kube_watch_start(&objects->watch, kube_now_ms(kube) + 1000);
}

static void take(struct kube *kube, enum dra_kind kind, struct json object, enum kube_news news)
{
    struct json_document document;
    struct status status;
    object = kube_isolate(object, &document, &status);
    const char *name = json_text(kube_metadata(object, "name"));
    const char *place =
        json_text(kind == DRA_SLICES ? json_get(json_get(object, "spec"), "nodeName")
                                     : kube_metadata(object, "namespace"));
    if (!kube_is_name(name) || (place && !kube_is_name(place)))
        return;
    struct kube_node_key key = kube_node_key(place ? place : "", name);
    struct dra_record *record = kube_table_find(&kube->dra->objects[kind].records, key.text);
    if (news != KUBE_GONE)
        put(kube, kind, key.text, object);
    else if (record)
        drop(kube, kind, record);
    if (kind == DRA_SLICES && place && news != KUBE_LISTED)
        dra_node_refresh(kube, place);
}

static void drop_older(struct kube *kube, enum dra_kind kind, uint64_t round)
{
    struct dra_record *record = kube_table_from(&kube->dra->objects[kind].records, "");
    for (struct dra_record *next; record; record = next) {
        next = kube_table_next(&record->entry);
        if (record->round < round)
            drop(kube, kind, record);
    }
}

static void list_ends(struct kube *kube, enum dra_kind kind)
{
    struct dra_objects *objects = &kube->dra->objects[kind];
    bool was_absent = objects->state == DRA_ABSENT;
    drop_older(kube, kind, objects->round);
    objects->state = DRA_LISTED;
    kube->dra->is_reviewed = false;
    if (kind == DRA_SLICES && was_absent)
        kube_watch_start(&kube->nodes, 0); /* they were not kept meanwhile */
    else if (kind == DRA_SLICES)
        dra_nodes_refresh(kube);
}

static void list_is_refused(struct kube *kube, enum dra_kind kind, const char *problem)
{
    struct dra_objects *objects = &kube->dra->objects[kind];
    if (!dra_is_absent(kube))
        log_info("kubernetes: Berth allocates no ResourceClaims, for which it needs " DRA_API
                 " and the rights of rbac.yaml: %s",
                 problem);
    objects->state = DRA_ABSENT;
    if (kind != DRA_SLICES)
        return;
    dra_nodes_refresh(kube);
    dra_nodes_keep_only(kube, &(struct names){0});
}

#define WATCHER(name, kind)                                                                        \
    static void name##_begin(struct kube *kube)                                                    \
    {                                                                                              \
        kube->dra->objects[kind].round++;                                                          \
    }                                                                                              \
    static void name##_take(struct kube *kube, struct json object, enum kube_news news)            \
    {                                                                                              \
        take(kube, kind, object, news);                                                            \
    }                                                                                              \
    static void name##_end(struct kube *kube)                                                      \
    {                                                                                              \
        list_ends(kube, kind);                                                                     \
    }                                                                                              \
    static void name##_refused(struct kube *kube, const char *problem)                             \
    {                                                                                              \
        list_is_refused(kube, kind, problem);                                                      \
    }                                                                                              \
    static const struct kube_watcher name = {.resource = #name,                                    \
                                             .query = "",                                          \
                                             .list_begins = name##_begin,                          \
                                             .take = name##_take,                                  \
                                             .list_ends = name##_end,                              \
                                             .api = "apis/" DRA_API,                               \
                                             .list_is_refused = name##_refused}
WATCHER(deviceclasses, DRA_CLASSES);
WATCHER(resourceslices, DRA_SLICES);
WATCHER(resourceclaims, DRA_CLAIMS);

struct dra *dra_new(struct kube *kube)
{
    static const struct kube_watcher *const watchers[DRA_KIND_COUNT] = {
        &deviceclasses, &resourceslices, &resourceclaims};
    struct dra *dra = calloc(1, sizeof *dra);
    if (!dra)
        return NULL;
    TAILQ_INIT(&dra->line);
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++)
        dra->objects[kind].watch = (struct kube_watch){
            .watcher = watchers[kind], .kube = kube, .server = kube->server, .api = kube->api};
    return dra;
}

void dra_start(struct kube *kube)
{
    kube->dra->is_running = true;
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++) {
        kube_watch_start(&kube->dra->objects[kind].watch, 0);
        kube_watch_tick(&kube->dra->objects[kind].watch);
    }
}

void dra_tick(struct kube *kube)
{
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++)
        kube_watch_tick(&kube->dra->objects[kind].watch);
    dra_reservations_tick(kube);
    if (!dra_is_ready(kube))
        return;
    dra_books_tick(kube);
    dra_waiters_tick(kube);
}

void dra_stop(struct kube *kube)
{
    struct dra *dra = kube->dra;
    if (!dra)
        return;
    dra->is_running = dra->is_reviewed = false;
    for (enum dra_kind kind = 0; kind < DRA_KIND_COUNT; kind++) {
        kube_watch_stop(&dra->objects[kind].watch);
        drop_older(kube, kind, UINT64_MAX);
        dra->objects[kind].state = DRA_UNKNOWN;
    }
    dra_reservations_clear(kube);
    dra_waiters_clear(kube);
    dra_nodes_keep_only(kube, &(struct names){0});
}
