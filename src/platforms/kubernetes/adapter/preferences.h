/* Whether kube-scheduler has a say in which of the fitting nodes is best. Where it has none, filter
 * can pass the best node alone, and so spare it the scoring of all. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREFERENCES_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREFERENCES_H

#include "platforms/kubernetes/adapter/cluster.h"
#include "platforms/kubernetes/formats/pod.h"

void kube_preferences_note_node(struct kube *kube, const char *name, struct json node,
                                bool is_gone);
void kube_preferences_note_pod(struct kube *kube, const struct kube_pod *pod, struct json object,
                               bool is_gone);
/* Of `shunned_nodes` or `swaying_pods`. */
void kube_preferences_clear(struct kube_table *table);

/* True if in doubt. */
bool kube_scheduler_may_prefer(struct kube *kube, const struct kube_pod *pod, struct json object);

#endif
