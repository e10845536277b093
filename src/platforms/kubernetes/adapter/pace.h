/* kube-scheduler sends a pod's bind and the next pod's filter side by side. If the filter were
 * judged first, both pods could be sent to a node's last card, so it waits briefly for the bind. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_PACE_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_PACE_H

#include "platforms/kubernetes/adapter/cluster.h"
#include "platforms/kubernetes/formats/pod.h"

/* `serve` gets each filter that has waited. NULL when memory runs out. */
struct kube_pace *kube_pace_new(struct event_base *base, void (*serve)(struct exchange *exchange));
void kube_pace_free(struct kube_pace *pace);

/* kube-scheduler has all that it needs to bind the pod. */
void kube_pace_expect_bind(struct kube *kube, const struct kube_pod *pod);
void kube_pace_note_bind(struct kube *kube, const char *id);

/* Whether the filter is kept, to be served later. */
bool kube_pace_keeps(struct kube *kube, struct exchange *exchange);
void kube_pace_clear(struct kube *kube);

#endif
