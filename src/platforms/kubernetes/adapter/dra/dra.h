/* Dynamic Resource Allocation, as the rest of the adapter sees it. See docs/kubernetes-dra.md. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_DRA_DRA_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_DRA_DRA_H

#include "platforms/kubernetes/adapter/fit.h"
#include "platforms/kubernetes/formats/claim.h"

struct dra_reservation;

/* objects.c. `kube->dra` is NULL without an API server, which all that takes a pod allows for. */

struct dra *dra_new(struct kube *kube);
void dra_start(struct kube *kube);
void dra_tick(struct kube *kube);
void dra_stop(struct kube *kube);

/* nodes.c */

/* News of the nodes, which are kept so that they can be read again when their slices change. */
void dra_node_observe(struct kube *kube, const char *name, struct json object);
void dra_node_forget(struct kube *kube, const char *name);
void dra_nodes_keep_only(struct kube *kube, const struct names *names);

/* Sets `*offer`, in the arena, or to NULL for a node that never had slices. False if its inventory
 * must wait for them. */
bool dra_node_offer(struct kube *kube, const char *name, struct arena *arena,
                    const struct dra_offer **offer);
/* Whether the host stays without devices, with its cordons, as while its driver restarts. */
bool dra_keeps_host(struct kube *kube, const struct host *host);

/* books.c */

static inline bool dra_is_claim_id(const char *id)
{
    return strncmp(id, DRA_ID_PREFIX, strlen(DRA_ID_PREFIX)) == 0;
}

/* For the census after a list of the pods: adds the ids of the claims that hold devices, and has
 * those compared with the cluster's claims. */
void dra_take_census(struct kube *kube, struct names *ids, struct arena *arena);
/* NULL, or why claims keep a device plugin's pods from the host. */
const char *dra_bars_plugin(struct kube *kube, const struct host *host);

/* judge.c */

/* Fills in a zeroed result for each node, by the pod's claims alone. False only when the placer
 * fails. */
bool dra_judge(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
               struct kube_fit *results, struct arena *arena, struct status *status);
/* NULL, or why a pod with claims cannot be answered just now. */
const char *dra_reason_to_wait(struct kube *kube, const struct kube_pod *pod);

/* waiters.c */

/* For a pod that fits nowhere, with the results of dra_judge: it is woken once one of the nodes
 * that its claims refused would do. */
void dra_await(struct kube *kube, struct json object, const struct names *nodes,
               const struct kube_fit *results);
/* Refuses, among those results, the nodes on which a waiting pod of a higher priority now fits. */
void dra_give_way(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
                  struct kube_fit *results);
void dra_pod_observe(struct kube *kube, const struct kube_pod *pod, enum kube_news news);

/* reservation.c */

/* Books the pod's claims that have no devices yet. `*reservation` stays NULL if there is nothing
 * for Berth to do, and must otherwise be closed, also after a failure. */
bool dra_book(struct kube *kube, const struct kube_pod *pod, const char *node,
              struct dra_reservation **reservation, struct status *status);
/* After the commit: writes the allocations, and the pod as a consumer of each claim. `done` is
 * called from the loop. */
void dra_reserve(struct dra_reservation *reservation,
                 void (*done)(void *context, const char *problem), void *context);
/* Takes it all back unless the pod was bound. It may be NULL. */
void dra_reservation_close(struct dra_reservation *reservation, bool is_bound);

#endif
