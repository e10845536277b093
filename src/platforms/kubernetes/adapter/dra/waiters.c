/* Pods that were refused for their claims. kube-scheduler does not watch claims or slices for an
 * extender, so each is judged again about once a second, by priority, and touched when it fits.
 * Until it has been bound or refused again, no pod of a lower priority is woken or gets its nodes.
 */
#include <stdlib.h>

#include "platforms/kubernetes/adapter/dra/state.h"
#include "platforms/kubernetes/adapter/errand.h"

enum {
    KEPT_MS = 10 * 60 * 1000, /* kube-scheduler asks again sooner */
    PASS_MS = 750,
    HEAD_START_MS = 12000, /* above kube-scheduler's longest backoff */
    LOOKS_PER_TICK = 1000,
    LOOKS_PER_FILTER = 4000,
    WAKES_PER_TICK = 16
};

struct dra_waiter {
    struct kube_entry entry;
    struct kube_pod *pod;
    struct kube_names nodes;
    int64_t due_ms;         /* when it is forgotten */
    struct kube_names room; /* settled; the nodes for which it has been woken */
    uint64_t openings;      /* the fleet's, when it was last judged */
    TAILQ_ENTRY(dra_waiter) in_line;
};

static void forget(struct dra *dra, struct dra_waiter *waiter)
{
    if (dra->next_waiter == waiter)
        dra->next_waiter = TAILQ_NEXT(waiter, in_line);
    TAILQ_REMOVE(&dra->line, waiter, in_line);
    kube_table_remove(&dra->waiters, &waiter->entry);
    kube_names_clear(&waiter->nodes);
    kube_names_clear(&waiter->room);
    kube_pod_free(waiter->pod);
    free(waiter);
}

void dra_waiter_forget(struct kube *kube, const char *id)
{
    struct dra_waiter *waiter = kube->dra ? kube_table_find(&kube->dra->waiters, id) : NULL;
    if (waiter)
        forget(kube->dra, waiter);
}

void dra_waiters_clear(struct kube *kube)
{
    for (struct dra_waiter *waiter; (waiter = kube_table_from(&kube->dra->waiters, ""));)
        forget(kube->dra, waiter);
}

/* Takes over the pod. One that waits already keeps its place. */
static struct dra_waiter *enter(struct dra *dra, struct kube_pod *pod)
{
    struct dra_waiter *waiter = kube_table_find(&dra->waiters, pod->id);
    if (waiter) {
        kube_pod_free(waiter->pod);
        kube_names_clear(&waiter->nodes);
        waiter->pod = pod;
        waiter->entry.key = pod->id;
        return waiter;
    }
    waiter = calloc(1, sizeof *waiter);
    if (!waiter) {
        kube_pod_free(pod);
        return NULL;
    }
    waiter->pod = pod;
    waiter->entry.key = pod->id;
    kube_table_add(&dra->waiters, &waiter->entry);
    struct dra_waiter *before = TAILQ_LAST(&dra->line, dra_line);
    while (before && before->pod->priority < pod->priority)
        before = TAILQ_PREV(before, dra_line, in_line);
    if (before)
        TAILQ_INSERT_AFTER(&dra->line, before, waiter, in_line);
    else
        TAILQ_INSERT_HEAD(&dra->line, waiter, in_line);
    return waiter;
}

void dra_await(struct kube *kube, struct json object, const struct names *nodes,
               const struct kube_fit *results)
{
    struct kube_pod *pod = kube_pod_read(object, &kube->settings.dialect, &(struct status){0});
    struct dra_waiter *waiter = pod ? enter(kube->dra, pod) : NULL;
    if (!waiter)
        return;
    kube_names_clear(&waiter->room);
    waiter->openings = 0;
    waiter->due_ms = kube_now_ms(kube) + KEPT_MS;
    for (size_t i = 0; i < nodes->count; i++)
        if (results[i].reason)
            kube_names_add(&waiter->nodes, nodes->items[i]);
}

static void touch(struct kube *kube, const struct kube_pod *pod)
{
    kube_errand_touch(kube, &(struct kube_pod_name){pod->namespace_name, pod->name, pod->uid});
}

/* One that an earlier run refused is woken, so that kube-scheduler says which nodes it may have. */
void dra_pod_observe(struct kube *kube, const struct kube_pod *pod, enum kube_news news)
{
    if (pod->claim_count == 0)
        return;
    if (pod->node || pod->is_finished || news == KUBE_GONE) {
        dra_waiter_forget(kube, pod->id);
    } else if (news == KUBE_LISTED && kube_writes(kube) && !dra_is_absent(kube)) {
        if (pod->is_touched)
            dra_withdraw(kube, pod);
        if (pod->was_refused && !kube_table_find(&kube->dra->waiters, pod->id))
            touch(kube, pod);
    }
}

static bool is_woken(const struct dra_waiter *waiter)
{
    return waiter->room.names.count > 0;
}

static bool wake_if_it_fits(struct kube *kube, struct dra_waiter *waiter, size_t *looks)
{
    waiter->openings = ledger_fleet(kube->ledger)->openings;
    dra_find_room(kube, waiter->pod, &waiter->nodes.names, &waiter->room, looks);
    if (!is_woken(waiter) || !kube_names_settle(kube, &waiter->room))
        return false;
    waiter->due_ms = kube_now_ms(kube) + HEAD_START_MS;
    touch(kube, waiter->pod);
    return true;
}

static bool needs_devices(struct kube *kube, const struct kube_pod *pod)
{
    struct arena arena = {0};
    const bool needs = dra_needs_of(kube, pod, &arena).demand.slot_count > 0;
    arena_clear(&arena);
    return needs;
}

/* Room may have come free since the last pass. */
void dra_give_way(struct kube *kube, const struct kube_pod *pod, const struct names *nodes,
                  struct kube_fit *results)
{
    size_t open = 0, looks = 0;
    for (size_t i = 0; i < nodes->count; i++)
        open += !results[i].reason;
    if (!open || dra_is_absent(kube) || TAILQ_EMPTY(&kube->dra->line) || !needs_devices(kube, pod))
        return;
    for (struct dra_waiter *waiter = TAILQ_FIRST(&kube->dra->line);
         open && waiter && waiter->pod->priority > pod->priority;
         waiter = TAILQ_NEXT(waiter, in_line)) {
        if (!is_woken(waiter) && looks < LOOKS_PER_FILTER &&
            waiter->openings != ledger_fleet(kube->ledger)->openings)
            wake_if_it_fits(kube, waiter, &looks);
        for (size_t i = 0; is_woken(waiter) && i < nodes->count; i++) {
            if (results[i].reason || !names_contain(&waiter->room.names, nodes->items[i]))
                continue;
            results[i] = (struct kube_fit){"a pod of a higher priority has its turn there first",
                                           .is_hopeless = true};
            open--;
        }
    }
}

void dra_waiters_tick(struct kube *kube)
{
    struct dra *dra = kube->dra;
    int64_t now_ms = kube_now_ms(kube);
    if (!dra->next_waiter && now_ms >= dra->pass_due_ms) {
        dra->next_waiter = TAILQ_FIRST(&dra->line);
        dra->pass_due_ms = now_ms + PASS_MS;
        dra->woken_priority = INT32_MIN;
    }
    size_t looks = 0;
    for (int wakes = 0; dra->next_waiter && looks < LOOKS_PER_TICK && wakes < WAKES_PER_TICK;) {
        struct dra_waiter *waiter = dra->next_waiter;
        dra->next_waiter = TAILQ_NEXT(waiter, in_line);
        if (now_ms >= waiter->due_ms) {
            forget(dra, waiter);
            continue;
        }
        if (!is_woken(waiter) && waiter->pod->priority >= dra->woken_priority)
            wakes += wake_if_it_fits(kube, waiter, &looks);
        if (is_woken(waiter) && waiter->pod->priority > dra->woken_priority)
            dra->woken_priority = waiter->pod->priority;
    }
}
