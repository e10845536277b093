/* Every write carries the version of the node as last seen, so a view that is out of date costs a
 * retry and never takes another's lock. */
#include "platforms/kubernetes/adapter/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"
#include "wire/timestamp.h"

enum {
    EXPIRY_MS = 5 * 60 * 1000, /* as in HAMi */
    PAUSE_MS = 1000,
    CALLS_OF_A_BIND = 2
};

static const char annotation[] = "hami.io/mutex.lock";

/* "NAMESPACE,POD" or, as the lock's value, "TIME,NAMESPACE,POD". */
struct holder {
    char text[384];
};

struct kube_lock {
    struct kube_entry entry;
    struct kube *kube;
    char version[KUBE_VERSION_SIZE];
    struct holder value; /* "" while it is free */
    int64_t since_ms;    /* when that value was first seen, so that no two clocks are compared */
    int64_t look_ms;     /* when to look at its pod next */
    int64_t retry_ms;
    int64_t
        turn_ms; /* from when the plugin can serve `granted`, which is once its bind has ended */
    struct holder finished; /* a pod whose lock may be broken until `finished_ms` */
    int64_t finished_ms;
    struct holder subject;      /* of the call under way */
    struct holder granted;      /* the last claim that got the lock */
    struct kube_claim *binding; /* that one, until it is withdrawn */
    bool has_news;              /* from the watch, since the call under way began */
    struct kube_call call;
    TAILQ_HEAD(, kube_claim) claims;
    char node[];
};

static void advance(struct kube_lock *lock);

static struct holder holder_named(const char *namespace_name, const char *name)
{
    struct holder holder;
    snprintf(holder.text, sizeof holder.text, "%s,%s", namespace_name, name);
    return holder;
}

/* "" for the lock of an old HAMi, which names no pod. */
static const char *holder_of(const struct kube_lock *lock)
{
    const char *comma = strchr(lock->value.text, ',');
    return comma ? comma + 1 : "";
}

static bool is_for(const struct kube_claim *claim, const char *holder)
{
    return claim && text_equal(holder_named(claim->namespace_name, claim->name).text, holder);
}

static int64_t age_ms(const struct kube_lock *lock)
{
    return kube_now_ms(lock->kube) - lock->since_ms;
}

static bool is_held(const struct kube_lock *lock)
{
    bool is_finished = kube_now_ms(lock->kube) < lock->finished_ms &&
                       text_equal(holder_of(lock), lock->finished.text);
    return *lock->value.text && !is_finished && age_ms(lock) < EXPIRY_MS;
}

/* Only the plugin's time with one pod counts, and not the queue of binds before it. */
static bool has_waited(const struct kube_lock *lock, int64_t since_ms)
{
    return kube_now_ms(lock->kube) - amount_max(since_ms, lock->turn_ms) >
           lock->kube->settings.lock_wait_ms;
}

static bool is_stuck(const struct kube_lock *lock)
{
    return *lock->value.text && has_waited(lock, lock->since_ms);
}

static void finish(struct kube_lock *lock, struct holder holder)
{
    lock->finished = holder;
    lock->finished_ms = kube_now_ms(lock->kube) + 2 * lock->kube->settings.timeout_ms;
}

static void decide_first(struct kube_lock *lock, const char *problem)
{
    struct kube_claim *claim = TAILQ_FIRST(&lock->claims);
    kube_lock_withdraw(claim);
    if (!problem) {
        if (lock->binding)
            kube_lock_withdraw(lock->binding);
        claim->lock = lock;
        lock->binding = claim;
        lock->turn_ms = kube_now_ms(lock->kube) + CALLS_OF_A_BIND * lock->kube->settings.timeout_ms;
    }
    claim->decided(claim->context, problem);
}

static void read_node(struct kube_lock *lock, struct json node)
{
    struct json annotations = kube_metadata(node, "annotations");
    const char *value = json_text(json_get(annotations, annotation));
    struct holder seen;
    snprintf(seen.text, sizeof seen.text, "%s", value ? value : "");
    if (!kube_version_read(node, lock->version) || text_equal(seen.text, lock->value.text))
        return;
    if (is_stuck(lock))
        kube_names_add(&lock->kube->freed_hosts, lock->node);
    lock->value = seen;
    lock->since_ms = kube_now_ms(lock->kube);
    lock->look_ms = lock->since_ms + PAUSE_MS;
}

/* News from the watch may be later than the answer, and the watch will bring that too, in order. */
static void read_answer(struct kube_lock *lock, const struct kube_reply *reply)
{
    if (!lock->has_news)
        read_node(lock, reply->body);
}

static void node_read(void *context, const struct kube_reply *reply)
{
    struct kube_lock *lock = context;
    if (reply->problem)
        lock->retry_ms = kube_now_ms(lock->kube) + PAUSE_MS;
    read_answer(lock, reply);
    advance(lock);
}

static void written(void *context, const struct kube_reply *reply)
{
    struct kube_lock *lock = context;
    if (reply->http_status == HTTP_CONFLICT) {
        lock->has_news = false;
        lock->call.done = node_read;
        kube_api_call(lock->kube->api, &lock->call, "GET", NULL, "/api/v1/nodes/%s", lock->node);
        return;
    }
    read_answer(lock, reply);
    bool was_lifting = !*lock->subject.text;
    bool is_wanted = is_for(TAILQ_FIRST(&lock->claims), lock->subject.text);
    if (!was_lifting && (reply->problem || !is_wanted))
        finish(lock, lock->subject); /* it may have been set all the same */
    if (was_lifting && reply->problem) {
        log_warning("kubernetes: cannot lift the lock of node %s: %s", lock->node, reply->problem);
        lock->retry_ms = kube_now_ms(lock->kube) + PAUSE_MS;
    }
    if (is_wanted) {
        lock->granted = lock->subject;
        decide_first(lock, reply->problem);
    }
    advance(lock);
}

/* Sets the lock for the claim, or lifts it for NULL. */
static void write_lock(struct kube_lock *lock, const struct kube_claim *claim)
{
    lock->subject = claim ? holder_named(claim->namespace_name, claim->name) : (struct holder){""};
    if (claim && text_equal(lock->subject.text, lock->finished.text))
        lock->finished_ms = 0;
    char value[sizeof(struct holder) + 32];
    snprintf(value, sizeof value, "%.19sZ,%s",
             timestamp_format(server_now(lock->kube->server).wall_ms).text, lock->subject.text);
    struct json_writer patch = {0};
    json_begin_object(&patch, NULL);
    json_begin_object(&patch, "metadata");
    json_put_text(&patch, "resourceVersion", lock->version);
    json_begin_object(&patch, "annotations");
    json_put_text(&patch, annotation, claim ? value : NULL);
    json_end_object(&patch);
    json_end_object(&patch);
    json_end_object(&patch);
    lock->has_news = false;
    lock->call.done = written;
    kube_api_call(lock->kube->api, &lock->call, "PATCH", &patch, "/api/v1/nodes/%s", lock->node);
}

/* Whether the device plugin has nothing more to do for the pod, and never will. */
static bool needs_no_lock(struct kube_lock *lock, struct json object)
{
    struct status unused;
    struct kube_pod *pod = kube_pod_read(object, &lock->kube->settings.dialect, &unused);
    if (!pod)
        return false;
    struct json annotations = kube_metadata(object, "annotations");
    const char *step = json_text(json_get(annotations, "hami.io/bind-phase"));
    bool is_served =
        text_equal(step, "success") || text_equal(step, "failed") ||
        text_equal(json_text(json_get(json_get(object, "status"), "phase")), "Running");
    bool is_abandoned = !pod->node && !kube_bind_is_open(lock->kube, pod->id);
    /* Whoever set the lock gets time to bind the pod, and the plugin to lift the lock itself. */
    bool is_over = pod->is_finished || (pod->node && !text_equal(pod->node, lock->node)) ||
                   ((is_served || is_abandoned) && age_ms(lock) > lock->kube->settings.timeout_ms);
    kube_pod_free(pod);
    return is_over;
}

static void pod_read(void *context, const struct kube_reply *reply)
{
    struct kube_lock *lock = context;
    if (text_equal(holder_of(lock), lock->subject.text) &&
        (reply->problem ? reply->http_status == HTTP_NOT_FOUND : needs_no_lock(lock, reply->body)))
        finish(lock, lock->subject);
    advance(lock);
}

static void look_at_holder(struct kube_lock *lock)
{
    lock->look_ms = kube_now_ms(lock->kube) + PAUSE_MS + age_ms(lock) / 4;
    snprintf(lock->subject.text, sizeof lock->subject.text, "%s", holder_of(lock));
    struct arena scratch = {0};
    struct names parts = kube_text_split(lock->subject.text, ',', &scratch);
    if (parts.count == 2 && kube_is_name(parts.items[0]) && kube_is_name(parts.items[1])) {
        lock->call.done = pod_read;
        kube_api_call(lock->kube->api, &lock->call, "GET", NULL, "/api/v1/namespaces/%s/pods/%s",
                      parts.items[0], parts.items[1]);
    }
    arena_clear(&scratch);
}

static void advance(struct kube_lock *lock)
{
    const struct kube_claim *claim = TAILQ_FIRST(&lock->claims);
    if (lock->call.api || (!claim && !*lock->value.text) ||
        kube_now_ms(lock->kube) < lock->retry_ms)
        return;
    if (!is_held(lock) || is_for(claim, holder_of(lock)))
        write_lock(lock, claim);
    else if (kube_now_ms(lock->kube) >= lock->look_ms)
        look_at_holder(lock);
}

bool kube_lock_is_needed(const struct kube *kube, const struct kube_pod *pod,
                         struct kube_terms terms)
{
    return kube->settings.node_lock && terms.method != KUBE_COUNTS && !pod->is_volcano;
}

bool kube_lock_is_stuck(struct kube *kube, const char *node)
{
    const struct kube_lock *lock =
        kube->has_stuck_locks ? kube_table_find(&kube->locks, node) : NULL;
    return lock && is_stuck(lock);
}

bool kube_lock_claim(struct kube *kube, const char *node, struct kube_claim *claim)
{
    claim->lock = kube_table_find(&kube->locks, node);
    if (!claim->lock)
        return false;
    claim->since_ms = kube_now_ms(kube);
    TAILQ_INSERT_TAIL(&claim->lock->claims, claim, next);
    advance(claim->lock);
    return true;
}

void kube_lock_withdraw(struct kube_claim *claim)
{
    struct kube_lock *lock = claim->lock;
    if (lock && lock->binding == claim) {
        lock->binding = NULL;
        lock->turn_ms = amount_min(lock->turn_ms, kube_now_ms(lock->kube));
    } else if (lock) {
        TAILQ_REMOVE(&lock->claims, claim, next);
    }
    claim->lock = NULL;
}

void kube_lock_lift(struct kube *kube, const char *node, const char *namespace_name,
                    const char *name)
{
    struct kube_lock *lock = kube_table_find(&kube->locks, node);
    struct holder holder = holder_named(namespace_name, name);
    if (!lock ||
        (!text_equal(holder_of(lock), holder.text) && !text_equal(lock->granted.text, holder.text)))
        return;
    finish(lock, holder);
    advance(lock);
}

void kube_lock_suspect(struct kube *kube, const char *node, const char *namespace_name,
                       const char *name)
{
    struct kube_lock *lock = kube_table_find(&kube->locks, node);
    if (lock && text_equal(holder_of(lock), holder_named(namespace_name, name).text))
        lock->look_ms = 0;
}

void kube_lock_observe(struct kube *kube, const char *node, struct json object)
{
    if (!kube->settings.node_lock || !kube_writes(kube))
        return;
    struct kube_lock *lock = kube_table_find(&kube->locks, node);
    if (!lock && (lock = calloc(1, sizeof *lock + strlen(node) + 1))) {
        lock->entry.key = memcpy(lock->node, node, strlen(node) + 1);
        lock->kube = kube;
        lock->call = (struct kube_call){.context = lock, .insists = true};
        TAILQ_INIT(&lock->claims);
        kube_table_add(&kube->locks, &lock->entry);
    }
    if (!lock) {
        kube_note_change(kube, &(struct status){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    lock->has_news = true;
    read_node(lock, object);
    advance(lock);
}

static void drop(struct kube_lock *lock)
{
    kube_table_remove(&lock->kube->locks, &lock->entry);
    kube_call_cancel(&lock->call);
    if (lock->binding)
        kube_lock_withdraw(lock->binding);
    while (!TAILQ_EMPTY(&lock->claims))
        decide_first(lock, "the node has gone");
    free(lock);
}

void kube_lock_forget(struct kube *kube, const char *node)
{
    struct kube_lock *lock = kube_table_find(&kube->locks, node);
    if (lock)
        drop(lock);
}

void kube_locks_keep_only(struct kube *kube, const struct names *nodes)
{
    for (struct kube_lock *lock = kube_table_from(&kube->locks, ""), *next; lock; lock = next) {
        next = kube_table_next(&lock->entry);
        if (!names_contain(nodes, lock->node))
            drop(lock);
    }
}

void kube_locks_tick(struct kube *kube)
{
    kube->has_stuck_locks = false;
    for (struct kube_lock *lock = kube_table_from(&kube->locks, ""); lock;
         lock = kube_table_next(&lock->entry)) {
        bool is_being_taken = lock->call.api && lock->call.done == written;
        while (!is_being_taken && !TAILQ_EMPTY(&lock->claims) &&
               has_waited(lock, TAILQ_FIRST(&lock->claims)->since_ms))
            decide_first(lock, "its device plugin did not lift hami.io/mutex.lock in time");
        kube->has_stuck_locks |= is_stuck(lock);
        advance(lock);
    }
}
