/* A bind goes through these steps, and a failure before the last releases the cards at once:
 *
 *   1. allocate, or confirm the room that is held for the pod, and wait for the commit;
 *   2. take the node's lock, where HAMi's device plugin needs it, or its turn for Volcano's;
 *   3. touch the pod, which sets its label and gives its version, unless burst.h spares that;
 *   4. write its ResourceClaims, if it has any; see dra/reservation.c;
 *   5. create the Binding, for that version only, with the annotations that name the cards.
 *
 * A Binding that got no clear answer may still take effect. So the pod is read back by touching it
 * again: either it is bound, or it has a new version that the late Binding can no longer match. */
#include "platforms/kubernetes/adapter/bind.h"

#include <stdlib.h>

#include "ledger/allocations.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/burst.h"
#include "platforms/kubernetes/adapter/dra/dra.h"
#include "platforms/kubernetes/adapter/gang.h"
#include "platforms/kubernetes/adapter/hold.h"
#include "platforms/kubernetes/adapter/lock.h"
#include "platforms/kubernetes/adapter/turn.h"
#include "platforms/kubernetes/formats/assignment.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

enum {
    READ_BACK_PAUSE_MS = 1000,
    MOST_CONFLICTS = 3 /* after which a Binding is not sent again */
};

/* Zeroed, it stands for a pod that holds no cards. */
struct held_cards {
    int64_t generation;             /* of the allocation */
    bool needs_label, needs_lock;   /* for HAMi's device plugin */
    bool needs_turn;                /* for Volcano's */
    struct json_writer annotations; /* an object, or empty; it may have failed */
};

struct bind {
    struct kube_entry entry; /* by the allocation's id */
    struct kube *kube;
    struct exchange *exchange; /* NULL once answered, or if nobody asked */
    const char *namespace_name, *name, *uid, *node;
    struct held_cards cards;
    struct dra_reservation *reservation; /* NULL without claims */
    char version[KUBE_VERSION_SIZE];     /* of the pod, for its Binding */
    const char *doubt;                   /* why the pod is being read back */
    int64_t read_back_ms;                /* when to try that again; 0 if not */
    int64_t turn_deadline_ms;            /* 0 unless it waits for its turn */
    int conflicts;
    bool was_overtaken; /* the pod was changed between its touch and the last Binding */
    bool awaits_gang;
    bool has_shown_version; /* and not one from a touch, so it may be out of date */
    struct commit_waiter waiter;
    struct kube_claim claim;
    struct kube_call call;
    struct arena arena;
};

static void answer(struct bind *bind, const char *problem)
{
    if (bind->exchange)
        kube_reply_outcome(bind->exchange, problem);
    bind->exchange = NULL;
}

static void close_bind(struct bind *bind, const char *problem)
{
    answer(bind, problem);
    kube_call_cancel(&bind->call);
    kube_lock_withdraw(&bind->claim);
    dra_reservation_close(bind->reservation, !problem);
    kube_table_remove(&bind->kube->binds, &bind->entry);
    json_writer_clear(&bind->cards.annotations);
    arena_clear(&bind->arena);
    free(bind);
}

/* Only for a pod that this bind can no longer cause to be bound. */
static void refuse(struct bind *bind, const char *what, const char *why)
{
    char problem[STATUS_DETAIL_SIZE] = "";
    text_append(problem, sizeof problem, "%s: %s", what, why);
    if (bind->cards.generation &&
        !kube_gang_keeps_room(bind->kube, bind->entry.key, bind->cards.generation))
        kube_release(bind->kube, bind->entry.key, bind->cards.generation, "the pod was not bound");
    kube_lock_lift(bind->kube, bind->node, bind->namespace_name, bind->name);
    close_bind(bind, problem);
}

/* The pod's allocation if a bind has made it active, or NULL. */
static const struct allocation *find_taken(const struct kube *kube, const char *id)
{
    const struct allocation *found = kube_find(kube, id);
    return kube_is_taken(found) ? found : NULL;
}

static void was_touched(void *context, const struct kube_reply *reply);

static void was_read_back(void *context, const struct kube_reply *reply)
{
    struct bind *bind = context;
    if (reply->problem && reply->http_status != HTTP_NOT_FOUND) {
        if (bind->exchange)
            log_warning("kubernetes: pod %s/%s keeps its cards until it can be read back: %s",
                        bind->namespace_name, bind->name, reply->problem);
        answer(bind, "it is not known whether the pod was bound; its cards are held until it is");
        bind->read_back_ms = kube_now_ms(bind->kube) + READ_BACK_PAUSE_MS;
        return;
    }
    const char *uid = json_text(kube_metadata(reply->body, "uid"));
    const char *node = json_text(json_get(json_get(reply->body, "spec"), "nodeName"));
    bool may_repeat = (bind->has_shown_version || bind->was_overtaken) && bind->exchange;
    bind->has_shown_version = bind->was_overtaken = false;
    if (!text_equal(uid, bind->uid))
        refuse(bind, "the pod was not bound", "it has gone");
    else if (!node && may_repeat)
        was_touched(bind, reply);
    else if (!text_equal(node, bind->node))
        refuse(bind, "the pod was not bound", bind->doubt ? bind->doubt : "try again");
    else
        close_bind(bind, NULL);
}

static void read_back(struct bind *bind)
{
    bind->read_back_ms = 0;
    bind->call.done = was_read_back;
    kube_touch_pod(bind->kube, &bind->call, bind->namespace_name, bind->name, NULL, NULL);
}

static void binding_answered(void *context, const struct kube_reply *reply)
{
    struct bind *bind = context;
    long code = reply->http_status;
    /* A conflict may be with this very Binding, sent again on a new connection. */
    if (code / 100 == 4 && code != HTTP_CONFLICT && code != HTTP_TIMEOUT) {
        refuse(bind, "the pod was not bound", reply->problem);
    } else if (reply->problem) {
        bind->was_overtaken = code == HTTP_CONFLICT && ++bind->conflicts < MOST_CONFLICTS;
        bind->doubt = arena_text(&bind->arena, reply->problem);
        read_back(bind);
    } else {
        close_bind(bind, NULL);
    }
}

static void send_binding(struct bind *bind)
{
    struct json_writer binding = {0};
    json_begin_object(&binding, NULL);
    json_put_text(&binding, "apiVersion", "v1");
    json_put_text(&binding, "kind", "Binding");
    json_begin_object(&binding, "metadata");
    json_put_text(&binding, "name", bind->name);
    json_put_text(&binding, "uid", bind->uid);
    json_put_text(&binding, "resourceVersion", bind->version);
    if (bind->cards.annotations.size)
        json_put_raw(&binding, "annotations", bind->cards.annotations.text,
                     bind->cards.annotations.size);
    json_end_object(&binding);
    json_begin_object(&binding, "target");
    json_put_text(&binding, "kind", "Node");
    json_put_text(&binding, "name", bind->node);
    json_end_object(&binding);
    json_end_object(&binding);
    bind->call.done = binding_answered;
    kube_api_call(bind->kube->api, &bind->call, "POST", &binding,
                  "/api/v1/namespaces/%s/pods/%s/binding", bind->namespace_name, bind->name);
}

static void claims_written(void *context, const char *problem)
{
    struct bind *bind = context;
    const struct allocation *held = find_taken(bind->kube, bind->entry.key);
    if (problem)
        refuse(bind, "cannot write a claim", problem);
    else if (bind->cards.generation && (!held || held->generation != bind->cards.generation))
        refuse(bind, "the pod was not bound", "its allocation was changed meanwhile");
    else
        send_binding(bind);
}

static void was_touched(void *context, const struct kube_reply *reply)
{
    struct bind *bind = context;
    if (!kube_version_read(reply->body, bind->version))
        refuse(bind, "cannot mark the pod", reply->problem ? reply->problem : "it has no version");
    else if (bind->reservation)
        dra_reserve(bind->reservation, claims_written, bind);
    else
        claims_written(bind, NULL);
}

static void lock_decided(void *context, const char *problem)
{
    struct bind *bind = context;
    if (problem) {
        refuse(bind, "cannot lock the node", problem);
        return;
    }
    if (bind->has_shown_version) {
        claims_written(bind, NULL);
        return;
    }
    bind->call.done = was_touched;
    kube_touch_pod(bind->kube, &bind->call, bind->namespace_name, bind->name, bind->uid,
                   bind->cards.needs_label ? bind->node : NULL);
}

static void try_turn(struct bind *bind)
{
    if (kube_turn_take(bind->kube, bind->node, bind->entry.key)) {
        bind->turn_deadline_ms = 0;
        lock_decided(bind, NULL);
    } else if (!bind->turn_deadline_ms) {
        bind->turn_deadline_ms = kube_now_ms(bind->kube) + bind->kube->settings.lock_wait_ms;
    } else if (kube_now_ms(bind->kube) >= bind->turn_deadline_ms &&
               kube_turn_is_stuck(bind->kube, bind->node)) {
        refuse(bind, "the pod was not bound",
               "the node's device plugin did not serve the pod before in time");
    }
}

static void committed(void *context, const struct status *failure)
{
    struct bind *bind = context;
    bind->claim = (struct kube_claim){.namespace_name = bind->namespace_name,
                                      .name = bind->name,
                                      .decided = lock_decided,
                                      .context = bind};
    if (failure)
        close_bind(bind, failure->detail);
    else if (bind->cards.annotations.failed)
        refuse(bind, "the pod was not bound", "out of memory");
    else if (bind->cards.needs_turn)
        try_turn(bind);
    else if (!bind->cards.needs_lock)
        lock_decided(bind, NULL);
    else if (!kube_lock_claim(bind->kube, bind->node, &bind->claim))
        lock_decided(bind, "the cluster has no such node");
}

static const struct allocation *allocate(struct kube *kube, const struct kube_pod *pod,
                                         const char *node, struct kube_terms *terms,
                                         size_t *first_entries, struct status *status)
{
    const struct host *host = fleet_find_host(ledger_fleet(kube->ledger), node);
    const char *reason = kube_find_obstacle(kube, pod, host, terms);
    if (reason) {
        status_set(status, STATUS_NO_FIT, "%s: %s", node, reason);
        return NULL;
    }
    struct request *request = kube_request(pod, *terms, node, first_entries, status);
    struct call call = kube_ledger_call(kube, NULL);
    struct report report = {0};
    bool created;
    const struct allocation *allocation =
        request ? ledger_allocate(kube->ledger, &call, pod->id, request, &created, &report, status)
                : NULL;
    arena_clear(&report.arena);
    request_free(request);
    return allocation;
}

static const struct allocation *take_hold(struct kube *kube, const struct kube_pod *pod,
                                          const char *node, struct kube_terms *terms,
                                          size_t *first_entries, struct status *status)
{
    const struct allocation *held = kube_find(kube, pod->id);
    struct call call = kube_ledger_call(kube, NULL);
    if (allocation_waits(held))
        status_set(status, STATUS_NO_FIT, "the pod waits for its turn");
    else if (!text_equal(kube_hold_node(held), node))
        status_set(status, STATUS_NO_FIT, "room is held for the pod on %s", kube_hold_node(held));
    else if (kube_hold_serves(kube, pod, held, terms, first_entries, status))
        return ledger_confirm(kube->ledger, &call, pod->id, status);
    return NULL;
}

static void write_annotations(const struct kube *kube, const struct kube_pod *pod,
                              const struct allocation *allocation, const size_t *first_entries,
                              struct json_writer *writer)
{
    struct kube_assignment assignment = {pod, &allocation->placements.items[0], first_entries,
                                         kube->settings.hami_lists_init_containers,
                                         server_now(kube->server).wall_ms};
    json_begin_object(writer, NULL);
    kube_assignment_write(&assignment, writer);
    json_end_object(writer);
}

/* Allocates the pod's cards on the node. It checks all that filter does: other pods may have been
 * bound since, and bind is called even after a failed filter if the extender is `ignorable`. */
static bool choose_cards(struct kube *kube, const struct kube_pod *pod, const char *node,
                         struct held_cards *cards, struct status *status)
{
    struct kube_terms terms;
    struct arena scratch = {0};
    size_t *first_entries = arena_array(&scratch, pod->container_count, sizeof *first_entries);
    if (!first_entries)
        return status_no_memory(status);
    const struct allocation *allocation = (kube_find(kube, pod->id) ? take_hold : allocate)(
        kube, pod, node, &terms, first_entries, status);
    /* The list that is under way may be older than the pod. */
    if (allocation && kube->pods.phase == WATCH_LISTING)
        kube_names_add(&kube->listed_pods, pod->id);
    if (allocation) {
        cards->generation = allocation->generation;
        cards->needs_lock = kube_lock_is_needed(kube, pod, terms);
        cards->needs_turn = kube_turn_is_needed(kube, pod);
        cards->needs_label = terms.method != KUBE_COUNTS && !pod->is_volcano;
    }
    if (allocation && terms.method != KUBE_COUNTS)
        write_annotations(kube, pod, allocation, first_entries, &cards->annotations);
    arena_clear(&scratch);
    return allocation != NULL;
}

static void begin(struct bind *bind, const struct kube_pod *pod)
{
    struct status status;
    if (!text_equal(pod->uid, bind->uid)) {
        close_bind(bind, "the pod has gone");
    } else if (pod->node) {
        close_bind(bind, text_equal(pod->node, bind->node) ? NULL : "the pod has another node");
    } else if (find_taken(bind->kube, bind->entry.key)) {
        close_bind(bind, "the pod holds cards already");
    } else if (!dra_book(bind->kube, pod, bind->node, &bind->reservation, &status) ||
               (kube_is_concerned(pod,
                                  fleet_find_host(ledger_fleet(bind->kube->ledger), bind->node)) &&
                !choose_cards(bind->kube, pod, bind->node, &bind->cards, &status))) {
        close_bind(bind, status.detail);
    } else {
        bind->has_shown_version = kube_burst_join(bind->kube) && pod->version && !bind->reservation;
        if (bind->has_shown_version)
            text_append(bind->version, sizeof bind->version, "%s", pod->version);
        bind->waiter = (struct commit_waiter){.settled = committed, .context = bind};
        server_after_commit(bind->kube->server, &bind->waiter);
    }
}

/* NULL unless room is held for the pod on the bind's node. */
static const struct kube_pending *find_member(const struct bind *bind)
{
    struct kube_pending *member = kube_pending_find(bind->kube, bind->entry.key);
    return member && kube_hold_find(member) && text_equal(member->hold.node, bind->node) ? member
                                                                                         : NULL;
}

/* The binds of a gang begin in one pass of the loop, so one commit has all their cards. */
static void let_gangs_go(struct kube *kube)
{
    for (struct bind *bind = kube_table_from(&kube->binds, ""), *next; bind; bind = next) {
        next = kube_table_next(&bind->entry);
        const struct kube_pending *member = bind->awaits_gang ? find_member(bind) : NULL;
        if (bind->awaits_gang && !member) {
            close_bind(bind, "not all pods of its gang could be bound, so none is");
        } else if (member && kube_gang_may_bind(kube, member->pod)) {
            bind->awaits_gang = false;
            begin(bind, member->pod);
        }
    }
}

static void begin_in_turn(struct bind *bind, const struct kube_pod *pod)
{
    if (!pod->gang || pod->node) {
        begin(bind, pod);
    } else if (!find_member(bind)) {
        close_bind(bind, "no room is held there for the pod and its gang");
    } else {
        bind->awaits_gang = true;
        if (kube_gang_may_bind(bind->kube, pod))
            let_gangs_go(bind->kube);
    }
}

static void was_fetched(void *context, const struct kube_reply *reply)
{
    struct bind *bind = context;
    struct status status;
    const struct kube_dialect *dialect = &bind->kube->settings.dialect;
    struct kube_pod *pod = reply->problem ? NULL : kube_pod_read(reply->body, dialect, &status);
    if (pod)
        begin_in_turn(bind, pod);
    else
        refuse(bind, "cannot read the pod", reply->problem ? reply->problem : status.detail);
    kube_pod_free(pod);
}

/* NULL when memory runs out. */
static struct bind *open_bind(struct kube *kube, const char *namespace_name, const char *name,
                              const char *uid, const char *node)
{
    struct bind *bind = calloc(1, sizeof *bind);
    if (!bind)
        return NULL;
    bind->kube = kube;
    bind->call = (struct kube_call){.context = bind, .insists = true};
    bind->entry.key = arena_text(&bind->arena, kube_pod_id(namespace_name, name, uid).text);
    bind->namespace_name = arena_text(&bind->arena, namespace_name);
    bind->name = arena_text(&bind->arena, name);
    bind->uid = arena_text(&bind->arena, uid);
    bind->node = arena_text(&bind->arena, node);
    if (bind->arena.failed) {
        arena_clear(&bind->arena);
        free(bind);
        return NULL;
    }
    kube_table_add(&kube->binds, &bind->entry);
    return bind;
}

static struct bind *open_read_back(struct kube *kube, const char *namespace_name, const char *name,
                                   const char *uid, const struct allocation *held)
{
    struct bind *bind =
        open_bind(kube, namespace_name, name, uid, held->placements.items[0].host_name);
    if (bind) {
        bind->cards.generation = held->generation;
        read_back(bind);
    }
    return bind;
}

const char *kube_bind(struct exchange *exchange, const char *namespace_name, const char *name,
                      const char *uid, const char *node)
{
    struct kube *kube = exchange->context;
    if (!kube_writes(kube))
        return kube->api ? "berthd only observes this cluster; see observe_only"
                         : "berthd cannot bind without api_server in [kubernetes]";
    if (!kube->is_synced)
        return "the cluster has not been listed yet";
    struct kube_pod_id id = kube_pod_id(namespace_name, name, uid);
    if (kube_bind_is_open(kube, id.text))
        return "the pod's last bind has not ended yet";
    const struct allocation *held = find_taken(kube, id.text);
    struct bind *bind = held ? open_read_back(kube, namespace_name, name, uid, held)
                             : open_bind(kube, namespace_name, name, uid, node);
    if (!bind)
        return "out of memory";
    if (!text_equal(bind->node, node))
        return "the pod holds cards on another node";
    bind->exchange = exchange;
    const struct kube_pending *pending = kube_pending_find(kube, id.text);
    if (held)
        return NULL;
    if (pending) {
        begin_in_turn(bind, pending->pod);
    } else {
        bind->call.done = was_fetched;
        kube_api_call(kube->api, &bind->call, "GET", NULL, "/api/v1/namespaces/%s/pods/%s",
                      namespace_name, name);
    }
    return NULL;
}

bool kube_bind_settle(struct kube *kube, const struct kube_pod *pod)
{
    if (kube_bind_is_open(kube, pod->id))
        return true;
    const struct allocation *held = find_taken(kube, pod->id);
    if (held)
        open_read_back(kube, pod->namespace_name, pod->name, pod->uid, held);
    return held != NULL;
}

void kube_binds_tick(struct kube *kube)
{
    let_gangs_go(kube);
    for (struct bind *bind = kube_table_from(&kube->binds, ""), *next; bind; bind = next) {
        next = kube_table_next(&bind->entry);
        if (bind->turn_deadline_ms)
            try_turn(bind);
        else if (bind->read_back_ms && kube_now_ms(kube) >= bind->read_back_ms)
            read_back(bind);
    }
}

void kube_binds_clear(struct kube *kube)
{
    for (struct bind *bind; (bind = kube_table_from(&kube->binds, ""));)
        close_bind(bind, "berthd is stopping, or no longer leads");
}
