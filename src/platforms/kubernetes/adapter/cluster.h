/* The state of the Kubernetes adapter, and what all its parts need of the server. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_CLUSTER_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_CLUSTER_H

#include "api/adapter.h"
#include "ledger/ledger.h"
#include "model/limits.h"
#include "platforms/kubernetes/adapter/contact.h"
#include "platforms/kubernetes/adapter/table.h"
#include "platforms/kubernetes/adapter/watch.h"

/* Of the hosts that the adapter registers. */
#define KUBE_SOURCE "kube"

/* An annotation and a label of a pod. HAMi's monitor finds a node's pods by the label. */
#define KUBE_HAMI_NODE "hami.io/vgpu-node"
enum {
    KUBE_LABEL_VALUE_LIMIT = 63
};

/* Ready when zeroed. */
struct kube_names {
    struct names names;
    struct arena arena;
};

/* "NODE/ID", so that a node's pods are together in a table. */
struct kube_node_key {
    char text[2 * (LIMIT_NAME_BYTES + 1)];
};
struct kube_node_key kube_node_key(const char *node, const char *id);

struct kube {
    struct kube_settings settings;
    struct server *server;
    struct ledger *ledger; /* from start to stop */
    struct kube_api *api;  /* NULL without an API server */
    struct event *ticker;
    struct commit_waiter waiter;
    bool awaits_commit;
    int64_t touches;
    size_t choices; /* of a node, by filter */

    struct kube_contact contact;
    struct kube_watch nodes;
    struct kube_watch pods;
    bool is_synced; /* the books have every pod that was running when they were last listed */
    struct kube_names listed_nodes;
    struct kube_names listed_pods; /* with those given cards since the list was asked for */
    int64_t pods_mark;             /* the ledger's, from before their list */
    struct kube_names freed_hosts; /* where room may have come free since the last tick */

    struct dra *dra;        /* NULL without an API server */
    struct kube_pace *pace; /* likewise */

    struct kube_table shunned_nodes, swaying_pods; /* preferences.c's */

    struct kube_table locks;     /* lock.c's, by node */
    struct kube_table turns;     /* turn.c's */
    struct kube_table unadopted; /* adoption.c's */
    struct kube_table pending;   /* pending.c's, by allocation id */
    struct kube_table binds;     /* bind.c's, by allocation id */
    struct kube_table offers;    /* offer.c's */
    struct kube_table gangs;     /* gang.c's */
    TAILQ_HEAD(kube_waiters, kube_pending) waiters;
    char scheduler[LIMIT_NAME_BYTES + 1]; /* the name of the one that asked last */
    bool has_warned_of_counts;
    bool wakes_all;               /* at the next tick */
    struct kube_table bare_nodes; /* those without cards that still have a host */
    struct kube_table unlabelled; /* burst.c's, by allocation id */
    int label_calls;
    int64_t burst_until_ms;
    bool has_stuck_locks; /* as of the last tick, which spares filter a search for each node */
    int64_t unadopted_due_ms;

    LIST_HEAD(, kube_errand) errands;
    struct kube_table roster, attempts, departures; /* of preemption/, by allocation id */
    int64_t lacks_rights_until_ms;                  /* to evict */
    struct kube_deadlock *deadlock;                 /* NULL unless the last look found one */
    int64_t deadlock_due_ms;
};

/* Whether Berth may change anything in the cluster. */
static inline bool kube_writes(const struct kube *kube)
{
    return kube->api && !kube->settings.observe_only;
}

static inline bool kube_bind_is_open(struct kube *kube, const char *id)
{
    return kube_table_find(&kube->binds, id) != NULL;
}

int64_t kube_now_ms(const struct kube *kube);
struct call kube_ledger_call(const struct kube *kube, const char *reason);

/* To be called after each change of the books that follows the cluster, with the status of one that
 * failed or else NULL. If it was not written, the cluster is listed again, and binds wait for that.
 * A refusal, such as a conflict, is left to the caller. */
void kube_note_change(struct kube *kube, const struct status *failure);

/* NULL unless the adapter has registered it. */
const struct host *kube_find_host(const struct kube *kube, const char *name);
void kube_remove_host(struct kube *kube, const char *name);
/* Whether the cluster has the host's node, but with no cards. False when memory runs out. */
bool kube_note_bare_node(struct kube *kube, const char *name, bool is_bare);
void kube_bare_nodes_clear(struct kube *kube);
/* For its pods, or for an operator's cordon while its node's kubelet or device plugin restarts. */
bool kube_host_must_stay(struct kube *kube, const struct host *host);
/* Removes the host if its node has gone and its last pod too. */
void kube_tidy_host(struct kube *kube, const char *name);

static inline const struct allocation *kube_find(const struct kube *kube, const char *id)
{
    return fleet_find_allocation(ledger_fleet(kube->ledger), id);
}
/* Whether the allocation, which may be NULL, is that of a pod that is bound or being bound. */
static inline bool kube_is_taken(const struct allocation *allocation)
{
    return allocation && !allocation_waits(allocation) && allocation->state != ALLOCATION_RESERVED;
}
/* The allocation of that id, or NULL if there is none or it is queued and so is on no node. */
const struct allocation *kube_find_held(const struct kube *kube, const char *id);
/* Releases an allocation if it still has that generation, or any for 0. */
void kube_release(struct kube *kube, const char *id, int64_t generation, const char *reason);
/* Releases one that waits or is reserved. */
void kube_withdraw(struct kube *kube, const char *id, const char *reason);

/* Changes an annotation of Berth's own on a pod, which gives the pod a new version, and has the pod
 * as its answer. With a `uid`, it must be that pod. With a `node`, it also sets HAMi's label. */
void kube_touch_pod(struct kube *kube, struct kube_call *call, const char *namespace_name,
                    const char *name, const char *uid, const char *node);

/* "Berth: REASON" for a pod's event, in the arena. kube-scheduler takes the event's text for a
 * format and the pod's condition as it is, so no escape suits both, and a "%" becomes a "％". */
const char *kube_event_text(struct arena *arena, const char *reason);

/* Replies to filter or bind with a problem, or with success for NULL. kube-scheduler shows the text
 * on the pod only if it comes in a 200 reply. */
void kube_reply_outcome(struct exchange *exchange, const char *problem);

void kube_names_add(struct kube_names *names, const char *name);
/* False, after telling kube_note_change, if memory ran out. */
bool kube_names_settle(struct kube *kube, struct kube_names *names);
void kube_names_clear(struct kube_names *names);

#endif
