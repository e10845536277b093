#include "platforms/kubernetes/adapter/sync.h"

#include <stdio.h>

#include "ledger/adoption.h"
#include "ledger/hosts.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/adoption.h"
#include "platforms/kubernetes/adapter/bind.h"
#include "platforms/kubernetes/adapter/burst.h"
#include "platforms/kubernetes/adapter/dra/dra.h"
#include "platforms/kubernetes/adapter/gang.h"
#include "platforms/kubernetes/adapter/lock.h"
#include "platforms/kubernetes/adapter/pending.h"
#include "platforms/kubernetes/adapter/preemption/roster.h"
#include "platforms/kubernetes/adapter/preferences.h"
#include "platforms/kubernetes/adapter/turn.h"
#include "platforms/kubernetes/adapter/waiters.h"
#include "platforms/kubernetes/formats/node.h"
#include "platforms/kubernetes/formats/pod.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

static void put_host(struct kube *kube, struct host *host, const char *name)
{
    struct fleet *fleet = ledger_fleet(kube->ledger);
    const struct host *old = fleet_find_host(fleet, name);
    /* An import was only a snapshot of the node, while an agent knows it better. */
    if (old && !text_equal(old->source, KUBE_SOURCE) && !text_equal(old->source, "import")) {
        host_free(host);
        return;
    }
    if (!old) /* it may have been offered before Berth knew of it */
        kube_pending_wake_all(kube);
    struct digest before = old ? old->fingerprint : (struct digest){0};
    host->source = KUBE_SOURCE;
    host->owner = KUBE_OWNER;
    struct call call = kube_ledger_call(kube, NULL);
    struct status status;
    bool ok =
        ledger_register(kube->ledger, &call, &host, 1, true, &(struct registered){0}, &status);
    kube_note_change(kube, ok ? NULL : &status);
    if (!ok)
        log_warning("kubernetes: node %s: %s", name, status.detail);
    else if (!digest_equal(before, fleet_find_host(fleet, name)->fingerprint))
        kube_names_add(&kube->freed_hosts, name);
}

/* For a node without cards, or with NULL for one that has gone. If the host stays, its cards are
 * missing. */
static void retire(struct kube *kube, const char *name, const struct json *node)
{
    const struct host *old = kube_find_host(kube, name);
    if (!kube_note_bare_node(kube, name, old && node) || !old)
        return;
    if (!kube_host_must_stay(kube, old)) {
        kube_remove_host(kube, name);
        return;
    }
    struct host *empty = host_new(name);
    if (!empty) {
        kube_note_change(kube, &(struct status){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    empty->labels = labels_copy(&empty->arena, &old->labels);
    empty->platform_state = node ? kube_node_state(*node) : old->platform_state;
    put_host(kube, empty, name);
}

static void visit_hosts(struct kube *kube, void (*visit)(struct kube *kube, const char *name))
{
    const struct fleet *fleet = ledger_fleet(kube->ledger);
    char name[LIMIT_NAME_BYTES + 1]; /* a copy, since the visit may free the host */
    for (const struct host *host = fleet_host_after(fleet, NULL); host;
         host = fleet_host_after(fleet, name)) {
        snprintf(name, sizeof name, "%s", host->name);
        visit(kube, name);
    }
}

static void retire_if_unlisted(struct kube *kube, const char *name)
{
    if (!names_contain(&kube->listed_nodes.names, name))
        retire(kube, name, NULL);
}

static struct digest fingerprint_of(const struct kube *kube, const char *name)
{
    const struct host *host = kube_find_host(kube, name);
    return host ? host->fingerprint : (struct digest){0};
}

/* For a node whose inventory cannot be read. */
static void put_state(struct kube *kube, const char *name, enum platform_state state)
{
    const struct host *old = kube_find_host(kube, name);
    if (!old || old->platform_state == state)
        return;
    struct host *copy = host_clone(old);
    if (!copy) {
        kube_note_change(kube, &(struct status){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    for (size_t i = copy->device_count; i-- > 0;)
        if (copy->devices[i].missing)
            host_remove_device(copy, &copy->devices[i]);
    copy->platform_state = state;
    put_host(kube, copy, name);
}

void kube_take_inventory(struct kube *kube, const char *name, struct json node, enum kube_news news)
{
    struct kube_node_options options = {.dialect = kube->settings.dialect};
    struct host_list noted = {0};
    if (!dra_node_offer(kube, name, &noted.arena, &options.offer)) {
        host_list_clear(&noted);
        return;
    }
    struct digest before = fingerprint_of(kube, name);
    struct status status;
    struct host *host;
    if (!kube_node_read(node, &options, &host, &noted, &status)) {
        log_warning("kubernetes: %s; its inventory stays as it was", status.detail);
        kube_note_change(kube, &status);
        put_state(kube, name, kube_node_state(node));
    } else if (host) {
        host->platform_state = kube_node_state(node);
        kube_note_bare_node(kube, name, false);
        put_host(kube, host, name);
    } else {
        retire(kube, name, &node);
    }
    /* Most news of a node changes nothing, and would only repeat these. */
    if (news == KUBE_LISTED || !digest_equal(before, fingerprint_of(kube, name)))
        for (size_t i = 0; i < noted.notes.count; i++)
            log_warning("kubernetes: %s", noted.notes.items[i]);
    host_list_clear(&noted);
}

static void take_node(struct kube *kube, struct json node, enum kube_news news)
{
    struct json_document document;
    struct status status;
    node = kube_isolate(node, &document, &status);
    const char *name = json_text(kube_metadata(node, "name"));
    if (!kube_is_name(name))
        return;
    kube_preferences_note_node(kube, name, node, news == KUBE_GONE);
    if (news == KUBE_GONE) {
        kube_lock_forget(kube, name);
        dra_node_forget(kube, name);
        retire(kube, name, NULL);
        return;
    }
    if (news == KUBE_LISTED)
        kube_names_add(&kube->listed_nodes, name);
    kube_lock_observe(kube, name, node);
    dra_node_observe(kube, name, node);
    kube_take_inventory(kube, name, node, news);
}

static void node_list_begins(struct kube *kube)
{
    kube_names_clear(&kube->listed_nodes);
    kube_preferences_clear(&kube->shunned_nodes);
}

static void node_list_ends(struct kube *kube)
{
    if (!kube_names_settle(kube, &kube->listed_nodes))
        return;
    visit_hosts(kube, retire_if_unlisted);
    kube_locks_keep_only(kube, &kube->listed_nodes.names);
    dra_nodes_keep_only(kube, &kube->listed_nodes.names);
    kube_names_clear(&kube->listed_nodes);
    /* Pods are adopted onto hosts, so their list comes second. */
    if (kube->pods.phase == WATCH_STOPPED && kube->nodes.phase == WATCH_FOLLOWING) {
        kube_watch_start(&kube->pods, 0);
        kube_watch_tick(&kube->pods);
    }
}

const struct kube_watcher kube_node_watcher = {"nodes", "", node_list_begins, take_node,
                                               .list_ends = node_list_ends};

/* A pod that is being deleted still runs, so it keeps its cards until it has gone. */
static void take_gone(struct kube *kube, const struct kube_pod *pod)
{
    kube_roster_forget(kube, pod->id);
    kube_pending_forget(kube, pod->id);
    kube_release(kube, pod->id, 0, pod->is_finished ? "the pod finished" : "the pod is gone");
    if (!pod->node)
        return;
    kube_unadopted_forget(kube, pod);
    kube_lock_suspect(kube, pod->node, pod->namespace_name, pod->name);
}

/* Takes over the pod. Cards that it has are from a bind that an earlier run left open. */
static void take_unbound(struct kube *kube, struct kube_pod *pod)
{
    if (kube_writes(kube)) {
        kube_bind_settle(kube, pod);
        kube_waiter_restore(kube, pod);
        return;
    }
    kube_release(kube, pod->id, 0, "the pod was never bound");
    kube_pod_free(pod);
}

static void take_pod(struct kube *kube, struct json object, enum kube_news news)
{
    struct status status;
    struct kube_pod *pod = kube_pod_read(object, &kube->settings.dialect, &status);
    if (!pod) {
        log_warning("kubernetes: a pod cannot be read: %s", status.detail);
        kube_note_change(kube, &status);
        return;
    }
    dra_pod_observe(kube, pod, news);
    bool is_over = news == KUBE_GONE || pod->is_finished;
    kube_preferences_note_pod(kube, pod, object, is_over);
    if (pod->gang && (is_over || kube_pod_is_deleted(pod)))
        kube_gang_note_loss(kube, pod, is_over);
    if (pod->wants_gpus && is_over) {
        take_gone(kube, pod);
    } else if (pod->wants_gpus) {
        kube_roster_note(kube, pod, object);
        if (news == KUBE_LISTED)
            kube_names_add(&kube->listed_pods, pod->id);
        if (pod->node) {
            kube_pending_forget(kube, pod->id);
            kube_turn_observe(kube, pod);
            kube_burst_observe(kube, pod, object);
            kube_adopt(kube, pod);
            return;
        }
        kube_waiter_check_setup(kube, pod);
        if (kube_pod_is_deleted(pod)) {
            kube_pending_forget(kube, pod->id);
            if (news == KUBE_LISTED && kube_writes(kube))
                kube_bind_settle(kube, pod);
        } else if (news == KUBE_LISTED) {
            take_unbound(kube, pod);
            return;
        }
    }
    kube_pod_free(pod);
}

static void pod_list_begins(struct kube *kube)
{
    kube_names_clear(&kube->listed_pods);
    kube_preferences_clear(&kube->swaying_pods);
    kube->pods_mark = ledger_mark(kube->ledger);
}

/* Pods that hold nothing are left out, or hosts that were restored from a backup would stay closed
 * for them. An unadopted pod closes its own node. */
static bool release_unlisted(struct kube *kube, struct status *status)
{
    struct census census = {
        .owner = KUBE_OWNER, .mark = kube->pods_mark, .release = true, .allow_empty = true};
    struct reconciliation result = {0};
    const struct names *listed = &kube->listed_pods.names;
    for (size_t i = 0; i < listed->count; i++)
        if (kube_find_held(kube, listed->items[i]))
            names_add(&census.workloads, &result.arena, listed->items[i]);
    dra_take_census(kube, &census.workloads, &result.arena);
    struct call call = kube_ledger_call(kube, "the cluster no longer lists the pod");
    bool ok = result.arena.failed ? status_no_memory(status)
                                  : ledger_reconcile(kube->ledger, &call, &census, &result, status);
    if (ok)
        log_info("kubernetes: listed the cluster; pods that hold cards: %zu, released: %zu",
                 census.workloads.count, result.released.count);
    arena_clear(&result.arena);
    return ok;
}

static void pod_list_ends(struct kube *kube)
{
    if (!kube_names_settle(kube, &kube->listed_pods))
        return;
    kube_roster_keep_only(kube, &kube->listed_pods.names);
    kube_waiters_keep_only(kube, &kube->listed_pods.names);
    struct status status;
    bool ok = release_unlisted(kube, &status);
    if (!ok)
        log_error("kubernetes: cannot release the pods that have gone: %s", status.detail);
    kube->is_synced = true;
    kube_note_change(kube, ok ? NULL : &status);
    kube_unadopted_keep_only(kube, &kube->listed_pods.names);
    kube_names_clear(&kube->listed_pods);
    visit_hosts(kube, kube_tidy_host);
}

/* A pod that finishes leaves this selection, and so counts as gone. */
const struct kube_watcher kube_pod_watcher = {
    "pods", "&fieldSelector=status.phase%21%3DSucceeded%2Cstatus.phase%21%3DFailed",
    pod_list_begins, take_pod, .list_ends = pod_list_ends};
