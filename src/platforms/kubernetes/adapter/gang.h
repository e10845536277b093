/* Pods that are bound together or not at all. docs/kubernetes-scheduling.md has the rules.
 *
 * A whole gang waits as its parts, which the queue grants at once. Each instance of those is then
 * handed to a member as its hold, and no bind begins until those of all members have come. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_H

#include "platforms/kubernetes/adapter/pending.h"

/* For a waiter whose pod names a gang. Brings the gang's place in the queue up to date if there is
 * news, and returns where it stands, in the arena. NULL without memory. */
const char *kube_gang_ask(struct kube_pending *member, bool has_news, struct arena *arena);
/* Whether the pod's gang, if it has one, is in the queue or has just been granted. */
bool kube_gang_is_in_books(struct kube *kube, const struct kube_pod *pod);
/* For one that was found in a list. Its gang keeps its place while the members ask again. */
void kube_gang_restore(struct kube_pending *member);
/* For a pod of a gang that is gone or going, before its cards are released. */
void kube_gang_note_loss(struct kube *kube, const struct kube_pod *pod, bool is_gone);

/* For a member that has a hold, and an open bind. */
bool kube_gang_may_bind(struct kube *kube, const struct kube_pod *pod);
/* After a bind that failed: if another member is bound or being bound, the cards become the pod's
 * hold again, and it returns true. */
bool kube_gang_keeps_room(struct kube *kube, const char *id, int64_t generation);
/* Whether a member's hold is on a node whose device plugin is slow with the pod before, while
 * another member is bound. The hold then stays until it lapses. */
bool kube_gang_awaits_plugin(struct kube *kube, const struct kube_pod *pod, const char *node);

/* Whether the allocation is a part of a gang that has waiting pods. */
bool kube_gang_has_part(struct kube *kube, const struct allocation *allocation);

void kube_gangs_tick(struct kube *kube);
/* Leaves the books as they are. */
void kube_gangs_clear(struct kube *kube);

#endif
