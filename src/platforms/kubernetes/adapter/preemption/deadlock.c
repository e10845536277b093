#include "platforms/kubernetes/adapter/preemption/deadlock.h"

#include <stdlib.h>

#include "ledger/queue.h"
#include "model/text.h"
#include "placement/queue.h"
#include "platforms/kubernetes/adapter/gang_members.h"
#include "platforms/kubernetes/adapter/preemption/eviction.h"
#include "system/log.h"

enum {
    LOOKS = 4 /* within `gang_wait` */
};

struct kube_deadlock {
    const char *loser; /* the id under which that gang waits */
    int looks;         /* in a row that have found the same */
    struct kube_evictions evictions;
    struct arena arena;
};

void kube_deadlock_clear(struct kube *kube)
{
    if (!kube->deadlock)
        return;
    kube_call_cancel(&kube->deadlock->evictions.call);
    arena_clear(&kube->deadlock->arena);
    free(kube->deadlock);
    kube->deadlock = NULL;
}

static void ended(void *context, enum kube_ruling ruling, const char *problem)
{
    struct kube *kube = context;
    if (ruling != KUBE_ALLOWED)
        log_warning("kubernetes: gangs wait for each other's cards until %s leaves, and %s",
                    kube->deadlock->loser, problem);
    kube_deadlock_clear(kube);
}

static bool may_preempt(struct kube *kube, const struct request *winner)
{
    struct kube_members members = kube_members_of(kube, winner->project, winner->gang);
    bool may = !members.arena.failed;
    for (size_t i = 0; may && i < members.member_count; i++)
        may = !members.unbound[i]->pod->disruption.never_preempts;
    arena_clear(&members.arena);
    return may;
}

/* NULL, or why the loser's pods stay. */
static const char *list_victims(struct kube *kube, struct deadlock found, struct names *victims)
{
    const struct request *loser = found.loser->request;
    if (!kube_may_evict(kube))
        return "berthd may not evict";
    if (!may_preempt(kube, found.winner->request))
        return "the other has preemptionPolicy: Never";
    for (struct kube_member *member = kube_table_from(&kube->roster, ""); member;
         member = kube_table_next(&member->entry)) {
        const struct allocation *held = kube_find(kube, member->entry.key);
        if (!kube_is_taken(held) || !text_equal(held->request->project, loser->project) ||
            !text_equal(held->request->gang, loser->gang))
            continue;
        if (member->priority > found.winner->request->priority)
            return "one of its pods has a higher priority";
        names_add(victims, &kube->deadlock->arena, held->id);
    }
    return kube->deadlock->arena.failed ? "memory has run out" : NULL;
}

static void evict(struct kube *kube, struct deadlock found)
{
    struct kube_evictions *evictions = &kube->deadlock->evictions;
    *evictions = (struct kube_evictions){
        kube, &kube->deadlock->arena,
        .cause = "its gang and another have lost pods, and each needs the other's cards",
        .done = ended, .context = kube};
    const char *obstacle = list_victims(kube, found, &evictions->victims);
    if (obstacle)
        ended(kube, KUBE_REFUSED, obstacle);
    else
        kube_evictions_start(evictions);
}

void kube_deadlock_tick(struct kube *kube)
{
    if (kube_now_ms(kube) < kube->deadlock_due_ms ||
        (kube->deadlock && kube->deadlock->evictions.call.api))
        return;
    kube->deadlock_due_ms = kube_now_ms(kube) + kube->settings.gang_wait_ms / LOOKS;
    ledger_catch_up(kube->ledger, server_now(kube->server));
    const struct deadlock found = queue_find_deadlock(ledger_queue(kube->ledger));
    if (kube->deadlock && (!found.loser || !text_equal(found.loser->id, kube->deadlock->loser)))
        kube_deadlock_clear(kube);
    if (kube->deadlock && ++kube->deadlock->looks == LOOKS)
        evict(kube, found);
    else if (!kube->deadlock && found.loser && (kube->deadlock = calloc(1, sizeof *kube->deadlock)))
        kube->deadlock->loser = arena_text(&kube->deadlock->arena, found.loser->id);
}
