/* What the files of this folder share. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_DRA_STATE_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_DRA_STATE_H

#include "platforms/kubernetes/adapter/dra/dra.h"
#include "platforms/kubernetes/formats/demand.h"

/* Of a claim, with its namespace and name. */
#define DRA_CLAIM_PATH "/apis/" DRA_API "/namespaces/%s/resourceclaims/%s"
#define DRA_API "resource.k8s.io/v1"

/* The API server keeps a claim's opaque parameters as bytes. Any JSON write drops their spaces, and
 * is then refused as a change of the spec. Such a claim is read and put back as protobuf. */
static inline bool dra_takes_no_patch(const struct kube_reply *reply)
{
    return reply->http_status == HTTP_INVALID && strstr(reply->problem, "spec: Invalid value");
}

enum dra_kind {
    DRA_CLASSES, /* by "/NAME" */
    DRA_SLICES,  /* by "NODE/NAME", with no node for those that have none */
    DRA_CLAIMS,  /* by "NAMESPACE/NAME" */
    DRA_KIND_COUNT
};

/* An object as its watch last showed it. No answer to a write is put here, so news is in order. */
struct dra_record {
    struct kube_entry entry;
    union {
        struct dra_class *class;
        struct dra_slice *slice;
        struct dra_claim *claim;
    };
    uint64_t round; /* of the list that last had it */

    /* Of a claim. */
    struct kube *kube;
    int64_t written_generation; /* of the allocation that a bind is writing or has, or 0 */
    bool is_unsettled;          /* the books may differ from it */
    int failures;               /* of its adoption */
    int64_t due_ms;
    struct kube_call fence;
    LIST_ENTRY(dra_record) among_unsettled;
    char key[];
};

struct dra_objects {
    struct kube_watch watch;
    struct kube_table records;
    uint64_t round;
    enum {
        DRA_UNKNOWN,
        DRA_ABSENT, /* the cluster lacks the API, or berthd the right */
        DRA_LISTED
    } state;
};

struct dra {
    struct dra_objects objects[DRA_KIND_COUNT];
    bool is_running;
    bool is_reviewed; /* the books have been compared with the claims since either was listed */
    LIST_HEAD(, dra_record) unsettled;
    struct kube_table nodes;
    struct kube_table reservations; /* by the pod's id */
    struct kube_table waiters;      /* likewise */
    TAILQ_HEAD(dra_line, dra_waiter) line;
    struct dra_waiter *next_waiter; /* of the pass that is under way */
    int32_t woken_priority;         /* the highest that it has met */
    int64_t pass_due_ms;
};

/* objects.c */

struct dra_record *dra_find(struct kube *kube, enum dra_kind kind, const char *place,
                            const char *name);
/* The node's slices in any state, or for "" those of no node. */
const struct dra_slice **dra_slices_of(struct kube *kube, const char *node, size_t *count,
                                       struct arena *arena);
/* For the answer to a read as protobuf. If that has failed, `done` gets it, or a reply like it. */
void dra_put_amended(struct kube *kube, struct kube_call *call, const struct kube_reply *read,
                     const char *namespace_name, const char *name, struct kube_amendment change);
bool dra_is_absent(const struct kube *kube);
bool dra_is_ready(const struct kube *kube);

/* nodes.c */

void dra_node_refresh(struct kube *kube, const char *name);
void dra_nodes_refresh(struct kube *kube);

/* books.c */

/* `old` is what the record had before, or NULL. A record that is about to go has no claim. */
void dra_claim_changed(struct dra_record *record, const struct dra_claim *old);
void dra_unsettle(struct dra_record *record);
void dra_books_tick(struct kube *kube);
/* Adopts again the node's claims that someone has released in the books alone. */
void dra_restore_claims(struct kube *kube, const char *node);
/* NULL, or why no claim can get devices on the host. */
const char *dra_bars_claims(struct kube *kube, const struct host *host, bool wants_gpus);

/* judge.c */

/* What a pod's claims come to. It is in the demand's arena, and holds until the next news. */
struct dra_needs {
    const char *obstacle; /* NULL, or why it can go nowhere */
    const char *node;     /* NULL, or the one that its allocated claims leave it */
    const char *node_reason;
    struct dra_need {
        struct dra_record *record;
        bool lacks_devices;
    } * claims;
    size_t count;
    struct dra_demand demand;
};

struct dra_needs dra_needs_of(struct kube *kube, const struct kube_pod *pod, struct arena *arena);
/* Leaves `ways` at the first that fits, and its devices in `placement`. */
bool dra_place(struct kube *kube, const struct kube_pod *pod, struct dra_needs *needs,
               const char *node, struct dra_ways *ways, struct placement *placement,
               struct status *status);
/* A request in the pod's name with no entries yet. Its counted resources are taken only by the
 * `first`, and only if the pod has no allocation of its own. */
struct request *dra_request_new(const struct kube_pod *pod, bool is_first);
/* Adds to `room` the nodes where the pod fits, and to `*looks` those that had to be judged. */
void dra_find_room(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
                   struct kube_names *room, size_t *looks);

/* reservation.c */

/* For a pod without a node that an earlier run may have made a consumer. */
void dra_withdraw(struct kube *kube, const struct kube_pod *pod);
void dra_reservations_tick(struct kube *kube);
void dra_reservations_clear(struct kube *kube);

/* waiters.c */

void dra_waiter_forget(struct kube *kube, const char *id);
void dra_waiters_tick(struct kube *kube);
void dra_waiters_clear(struct kube *kube);

#endif
