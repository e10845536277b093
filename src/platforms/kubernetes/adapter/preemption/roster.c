#include "platforms/kubernetes/adapter/preemption/roster.h"

#include <stdlib.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/text.h"

enum {
    OVERSTAY_MS = 60 * 1000
};

static void drop(struct kube *kube, struct kube_member *member)
{
    kube_table_remove(&kube->roster, &member->entry);
    kube_offer_drop(kube, &member->offer);
    arena_clear(&member->arena);
    free(member);
}

/* Without memory the pod stays as it was known, or unknown and so safe. */
void kube_roster_note(struct kube *kube, const struct kube_pod *pod, struct json object)
{
    struct arena arena = {0};
    const char *id = arena_text(&arena, pod->id);
    struct kube_pod_name name = {arena_text(&arena, pod->namespace_name),
                                 arena_text(&arena, pod->name), arena_text(&arena, pod->uid)};
    struct kube_disruption disruption = pod->disruption;
    disruption.nominated_node = arena_text(&arena, disruption.nominated_node);
    struct json_document document;
    struct status unused;
    struct labels labels =
        json_labels(kube_metadata(kube_isolate(object, &document, &unused), "labels"), &arena);
    struct kube_member *known = kube_roster_find(kube, pod->id);
    struct kube_member *member = arena.failed ? NULL : known ? known : calloc(1, sizeof *member);
    if (!member) {
        arena_clear(&arena);
        return;
    }
    /* News from before its eviction may come after that was answered. */
    if (!disruption.grace_ends_ms)
        disruption.grace_ends_ms = member->disruption.grace_ends_ms;
    if (!text_equal(disruption.nominated_node, member->disruption.nominated_node))
        member->is_nomination_spent = false;
    arena_clear(&member->arena);
    member->arena = arena;
    member->entry.key = id;
    member->pod = name;
    member->priority = pod->priority;
    member->is_bound = pod->node != NULL;
    member->is_in_gang = pod->gang != NULL;
    member->disruption = disruption;
    member->labels = labels;
    if (!known)
        kube_table_add(&kube->roster, &member->entry);
}

void kube_roster_forget(struct kube *kube, const char *id)
{
    struct kube_member *member = kube_roster_find(kube, id);
    if (member)
        drop(kube, member);
}

void kube_roster_keep_only(struct kube *kube, const struct names *ids)
{
    for (struct kube_member *member = kube_table_from(&kube->roster, ""), *next; member;
         member = next) {
        next = kube_table_next(&member->entry);
        if (!names_contain(ids, member->entry.key))
            drop(kube, member);
    }
}

bool kube_is_stuck(const struct kube *kube, const struct kube_member *member)
{
    return kube_is_leaving(member) &&
           server_now(kube->server).wall_ms > member->disruption.grace_ends_ms + OVERSTAY_MS;
}

bool kube_is_left_to_scheduler(const struct kube *kube, const struct kube_member *member)
{
    return kube_now_ms(kube) < member->left_until_ms ||
           (member->disruption.nominated_node && !member->is_nomination_spent);
}
