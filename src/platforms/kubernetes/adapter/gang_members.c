#include "platforms/kubernetes/adapter/gang_members.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "platforms/kubernetes/adapter/hold.h"
#include "platforms/kubernetes/adapter/preemption/roster.h"

static int compare_members(const void *left, const void *right)
{
    const struct kube_pending *a = *(struct kube_pending *const *)left,
                              *b = *(struct kube_pending *const *)right;
    if (!a->hold.generation != !b->hold.generation)
        return a->hold.generation ? -1 : 1;
    if (a->since_ms != b->since_ms)
        return a->since_ms < b->since_ms ? -1 : 1;
    return strcmp(a->pod->id, b->pod->id);
}

static void compare_size(struct kube_members *members, const char *name, int32_t size)
{
    if (members->dissenter || (size_t)size == members->size)
        return;
    members->dissenter = name;
    members->other_size = size;
}

/* One that is terminating keeps its cards, but its place in the gang is free. */
static void count_bound(struct kube *kube, const char *prefix, const char *gang,
                        struct kube_members *members)
{
    for (const struct allocation *held = fleet_allocation_after(ledger_fleet(kube->ledger), prefix);
         held && strncmp(held->id, prefix, strlen(prefix)) == 0;
         held = fleet_next_allocation(held)) {
        if (!text_equal(held->request->gang, gang) || !kube_is_taken(held))
            continue;
        const struct kube_member *known = kube_roster_find(kube, held->id);
        if (known && kube_is_leaving(known))
            continue;
        if (members->size)
            compare_size(members, known ? known->pod.name : held->id, held->request->gang_size);
        members->bound_count++;
    }
}

static void list_unbound(struct kube *kube, const char *prefix, const char *gang,
                         struct kube_members *members)
{
    for (struct kube_pending *pending = kube_table_from(&kube->pending, prefix);
         pending && strncmp(pending->pod->id, prefix, strlen(prefix)) == 0;
         pending = kube_table_next(&pending->entry)) {
        if (!pending->is_waiter || !text_equal(pending->pod->gang, gang) ||
            kube_is_taken(kube_find(kube, pending->pod->id)))
            continue;
        struct kube_pending **grown = (struct kube_pending **)arena_grow(
            &members->arena, (void *)members->unbound, members->unbound_count,
            sizeof(struct kube_pending *));
        if (!grown)
            return;
        (members->unbound = grown)[members->unbound_count++] = pending;
        members->holder_count += kube_hold_find(pending) != NULL;
        members->since_ms = amount_min(members->since_ms, pending->since_ms);
    }
}

struct kube_members kube_members_of(struct kube *kube, const char *namespace_name, const char *gang)
{
    char prefix[LIMIT_NAME_BYTES + 2]; /* of the namespace's ids */
    snprintf(prefix, sizeof prefix, "%s_", namespace_name);
    struct kube_members members = {.since_ms = INT64_MAX};
    list_unbound(kube, prefix, gang, &members);
    if (members.unbound_count) {
        qsort((void *)members.unbound, members.unbound_count, sizeof(struct kube_pending *),
              compare_members);
        members.size = (size_t)members.unbound[0]->pod->gang_size;
    }
    for (size_t i = 1; i < members.unbound_count; i++)
        compare_size(&members, members.unbound[i]->pod->name, members.unbound[i]->pod->gang_size);
    count_bound(kube, prefix, gang, &members);
    const int64_t places = amount_max((int64_t)members.size - (int64_t)members.bound_count, 0);
    members.member_count = (size_t)amount_max(amount_min(places, (int64_t)members.unbound_count),
                                              (int64_t)members.holder_count);
    return members;
}
