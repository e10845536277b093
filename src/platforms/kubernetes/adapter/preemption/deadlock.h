/* Running gangs that have lost members can each need the cards that another still holds. If that
 * lasts for `gang_wait`, all pods of one are evicted, so that it waits again holding nothing. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_DEADLOCK_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_PREEMPTION_DEADLOCK_H

#include "platforms/kubernetes/adapter/cluster.h"

void kube_deadlock_tick(struct kube *kube);
void kube_deadlock_clear(struct kube *kube);

#endif
