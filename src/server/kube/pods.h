/* Keeps the allocations equal to the cluster's running GPU pods. */
#ifndef BERTH_SERVER_KUBE_PODS_H
#define BERTH_SERVER_KUBE_PODS_H

#include "server/kube/cluster.h"

extern const struct kube_watcher kube_pod_watcher;

#endif
