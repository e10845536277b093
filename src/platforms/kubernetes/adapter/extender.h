/* kube-scheduler's calls: filter and prioritize, which read only the books, and bind. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_EXTENDER_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_EXTENDER_H

#include "api/adapter.h"

extern const struct route kube_routes[];

/* Without waiting for the bind of the pod before. */
void kube_serve_filter(struct exchange *exchange);

#endif
