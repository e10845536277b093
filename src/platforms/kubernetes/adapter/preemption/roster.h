/* The cluster's GPU pods, bound or not, as preemption needs to know them. Only these are evicted.
 */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_ROSTER_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_ROSTER_H

#include "platforms/kubernetes/adapter/errand.h"
#include "platforms/kubernetes/adapter/offer.h"
#include "platforms/kubernetes/formats/pod.h"

/* Times are monotonic. */
struct kube_member {
    struct kube_entry entry; /* by the allocation's id */
    struct kube_pod_name pod;
    int32_t priority;
    bool is_bound, is_in_gang;
    struct kube_disruption disruption;
    struct labels labels;
    struct arena arena; /* of all the above, which news of the pod replaces */

    int64_t spared_until_ms; /* after its eviction was refused */

    /* As a preemptor. */
    int64_t due_ms, pause_ms; /* of the next attempt, and the one after it */
    struct kube_offer *offer; /* the nodes of its last filter alone, or NULL */
    int64_t offered_ms;
    int64_t had_victims_ms;   /* when it was last seen to wait for one */
    int64_t left_until_ms;    /* kube-scheduler has been told to evict for it */
    bool is_nomination_spent; /* kube-scheduler's victims have gone */
    bool awaits_offer, is_told_of_refusal;
};

void kube_roster_note(struct kube *kube, const struct kube_pod *pod, struct json object);
void kube_roster_forget(struct kube *kube, const char *id);
/* The ids must be settled. */
void kube_roster_keep_only(struct kube *kube, const struct names *ids);

/* NULL if there is none. It holds until the next news of pods. */
static inline struct kube_member *kube_roster_find(struct kube *kube, const char *id)
{
    return kube_table_find(&kube->roster, id);
}

static inline bool kube_is_leaving(const struct kube_member *member)
{
    return member->disruption.grace_ends_ms != 0;
}

/* Whether it is still there long after its grace period, so that nobody should count on its room.
 */
bool kube_is_stuck(const struct kube *kube, const struct kube_member *member);

/* Whether kube-scheduler is making room for it, so that Berth must not. */
bool kube_is_left_to_scheduler(const struct kube *kube, const struct kube_member *member);

#endif
