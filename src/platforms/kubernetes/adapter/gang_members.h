/* Who is in a gang. That is worked out for each question, from the pending pods and the books. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_MEMBERS_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_MEMBERS_H

#include "platforms/kubernetes/adapter/pending.h"

struct kube_members {
    struct kube_pending **unbound; /* those for which room is held first, and then by age */
    size_t unbound_count;
    size_t holder_count;
    size_t member_count;   /* of the unbound; the others are beyond the gang's size */
    size_t bound_count;    /* with those whose binds have begun, and without the terminating */
    size_t size;           /* as the first of the unbound gives it */
    const char *dissenter; /* the name of a pod that gives another, or NULL */
    int32_t other_size;
    int64_t since_ms; /* of the oldest that is unbound */
    struct arena arena;
};

/* The caller clears the arena, where a lack of memory is left. */
struct kube_members kube_members_of(struct kube *kube, const char *namespace_name,
                                    const char *gang);

#endif
