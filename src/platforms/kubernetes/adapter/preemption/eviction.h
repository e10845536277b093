/* Asks the API server about the victims of one plan, and evicts them.
 *
 * A dry run judges one pod, so it passes two under a budget that allows one. The budgets are
 * therefore read too. Whoever is refused is spared for a while, so the next plan is another. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_EVICTION_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_EVICTION_H

#include "platforms/kubernetes/adapter/preemption/roster.h"

enum kube_ruling {
    KUBE_ALLOWED,
    KUBE_REFUSED,
    KUBE_UNANSWERED
};

/* The caller's memory. It sets the members up to `context`, and may cancel `call`. */
struct kube_evictions {
    struct kube *kube;
    struct arena *arena;
    const char *preemptor;
    struct names victims; /* settled ids; those that are leaving are passed over */
    bool is_dry_run;      /* else each is evicted, for as long as the books want it out */
    const char *cause;    /* in place of a preemptor: each is evicted whatever the books want */
    /* It may be called before the start returns. `problem` is NULL if they were allowed. */
    void (*done)(void *context, enum kube_ruling ruling, const char *problem);
    void *context;

    size_t step;
    struct kube_pod_name asked; /* a copy, since the pod may go before the answer comes */
    struct kube_call call;
};

void kube_evictions_start(struct kube_evictions *evictions);

/* Whether it is switched on, and no right has lately been found to be missing. */
bool kube_may_evict(const struct kube *kube);

#endif
