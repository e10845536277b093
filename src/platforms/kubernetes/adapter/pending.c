#include "platforms/kubernetes/adapter/pending.h"

#include <stdlib.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/text.h"

enum {
    KEPT_MS = 10 * 60 * 1000, /* from a filter that passed the pod to its bind */
    WAKES_PER_TICK = 16,      /* of pods for which nothing is held */
    WAKE_PAUSE_MS = 2000      /* after a touch that failed */
};

struct request *kube_pending_request(struct kube *kube, const char *id)
{
    const struct allocation *found = kube_find(kube, id);
    return found && found->state == ALLOCATION_QUEUED ? found->request : NULL;
}

struct kube_pending *kube_pending_remember(struct kube *kube, struct kube_pod *pod)
{
    struct kube_pending *pending = kube_pending_find(kube, pod->id);
    if (!pending && (pending = calloc(1, sizeof *pending))) {
        *pending =
            (struct kube_pending){.entry.key = pod->id, .kube = kube, .call.context = pending};
        kube_table_add(&kube->pending, &pending->entry);
    }
    if (!pending) {
        kube_pod_free(pod);
        return NULL;
    }
    kube_pod_free(pending->pod);
    pending->pod = pod;
    pending->entry.key = pod->id;
    pending->asked_ms = kube_now_ms(kube);
    pending->was_woken = false;
    pending->wake_ms = 0;
    /* The list that is under way may be older than the pod. */
    if (kube->pods.phase == WATCH_LISTING)
        kube_names_add(&kube->listed_pods, pod->id);
    return pending;
}

static void drop(struct kube_pending *pending)
{
    struct kube *kube = pending->kube;
    if (pending->is_waiter)
        TAILQ_REMOVE(&kube->waiters, pending, by_look);
    kube_call_cancel(&pending->call);
    kube_offer_drop(kube, &pending->offer);
    kube_offer_drop(kube, &pending->shunned);
    kube_table_remove(&kube->pending, &pending->entry);
    kube_pod_free(pending->pod);
    free(pending);
}

void kube_pending_forget(struct kube *kube, const char *id)
{
    kube_withdraw(kube, id, "the pod waits no more");
    struct kube_pending *pending = kube_pending_find(kube, id);
    if (pending)
        drop(pending);
}

static bool has_stopped_waiting(const struct kube_pending *pending, struct json object)
{
    struct status unused;
    struct kube_pod *pod = kube_pod_read(object, &pending->kube->settings.dialect, &unused);
    bool has_stopped = pod && (!text_equal(pod->uid, pending->pod->uid) ||
                               kube_pod_is_deleted(pod) || pod->is_finished || pod->node);
    kube_pod_free(pod);
    return has_stopped;
}

/* The watch may have told of its end before kube-scheduler's question came, and will not again. So
 * without an answer it is touched, which also tells. */
static void was_fetched(void *context, const struct kube_reply *reply)
{
    struct kube_pending *pending = context;
    if (reply->problem ? reply->http_status == HTTP_NOT_FOUND
                       : has_stopped_waiting(pending, reply->body))
        kube_pending_forget(pending->kube, pending->pod->id);
    else if (reply->problem && !pending->wake_ms)
        pending->wake_ms = kube_now_ms(pending->kube) + WAKE_PAUSE_MS;
}

static void fetch(struct kube_pending *pending)
{
    pending->call.done = was_fetched;
    kube_api_call(pending->kube->api, &pending->call, "GET", NULL, "/api/v1/namespaces/%s/pods/%s",
                  pending->pod->namespace_name, pending->pod->name);
}

/* A pod's own time has whole seconds, so within one it goes by when it first asked. */
void kube_pending_make_waiter(struct kube_pending *pending, bool is_listed)
{
    if (pending->is_waiter)
        return;
    struct kube *kube = pending->kube;
    const struct kube_pod *pod = pending->pod;
    const struct allocation *old = kube_find(kube, pod->id);
    const int64_t now_ms = server_now(kube->server).wall_ms;
    pending->since_ms = amount_min(old ? old->created_ms : now_ms,
                                   pod->created_ms ? pod->created_ms + 999 : now_ms);
    pending->is_waiter = true;
    TAILQ_INSERT_TAIL(&kube->waiters, pending, by_look);
    if (!is_listed)
        fetch(pending);
}

bool kube_pending_goes_before(const struct kube_pending *a, const struct kube_pending *b)
{
    if (a->pod->priority != b->pod->priority)
        return a->pod->priority > b->pod->priority;
    return a->since_ms < b->since_ms;
}

void kube_pending_wake(struct kube_pending *pending)
{
    pending->was_woken = true;
    pending->wake_ms = amount_max(kube_now_ms(pending->kube), pending->quiet_until_ms);
}

void kube_pending_wake_all(struct kube *kube)
{
    kube->wakes_all = !TAILQ_EMPTY(&kube->waiters);
}

/* A touch is also refused if a newer pod has the name. */
static void was_touched(void *context, const struct kube_reply *reply)
{
    struct kube_pending *pending = context;
    if (reply->http_status == HTTP_NOT_FOUND ||
        (!reply->problem && has_stopped_waiting(pending, reply->body))) {
        kube_pending_forget(pending->kube, pending->pod->id);
    } else if (reply->problem) {
        if (pending->was_woken)
            pending->wake_ms = kube_now_ms(pending->kube) + WAKE_PAUSE_MS;
        fetch(pending);
    }
}

static void touch(struct kube_pending *pending)
{
    const struct kube_pod *pod = pending->pod;
    pending->wake_ms = 0;
    pending->call.done = was_touched;
    kube_touch_pod(pending->kube, &pending->call, pod->namespace_name, pod->name, pod->uid, NULL);
}

/* A touch during a bind would give the pod a version that its Binding does not match. */
void kube_pending_tick(struct kube *kube)
{
    const int64_t now_ms = kube_now_ms(kube);
    int wakes_left = WAKES_PER_TICK;
    for (struct kube_pending *pending = kube_table_from(&kube->pending, ""), *next; pending;
         pending = next) {
        next = kube_table_next(&pending->entry);
        if (kube->wakes_all && pending->is_waiter && !pending->hold.generation)
            kube_pending_wake(pending);
        if (!pending->is_waiter && now_ms - pending->asked_ms > KEPT_MS)
            drop(pending);
        else if (pending->wake_ms && pending->wake_ms <= now_ms && !pending->call.api &&
                 !kube_bind_is_open(kube, pending->pod->id) &&
                 (pending->hold.generation || wakes_left-- > 0))
            touch(pending);
    }
    kube->wakes_all = false;
}

void kube_pending_keep_only(struct kube *kube, const struct names *ids)
{
    for (struct kube_pending *pending = kube_table_from(&kube->pending, ""), *next; pending;
         pending = next) {
        next = kube_table_next(&pending->entry);
        if (!names_contain(ids, pending->pod->id))
            drop(pending);
    }
}
