#include "platforms/kubernetes/adapter/preemption/choice.h"

#include "ledger/queue.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/preemption/attempt.h"
#include "platforms/kubernetes/adapter/preemption/eviction.h"

/* Within a priority, a pod on its own goes before one whose gang would be left incomplete. */
static int64_t rank(const void *context, const struct allocation *holder)
{
    const struct kube_way *way = context;
    const struct kube_member *member = kube_roster_find(way->kube, holder->id);
    if (!member || !member->is_bound || kube_is_stuck(way->kube, member))
        return RANK_IMMUNE;
    if (!kube_may_evict(way->kube))
        return names_contain(&way->terms.certain, holder->id) ? 0 : RANK_IMMUNE;
    if (kube_is_leaving(member))
        return RANK_LEAVING;
    int64_t priority = amount_max(holder->request->priority, member->priority);
    if (priority >= way->request->priority || kube_now_ms(way->kube) < member->spared_until_ms)
        return RANK_IMMUNE;
    if (holder->overdue)
        return PRIORITY_OVERDUE;
    return 2 * (priority - INT32_MIN) + member->is_in_gang;
}

void kube_way_init(struct kube_way *way, struct kube *kube, struct request *request,
                   struct kube_proposal *proposal, struct arena *arena)
{
    *way = (struct kube_way){kube, request, proposal, .terms = {rank, way, {0}}};
    if (!proposal)
        return;
    const struct placement *tenant;
    LIST_FOREACH(tenant, &fleet_find_host(ledger_fleet(kube->ledger), proposal->node)->tenants,
                 on_host) {
        const struct kube_member *member = kube_roster_find(kube, tenant->allocation->id);
        if (member && names_contain_unsettled(&proposal->uids, member->pod.uid))
            names_add(&way->terms.certain, arena, tenant->allocation->id);
    }
    struct status unused;
    names_settle(&way->terms.certain, SIZE_MAX, "victims", &unused);
    way->strangers = proposal->uids.count - way->terms.certain.count;
}

struct price {
    int64_t top_rank;
    size_t victims;
};

/* Berth does not know the priority of a pod without cards, and would rather lose that one. */
static struct price price_of(const struct kube_way *way, const struct plan *plan)
{
    struct price price = {way->strangers ? PRIORITY_OVERDUE : RANK_LEAVING, way->strangers};
    for (size_t i = 0; i < plan->eviction_count; i++) {
        int64_t its = rank(way, kube_find_held(way->kube, plan->evictions[i].id));
        price.top_rank = amount_max(price.top_rank, its);
        price.victims += its != RANK_LEAVING;
    }
    return price;
}

struct kube_way *kube_way_choose(struct kube_way *ways, size_t count, const char *id,
                                 struct plan *plan)
{
    struct kube_way *best = NULL;
    struct price least = {0};
    for (struct kube_way *way = ways; way < ways + count; way++) {
        struct plan tried = {0};
        struct status unused;
        /* Where it needs no victim, the queue decides whose turn it is. */
        bool is_found = ledger_plan_preemption(way->kube->ledger, id, way->request, &way->terms,
                                               &tried, &unused) &&
                        (way->proposal || tried.eviction_count);
        way->is_enough = is_found && tried.eviction_count == way->terms.certain.count;
        struct price price = is_found ? price_of(way, &tried) : least;
        if (is_found && (!best || price.top_rank < least.top_rank ||
                         (price.top_rank == least.top_rank && price.victims < least.victims))) {
            arena_clear(&plan->arena);
            *plan = tried;
            best = way;
            least = price;
        } else {
            arena_clear(&tried.arena);
        }
    }
    return best;
}
