#include "platforms/kubernetes/adapter/waiters.h"

#include <stdio.h>

#include "ledger/queue.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/gang.h"
#include "platforms/kubernetes/adapter/hold.h"
#include "system/log.h"

enum {
    RIVALS = 16,     /* that one look weighs a pod against */
    QUIET_MS = 1000, /* for those ahead to ask for room that the queue did not see come */
    LOOK_MS = 2000,  /* between looks while the books stand still */
    NODES_PER_TICK = 8192,
    NODES_OF_A_LOOK = 32 /* what one costs besides its nodes */
};

/* A look at one pod. The first entry is its own, and the others are its rivals: pods that rank
 * behind it and hold room of which kube-scheduler has not been told. */
struct look {
    struct kube *kube;
    struct kube_pending *pending;
    struct queue_entry entries[1 + RIVALS];
    struct placement *rivals[RIVALS];
    size_t rival_count;
    struct status *why;
    struct arena arena;
};

static void add_rivals(struct look *look, const struct host *host)
{
    struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        const struct allocation *held = tenant->allocation;
        struct kube_pending *rival =
            held->state == ALLOCATION_RESERVED ? kube_pending_find(look->kube, held->id) : NULL;
        if (!rival || rival->pod->gang || look->rival_count == RIVALS || !kube_hold_find(rival) ||
            rival->hold.is_passed || !kube_pending_goes_before(look->pending, rival))
            continue;
        look->rivals[look->rival_count++] = tenant;
        look->entries[look->rival_count] =
            (struct queue_entry){rival->pod->id, held->request, held->created_ms, false};
    }
}

/* A node that would have room for the pod if nothing were held or kept for those behind it. */
static const char *find_room(struct look *look)
{
    struct fleet *fleet = ledger_fleet(look->kube->ledger);
    const struct names *nodes = kube_offer_nodes(look->pending->offer);
    look->rival_count = 0;
    for (size_t i = 0; fleet->allocations_by_state[ALLOCATION_RESERVED] && i < nodes->count; i++) {
        const struct host *host = fleet_find_host(fleet, nodes->items[i]);
        if (host)
            add_rivals(look, host);
    }
    for (size_t i = 0; i < look->rival_count; i++)
        fleet_uncharge(fleet, look->rivals[i]);
    ledger_overtake(look->kube->ledger, look->pending->pod->id, look->pending->pod->priority,
                    look->pending->since_ms);
    const struct kube_fit *results =
        kube_judge(look->kube, look->pending->pod, nodes, &look->arena, look->why);
    ledger_restore_earmarks(look->kube->ledger);
    for (size_t i = 0; i < look->rival_count; i++)
        fleet_charge(fleet, look->rivals[i]);
    for (size_t i = 0; results && i < nodes->count; i++)
        if (!results[i].reason)
            return nodes->items[i];
    look->rival_count = 0;
    return NULL;
}

static bool has_anyone_ahead(const struct kube_pending *pending)
{
    const struct kube_pending *other;
    TAILQ_FOREACH(other, &pending->kube->waiters, by_look) {
        if (!other->hold.generation && kube_pending_goes_before(other, pending))
            return true;
    }
    return false;
}

static bool is_queued_for(struct kube *kube, const char *id, const struct request *request)
{
    const struct request *queued = kube_pending_request(kube, id);
    return queued && kube_asks_the_same(queued, request);
}

/* Its rivals queue again, and the queue decides between them. */
static bool enqueue(struct look *look, struct request *request)
{
    struct kube_pending *pending = look->pending;
    struct call call = kube_ledger_call(look->kube, NULL);
    look->entries[0] = (struct queue_entry){pending->pod->id, request, pending->since_ms, false};
    bool ok =
        ledger_enqueue(look->kube->ledger, &call, look->entries, 1 + look->rival_count, look->why);
    kube_note_change(look->kube, ok ? NULL : look->why);
    if (ok && !kube_pending_request(look->kube, pending->pod->id) && has_anyone_ahead(pending))
        pending->quiet_until_ms = kube_now_ms(look->kube) + QUIET_MS;
    return ok;
}

/* One request serves one kind of node. It is that of a node with room, or else the kind for which
 * the pod waits already, or else the first for which it may. */
static bool choose_request(struct look *look, struct kube_kinds kinds, const char **room)
{
    const struct kube_pod *pod = look->pending->pod;
    const struct request *queued = kube_pending_request(look->kube, pod->id);
    const bool has_looked = kinds.count > 1 || !queued;
    *room = has_looked ? find_room(look) : NULL;
    if (*room || (queued && queued->hosts.count))
        kube_kinds_prefer(kinds, *room ? *room : queued->hosts.items[0]);
    bool waits = false;
    for (size_t i = 0; !waits && i < kinds.count; i++) {
        struct request *request = kube_hold_request(pod, &kinds.items[i], 1, look->why);
        waits = request && is_queued_for(look->kube, pod->id, request);
        if (request && !waits && !has_looked)
            *room = find_room(look);
        waits = waits || (request && enqueue(look, request));
        request_free(request);
    }
    return waits;
}

/* Brings the pod's place in the queue up to date, and gives up any room that is held for it. If it
 * cannot wait, `why` may have a reason, and it is woken once a node has room. */
static void look_at(struct kube_pending *pending, struct status *why)
{
    struct kube *kube = pending->kube;
    struct look look = {kube, pending, .why = why};
    *why = (struct status){0};
    struct kube_kinds kinds =
        kube_kinds_of(kube, pending->pod, kube_offer_nodes(pending->offer), &look.arena);
    const char *room = NULL;
    bool waits = kinds.count && choose_request(&look, kinds, &room);
    if (!waits)
        kube_withdraw(kube, pending->pod->id, "the pod cannot wait for any node");
    if (!waits && room && !pending->was_woken)
        kube_pending_wake(pending);
    pending->hold = (struct kube_hold){0};
    pending->has_other_nodes = !waits || kinds.count > 1;
    pending->looked_ms = kube_now_ms(kube);
    pending->openings = ledger_fleet(kube->ledger)->openings;
    arena_clear(&look.arena);
}

static bool needs_room(struct kube_pending *pending)
{
    return !pending->pod->gang && !kube_hold_find(pending) &&
           !kube_find_held(pending->kube, pending->pod->id);
}

/* The queue knows of only one kind of node for each pod, so those ahead that could use the node in
 * another way are asked before it is passed. */
static void ask_those_ahead(const struct kube_pending *pending)
{
    int looks_left = RIVALS;
    struct kube_pending *other;
    struct status unused;
    TAILQ_FOREACH(other, &pending->kube->waiters, by_look) {
        if (other->has_other_nodes && kube_pending_goes_before(other, pending) &&
            names_contain(kube_offer_nodes(other->offer), pending->hold.node) &&
            needs_room(other) && looks_left-- > 0)
            look_at(other, &unused);
    }
}

/* The first question without the held node may be older than the news that made room there. */
static bool keeps_hold(struct kube_pending *pending, const struct allocation *held,
                       const struct names *nodes)
{
    struct kube_terms terms;
    struct status unused;
    if (!kube_hold_serves(pending->kube, pending->pod, held, &terms, NULL, &unused) &&
        !kube_gang_awaits_plugin(pending->kube, pending->pod, kube_hold_node(held)))
        return false;
    if (!pending->hold.was_missed || names_contain_unsettled(nodes, kube_hold_node(held)))
        return true;
    kube_offer_set(pending->kube, &pending->offer, nodes);
    kube_hold_shun(pending);
    return false;
}

static struct kube_verdict answer_held(struct kube_pending *pending, const struct allocation *held,
                                       const struct names *nodes, struct arena *arena)
{
    const char *node = arena_text(arena, kube_hold_node(held));
    struct kube_verdict verdict = {
        true, .note = arena_format(arena, "room is held for the pod on %s", node)};
    pending->hold.was_missed = !names_contain_unsettled(nodes, kube_hold_node(held));
    if (pending->hold.was_missed || kube_now_ms(pending->kube) < pending->quiet_until_ms) {
        kube_pending_wake(pending);
        return verdict;
    }
    pending->hold.is_passed = true;
    pending->wake_ms = 0;
    verdict.node = node;
    return verdict;
}

static const char *say_standing(struct kube *kube, const char *id, struct arena *arena)
{
    struct allocation *waiter = fleet_find_allocation(ledger_fleet(kube->ledger), id);
    if (waiter->state == ALLOCATION_WAITING)
        return arena_format(arena, "the pod waits for others to leave %s", kube_hold_node(waiter));
    struct standing standing = queue_standing(ledger_queue(kube->ledger), waiter, true);
    return arena_format(arena, "the pod is number %s in the queue: %s",
                        text_grouped(standing.position).text, standing.reason);
}

static struct kube_verdict answer_member(struct kube_pending *pending, const struct names *nodes,
                                         struct arena *arena)
{
    struct kube *kube = pending->kube;
    const struct allocation *held = kube_hold_find(pending);
    const size_t offered = kube_offer_nodes(pending->offer)->count;
    kube_offer_add(kube, &pending->offer, nodes);
    if (held && keeps_hold(pending, held, nodes))
        return answer_held(pending, held, nodes, arena);
    pending->hold = (struct kube_hold){0};
    const bool has_news = kube_find(kube, pending->pod->id) || !offered ||
                          offered != kube_offer_nodes(pending->offer)->count;
    kube_withdraw(kube, pending->pod->id, "the pod cannot go there");
    const char *note = kube_gang_ask(pending, has_news, arena);
    if ((held = kube_hold_find(pending)))
        return answer_held(pending, held, nodes, arena);
    pending->wake_ms = 0;
    return (struct kube_verdict){true, .note = note};
}

/* A node that lacks CPU for a while is not offered, and must not cost the pod its turn there. So
 * offers add up while it is in the books. */
struct kube_verdict kube_waiter_answer(struct kube_pending *pending, const struct names *nodes,
                                       bool fits, struct arena *arena)
{
    struct kube *kube = pending->kube;
    const char *id = pending->pod->id;
    snprintf(kube->scheduler, sizeof kube->scheduler, "%s", pending->pod->scheduler);
    const bool is_in_books = kube_find(kube, id);
    if (fits && !pending->is_waiter && !is_in_books && !pending->pod->gang)
        return (struct kube_verdict){0};
    kube_pending_make_waiter(pending, false);
    if (pending->pod->gang)
        return answer_member(pending, nodes, arena);
    const struct allocation *held = kube_hold_find(pending);
    (is_in_books ? kube_offer_add : kube_offer_set)(kube, &pending->offer, nodes);
    pending->was_woken = false;
    pending->wake_ms = 0;

    struct status why = {0};
    if (held ? !keeps_hold(pending, held, nodes) : !kube_find_held(kube, id))
        look_at(pending, &why);
    if (kube_hold_find(pending) && !pending->hold.is_passed)
        ask_those_ahead(pending);
    if ((held = kube_hold_find(pending)))
        return answer_held(pending, held, nodes, arena);
    if (kube_find(kube, id))
        return (struct kube_verdict){true, .note = say_standing(kube, id, arena)};
    if (fits)
        pending->wake_ms = 0;
    return (struct kube_verdict){
        .note = why.code == STATUS_NO_FIT
                    ? arena_format(arena, "the pod is not in the queue: %s", why.detail)
                    : NULL};
}

/* It is woken so that kube-scheduler says again which nodes it may have. */
void kube_waiter_restore(struct kube *kube, struct kube_pod *pod)
{
    const struct allocation *own = kube_find(kube, pod->id);
    if (kube_pending_find(kube, pod->id) ||
        !(own || pod->was_refused || kube_gang_is_in_books(kube, pod))) {
        kube_pod_free(pod);
        return;
    }
    struct kube_pending *pending = kube_pending_remember(kube, pod);
    if (!pending || (kube_is_taken(own) && !pod->gang))
        return;
    kube_pending_make_waiter(pending, true);
    if (pod->gang)
        kube_gang_restore(pending);
    if (own)
        kube_offer_set(kube, &pending->offer, &own->request->hosts);
    kube_pending_wake(pending);
}

void kube_waiter_check_setup(struct kube *kube, const struct kube_pod *pod)
{
    if (!pod->lacks_counted_cards || kube->has_warned_of_counts ||
        !text_equal(pod->scheduler, kube->scheduler))
        return;
    kube->has_warned_of_counts = true;
    log_warning("kubernetes: kube-scheduler counts the cards of pod %s/%s itself, so such pods get "
                "no turn on full nodes; add their resource to ignoredResources in scheduler.yaml",
                pod->namespace_name, pod->name);
}

void kube_waiters_keep_only(struct kube *kube, const struct names *ids)
{
    kube_pending_keep_only(kube, ids);
    const struct fleet *fleet = ledger_fleet(kube->ledger);
    char id[LIMIT_NAME_BYTES + 1]; /* a copy, since the allocation may go */
    for (const struct allocation *allocation = fleet_allocation_after(fleet, NULL); allocation;
         allocation = fleet_allocation_after(fleet, id)) {
        snprintf(id, sizeof id, "%s", allocation->id);
        if (allocation->request->queue && text_equal(allocation->request->owner, KUBE_OWNER) &&
            !kube_pending_find(kube, id) && !kube_gang_has_part(kube, allocation))
            kube_withdraw(kube, id, "the cluster no longer lists the pod as waiting");
    }
}

static bool is_due(struct kube_pending *pending)
{
    bool has_news = pending->has_other_nodes &&
                    pending->openings != ledger_fleet(pending->kube->ledger)->openings;
    return (has_news || kube_now_ms(pending->kube) - pending->looked_ms >= LOOK_MS) &&
           needs_room(pending) && !kube_bind_is_open(pending->kube, pending->pod->id);
}

void kube_waiters_tick(struct kube *kube)
{
    ledger_catch_up(kube->ledger, server_now(kube->server));
    kube_gangs_tick(kube);
    struct kube_pending *pending, *last = TAILQ_LAST(&kube->waiters, kube_waiters);
    if (!last)
        return;
    int64_t nodes_left = NODES_PER_TICK;
    struct status unused;
    do {
        pending = TAILQ_FIRST(&kube->waiters);
        TAILQ_REMOVE(&kube->waiters, pending, by_look);
        TAILQ_INSERT_TAIL(&kube->waiters, pending, by_look);
        if (!is_due(pending))
            continue;
        nodes_left -= NODES_OF_A_LOOK + (int64_t)kube_offer_nodes(pending->offer)->count;
        look_at(pending, &unused);
    } while (pending != last && nodes_left > 0);
    TAILQ_FOREACH(pending, &kube->waiters, by_look)
        kube_hold_find(pending);
}

void kube_waiters_clear(struct kube *kube)
{
    kube_pending_keep_only(kube, &(struct names){0});
    kube_gangs_clear(kube);
}
