/* What a Kubernetes Pod asks for, in the words of HAMi, Volcano or NVIDIA's device plugin. */
#ifndef BERTH_PLATFORMS_KUBERNETES_FORMATS_POD_H
#define BERTH_PLATFORMS_KUBERNETES_FORMATS_POD_H

#include "model/limits.h"
#include "model/request.h"
#include "platforms/kubernetes/formats/dialect.h"
#include "wire/json.h"

/* Of pods' allocations, and of the hosts that a cluster registers. */
#define KUBE_OWNER "kubernetes"

enum kube_role {
    KUBE_INIT,    /* runs alone but for the sidecars before it, and ends */
    KUBE_SIDECAR, /* an init container that keeps running */
    KUBE_MAIN
};

/* Of each card. With cards, one of the two memories is above zero. */
struct kube_share {
    int64_t memory_mib;
    int32_t memory_percent;
    int32_t cores_percent;
};

struct kube_container {
    enum kube_role role;
    int32_t cards;
    struct kube_share share;
    bool has_default_memory;
};

/* The most that a pod has at once of a resource such as nvidia.com/mig-1g.5gb. */
struct kube_mig_count {
    const char *profile;
    int32_t count;
};

/* The same for one of KubeVirt's resources. */
struct kube_vm_count {
    const char *resource, *type;
    int32_t count;
};

/* An item of spec.resourceClaims. */
struct kube_pod_claim {
    const char *alias; /* within the pod */
    const char *name;  /* of the ResourceClaim; NULL until it has been made from its template */
    bool is_from_template;
};

/* What a pod says about preemption, as a victim or a preemptor. */
struct kube_disruption {
    const char *nominated_node; /* on which kube-scheduler has evicted for it, or NULL */
    int64_t grace_ends_ms;      /* wall time; 0 unless it is being deleted */
    bool is_ready;              /* only then does its eviction take from a budget */
    bool never_preempts;
};

struct kube_pod {
    const char *id; /* of its allocation */
    const char *namespace_name;
    const char *name;
    const char *uid;
    const char *version; /* may be NULL */
    const char *node;    /* NULL until it is bound */
    bool is_finished;
    struct kube_disruption disruption;
    bool was_refused;         /* by Berth, when kube-scheduler last tried it */
    bool lacks_counted_cards; /* by the count of kube-scheduler itself, at that try */
    const char *scheduler;    /* set if it wants GPUs */
    int64_t created_ms;       /* 0 if it does not say */
    bool is_touched;          /* by Berth, as before a bind */
    bool wants_gpus;          /* of a device plugin */
    struct kube_pod_claim *claims;
    size_t claim_count;
    struct names other_resources; /* extended ones that mean nothing to Berth; not settled */
    const char *fault; /* NULL, or why it cannot be placed; what follows may then be incomplete */

    struct kube_container *containers; /* init containers first */
    size_t container_count;
    int32_t peak_cards;
    struct kube_mig_count *mig_counts;
    size_t mig_count_count;
    struct kube_vm_count *vm_counts;
    size_t vm_count_count;
    int64_t cpu_milli;
    int64_t memory_mib;
    int32_t priority;
    bool is_volcano;
    const char *count_resource; /* as which it asks for cards, or NULL */
    int64_t memory_unit_mib;    /* of its annotations */

    struct names models, exclude_models, ids, exclude_ids;
    struct names modes; /* none: any */
    enum policy policy;
    enum locality locality;
    bool wants_idle_cards;
    const char *chain; /* both are unset if they have a fault */
    struct labels params;
    struct use *uses;
    size_t use_count;
    int64_t lease_seconds; /* 0: none */
    const char *gang;      /* NULL without one, or if its annotations have a fault */
    int32_t gang_size;

    /* The annotations in which a scheduler has given it cards, or NULL. */
    const char *devices;
    const char *mig_devices;
    bool awaits_volcano; /* whose device plugin has yet to hand them out */

    struct arena arena;
};

/* Though it is still there. */
static inline bool kube_pod_is_deleted(const struct kube_pod *pod)
{
    return pod->disruption.grace_ends_ms != 0;
}

/* "NAMESPACE_NAME_UID", with a long name cut short. */
struct kube_pod_id {
    char text[LIMIT_NAME_BYTES + 1];
};
struct kube_pod_id kube_pod_id(const char *namespace_name, const char *name, const char *uid);

/* Whether HAMi's, Volcano's or NVIDIA's device plugin gives the resource a meaning. */
bool kube_is_container_resource(const struct kube_dialect *dialect, const char *resource);

/* Whether the text can be the name or UID of an object, and so stand in a URL's path. */
bool kube_is_name(const char *text);

/* NULL if it is no Pod with a name and a UID, or memory runs out. The fault is left in the status
 * alone. */
struct kube_pod *kube_pod_read(struct json object, const struct kube_dialect *dialect,
                               struct status *status);
void kube_pod_free(struct kube_pod *pod);

#endif
