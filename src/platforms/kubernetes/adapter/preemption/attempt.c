#include "platforms/kubernetes/adapter/preemption/attempt.h"

#include <event2/event.h>
#include <stdlib.h>

#include "ledger/allocations.h"
#include "ledger/queue.h"
#include "model/text.h"
#include "placement/queue.h"
#include "platforms/kubernetes/adapter/hold.h"
#include "platforms/kubernetes/adapter/preemption/choice.h"
#include "platforms/kubernetes/adapter/preemption/deadlock.h"
#include "platforms/kubernetes/adapter/preemption/departure.h"
#include "platforms/kubernetes/adapter/preemption/eviction.h"

enum {
    FIRST_PAUSE_MS = 1000, /* between the attempts for one pod */
    LONGEST_PAUSE_MS = 16 * 1000,
    SCHEDULERS_TURN_MS = 500, /* after filter, in which it may preempt without the verb */
    FRESH_MS = 5000,          /* for so long an offer is taken to hold */
    HANDOVER_MS = 10 * 1000,  /* for kube-scheduler to delete the victims that it was given */
    ANSWER_MS = 5000,         /* it schedules nothing else meanwhile */
    PLANS_PER_ATTEMPT = 32,
    ATTEMPTS_PER_TICK = 8
};

struct attempt {
    struct kube_entry entry;
    char id[LIMIT_NAME_BYTES + 1]; /* the pod's */
    struct kube *kube;
    struct exchange *exchange; /* the verb's, or NULL */
    int64_t answer_due_ms;
    struct kube_way *ways, *chosen;
    size_t way_count;
    struct plan plan;
    int plans;
    bool has_caught_up;
    const char *refusal; /* the last */
    struct kube_evictions evictions;
    struct arena arena;
};

static void begin_answer(struct exchange *exchange)
{
    json_begin_object(&exchange->json, NULL);
    json_begin_object(&exchange->json, "NodeNameToMetaVictims");
}

static void allow(struct exchange *exchange, const struct kube_proposal *proposal)
{
    struct json_writer *writer = &exchange->json;
    json_begin_object(writer, proposal->node);
    json_begin_array(writer, "Pods");
    for (size_t i = 0; i < proposal->uids.count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "UID", proposal->uids.items[i]);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_put_integer(writer, "NumPDBViolations", proposal->broken_budgets);
    json_end_object(writer);
}

static void end_answer(struct exchange *exchange)
{
    json_end_object(&exchange->json);
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
}

static void close_attempt(struct attempt *attempt)
{
    if (attempt->exchange)
        end_answer(attempt->exchange);
    kube_call_cancel(&attempt->evictions.call);
    kube_table_remove(&attempt->kube->attempts, &attempt->entry);
    for (size_t i = 0; i < attempt->way_count; i++)
        request_free(attempt->ways[i].request);
    arena_clear(&attempt->plan.arena);
    arena_clear(&attempt->arena);
    free(attempt);
}

static bool may_preempt(const struct kube_member *member)
{
    return member && !member->is_bound && !kube_is_leaving(member) &&
           !member->disruption.never_preempts && !member->is_in_gang;
}

/* NULL once it has room, or has gone. */
static struct kube_member *find_preemptor(const struct attempt *attempt)
{
    struct kube *kube = attempt->kube;
    ledger_catch_up(kube->ledger, server_now(kube->server));
    struct kube_member *member = kube_roster_find(kube, attempt->id);
    bool is_wanted = kube->is_synced && may_preempt(member) &&
                     kube_pending_find(kube, attempt->id) && !kube_find_held(kube, attempt->id) &&
                     (attempt->exchange || !kube_is_left_to_scheduler(kube, member));
    return is_wanted ? member : NULL;
}

static void leave_to_scheduler(struct kube *kube, struct kube_member *member)
{
    member->left_until_ms = kube_now_ms(kube) + HANDOVER_MS;
    member->is_nomination_spent = false;
}

static bool has_fresh_offer(const struct kube *kube, const struct kube_member *member)
{
    return member->offered_ms && kube_now_ms(kube) < member->offered_ms + FRESH_MS;
}

/* kube-scheduler can evict only on the node that it proposed, and fails on a pod that has gone. */
static bool add_victims_to_proposal(struct attempt *attempt)
{
    const struct kube_way *way = attempt->chosen;
    struct arena *arena = &attempt->exchange->arena;
    for (size_t i = 0; i < attempt->plan.eviction_count; i++) {
        const char *id = attempt->plan.evictions[i].id;
        const struct kube_member *victim = kube_roster_find(attempt->kube, id);
        const struct allocation *held = kube_find_held(attempt->kube, id);
        if (!victim || !held || !placements_use_host(&held->placements, way->proposal->node))
            return false;
        if (!kube_is_leaving(victim) &&
            !names_contain_unsettled(&way->proposal->uids, victim->pod.uid))
            names_add(&way->proposal->uids, arena, victim->pod.uid);
    }
    return !arena->failed;
}

static bool book(struct attempt *attempt, struct kube_member *member)
{
    struct kube *kube = attempt->kube;
    const struct kube_way *way = attempt->chosen;
    const struct plan *plan = &attempt->plan;
    struct plan_order order = {plan, attempt->id, way->request, .terms = &way->terms};
    struct call call = kube_ledger_call(kube, "preemption");
    const struct allocation *booked;
    struct status status;
    bool ok = ledger_apply_plan(kube->ledger, &call, &order, &booked, &status);
    kube_note_change(kube, ok ? NULL : &status);
    if (!ok)
        return false;
    if (kube->pods.phase == WATCH_LISTING)
        kube_names_add(&kube->listed_pods, attempt->id);
    kube_pending_make_waiter(kube_pending_find(kube, attempt->id), true);
    member->due_ms = member->pause_ms = member->left_until_ms = 0;
    member->is_nomination_spent = true;
    member->had_victims_ms = kube_now_ms(kube);
    size_t count = plan->eviction_count + way->strangers;
    kube_errand_event(kube, &member->pod, "Preempting",
                      "room is kept for it on node %s, once %zu pod%s left",
                      plan->placements.items[0].host_name, count, count == 1 ? " has" : "s have");
    return true;
}

/* The verb's answer leaves only once the plan is on disk. */
static bool carry_out(struct attempt *attempt, struct kube_member *member)
{
    struct kube *kube = attempt->kube;
    const struct kube_way *way = attempt->chosen;
    if (!way->proposal && !has_fresh_offer(kube, member)) {
        member->awaits_offer = true; /* a node may have a taint by now, or no CPU */
        kube_errand_touch(kube, &member->pod);
        return true;
    }
    const bool is_schedulers = way->proposal && way->strangers;
    if ((is_schedulers && !add_victims_to_proposal(attempt)) || !book(attempt, member))
        return false;
    if (is_schedulers) {
        leave_to_scheduler(kube, member);
        allow(attempt->exchange, way->proposal);
    }
    event_active(kube->ticker, 0, 0); /* for its evictions, and the next pod's attempt */
    return true;
}

/* The tick tries again only for a queued pod, and never with kube-scheduler's proposals. */
static void put_off(struct attempt *attempt)
{
    const struct kube_member *member = kube_roster_find(attempt->kube, attempt->id);
    if (member && attempt->exchange)
        kube_errand_touch(attempt->kube, &member->pod);
    close_attempt(attempt);
}

static void plan_again(struct attempt *attempt);

static void checked(void *context, enum kube_ruling ruling, const char *problem)
{
    struct attempt *attempt = context;
    struct kube_member *member = find_preemptor(attempt);
    if (ruling == KUBE_REFUSED) {
        attempt->refusal = arena_text(&attempt->arena, problem);
        plan_again(attempt);
        return;
    }
    if (member && ruling == KUBE_ALLOWED && carry_out(attempt, member))
        close_attempt(attempt);
    else
        put_off(attempt);
}

static void check(struct attempt *attempt)
{
    struct kube_evictions *evictions = &attempt->evictions;
    *evictions = (struct kube_evictions){attempt->kube,      &attempt->arena, attempt->id,
                                         .is_dry_run = true, .done = checked, .context = attempt};
    for (size_t i = 0; i < attempt->plan.eviction_count; i++)
        names_add(&evictions->victims, &attempt->arena, attempt->plan.evictions[i].id);
    struct status unused;
    if (!attempt->arena.failed && names_settle(&evictions->victims, SIZE_MAX, "victims", &unused))
        kube_evictions_start(evictions);
    else
        close_attempt(attempt);
}

/* Where Berth has nothing to add, kube-scheduler chooses among the nodes. */
static void allow_those_enough(struct attempt *attempt, struct kube_member *member)
{
    for (const struct kube_way *way = attempt->ways; way < attempt->ways + attempt->way_count;
         way++) {
        if (!way->is_enough || (way->terms.certain.count && kube_may_evict(attempt->kube)))
            continue;
        allow(attempt->exchange, way->proposal);
        leave_to_scheduler(attempt->kube, member);
    }
}

static void caught_up(void *context, const struct kube_reply *reply)
{
    (void)reply;
    plan_again(context);
}

/* kube-scheduler asks as soon as it sees a pod go, and then not for minutes. One call to the API
 * server gives the watch the time to bring the same news. */
static void catch_up(struct attempt *attempt, const struct kube_pod_name *pod)
{
    attempt->has_caught_up = true;
    attempt->evictions.call = (struct kube_call){.done = caught_up, .context = attempt};
    kube_api_call(attempt->kube->api, &attempt->evictions.call, "GET", NULL,
                  "/api/v1/namespaces/%s/pods/%s", pod->namespace_name, pod->name);
}

static void plan_again(struct attempt *attempt)
{
    struct kube_member *member = find_preemptor(attempt);
    arena_clear(&attempt->plan.arena);
    attempt->plan = (struct plan){0};
    attempt->chosen =
        member && attempt->plans++ < PLANS_PER_ATTEMPT
            ? kube_way_choose(attempt->ways, attempt->way_count, attempt->id, &attempt->plan)
            : NULL;
    if (attempt->chosen && attempt->plan.eviction_count && kube_may_evict(attempt->kube)) {
        check(attempt);
        return;
    }
    if (!attempt->chosen && member && attempt->exchange && !attempt->has_caught_up) {
        catch_up(attempt, &member->pod);
        return;
    }
    if (attempt->chosen) {
        allow_those_enough(attempt, member);
    } else if (member && attempt->refusal && !member->is_told_of_refusal) {
        member->is_told_of_refusal = true;
        kube_errand_event(attempt->kube, &member->pod, "PreemptionFailed",
                          "no other plan makes room, and %s", attempt->refusal);
    }
    close_attempt(attempt);
}

static void add_way(struct attempt *attempt, const struct kube_pod *pod,
                    const struct kube_kind *kind, struct kube_proposal *proposal)
{
    struct status unused;
    struct request *request = kube_hold_request(pod, kind, 1, &unused);
    if (request && fleet_knows_request(ledger_fleet(attempt->kube->ledger), request, &unused))
        kube_way_init(&attempt->ways[attempt->way_count++], attempt->kube, request, proposal,
                      &attempt->arena);
    else
        request_free(request);
}

/* A pod that has not asked since a restart is taken at the nodes for which it is queued. */
static void add_ways(struct attempt *attempt, const struct kube_member *member,
                     const struct kube_pending *pending, struct kube_proposal *proposals,
                     size_t count)
{
    struct kube *kube = attempt->kube;
    const struct kube_offer *offer = attempt->exchange && !has_fresh_offer(kube, member) ? NULL
                                     : member->offer ? member->offer
                                                     : pending->offer;
    struct kube_kinds kinds =
        kube_kinds_of(kube, pending->pod, kube_offer_nodes(offer), &attempt->arena);
    attempt->ways = arena_array(&attempt->arena, kinds.count + count, sizeof *attempt->ways);
    for (size_t i = 0; attempt->ways && i < kinds.count; i++)
        add_way(attempt, pending->pod, &kinds.items[i], NULL);
    for (size_t i = 0; attempt->ways && i < count; i++) {
        const struct names node = {.items = &proposals[i].node, .count = 1};
        kinds = kube_kinds_of(kube, pending->pod, &node, &attempt->arena);
        if (kinds.count && !proposals[i].broken_budgets)
            add_way(attempt, pending->pod, kinds.items, &proposals[i]);
    }
}

/* An exchange, unless NULL, is answered whatever happens. */
static void open_attempt(struct kube *kube, struct kube_member *member, struct exchange *exchange,
                         struct kube_proposal *proposals, size_t count)
{
    member->pause_ms =
        amount_min(amount_max(2 * member->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    member->due_ms = kube_now_ms(kube) + member->pause_ms;
    const struct kube_pending *pending = kube_pending_find(kube, member->entry.key);
    struct attempt *attempt = kube_table_find(&kube->attempts, member->entry.key);
    if (attempt)
        close_attempt(attempt);
    if (!pending || !(attempt = calloc(1, sizeof *attempt))) {
        if (exchange)
            end_answer(exchange);
        return;
    }
    *attempt = (struct attempt){.entry.key = attempt->id,
                                .kube = kube,
                                .exchange = exchange,
                                .answer_due_ms = kube_now_ms(kube) + ANSWER_MS};
    text_append(attempt->id, sizeof attempt->id, "%s", member->entry.key);
    kube_table_add(&kube->attempts, &attempt->entry);
    add_ways(attempt, member, pending, proposals, count);
    if (attempt->arena.failed)
        close_attempt(attempt);
    else
        plan_again(attempt);
}

/* It has its cards, and lacks what only kube-scheduler counts. */
static void allow_its_node(struct exchange *exchange, const struct allocation *held,
                           const struct kube_proposal *proposals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!proposals[i].broken_budgets &&
            placements_use_host(&held->placements, proposals[i].node))
            allow(exchange, &proposals[i]);
}

static bool is_concerned(struct kube *kube, const struct kube_pod *pod, const char *node)
{
    return kube_is_concerned(pod, fleet_find_host(ledger_fleet(kube->ledger), node));
}

void kube_preempt(struct exchange *exchange, struct kube_pod *pod, struct json object,
                  struct kube_proposal *proposals, size_t count)
{
    struct kube *kube = exchange->context;
    begin_answer(exchange);
    ledger_catch_up(kube->ledger, server_now(kube->server));
    /* The watch may be behind, and a pod that filter has not refused cannot be made to ask again.
     */
    const bool is_unheard_of = pod->wants_gpus && !kube_roster_find(kube, pod->id);
    if (is_unheard_of && kube_writes(kube))
        kube_roster_note(kube, pod, object);
    struct kube_member *member = kube_roster_find(kube, pod->id);
    const struct allocation *held = kube_find_held(kube, pod->id);
    if (!kube_writes(kube) || (held && held->state == ALLOCATION_WAITING)) {
        /* Bind would refuse the pod, or its victims are leaving. */
    } else if (!pod->wants_gpus) {
        for (size_t i = 0; i < count; i++)
            if (!is_concerned(kube, pod, proposals[i].node))
                allow(exchange, &proposals[i]);
    } else if (!kube->is_synced || !member ||
               (held && member->had_victims_ms &&
                kube_now_ms(kube) < member->had_victims_ms + FRESH_MS)) {
        /* One of the two programs is behind the cluster. */
        kube_errand_touch(kube, &(struct kube_pod_name){pod->namespace_name, pod->name, pod->uid});
    } else if (held) {
        allow_its_node(exchange, held, proposals, count);
    } else if (may_preempt(member)) {
        /* Filter is not asked about a pod that kube-scheduler finds no node for. */
        struct kube_pending *pending = kube_pending_find(kube, pod->id);
        if (pending)
            kube_pod_free(pod);
        else
            pending = kube_pending_remember(kube, pod);
        if (pending && is_unheard_of) /* which forgets it if it has been deleted */
            kube_pending_make_waiter(pending, false);
        open_attempt(kube, member, exchange, proposals, count);
        return;
    }
    kube_pod_free(pod);
    end_answer(exchange);
}

void kube_preemption_note_offer(struct kube *kube, const char *id, const struct names *nodes)
{
    struct kube_member *member = kube_roster_find(kube, id);
    if (!member || !kube_pending_request(kube, id))
        return;
    kube_offer_set(kube, &member->offer, nodes);
    const char *nominated = member->disruption.nominated_node;
    if (member->awaits_offer || !member->pause_ms)
        member->due_ms = kube_now_ms(kube) + SCHEDULERS_TURN_MS;
    member->pause_ms = amount_max(member->pause_ms, 1);
    member->awaits_offer = false;
    member->offered_ms = kube_now_ms(kube);
    member->is_nomination_spent |= nominated && names_contain_unsettled(nodes, nominated);
}

/* A pod of no higher priority has nobody to evict. */
static int64_t lowest_bound_priority(struct kube *kube)
{
    int64_t lowest = INT64_MAX;
    for (struct kube_member *member = kube_table_from(&kube->roster, ""); member;
         member = kube_table_next(&member->entry))
        if (member->is_bound)
            lowest = amount_min(lowest, member->priority);
    return lowest;
}

/* The first in the queue whose turn it is to try, or NULL. */
static const struct allocation *next_preemptor(struct kube *kube, int64_t lowest)
{
    ledger_catch_up(kube->ledger, server_now(kube->server));
    const int64_t now_ms = kube_now_ms(kube);
    int64_t position = 0;
    for (const struct allocation *queued;
         (queued = queue_next(ledger_queue(kube->ledger), &position)) &&
         queued->request->priority > lowest;) {
        const struct kube_member *member = kube_roster_find(kube, queued->id);
        if (may_preempt(member) && now_ms >= member->due_ms &&
            !kube_is_left_to_scheduler(kube, member) &&
            !kube_table_find(&kube->attempts, queued->id))
            return queued;
    }
    return NULL;
}

void kube_preemption_tick(struct kube *kube)
{
    if (!kube_writes(kube))
        return;
    kube_departures_tick(kube);
    kube_deadlock_tick(kube);
    for (struct attempt *attempt = kube_table_from(&kube->attempts, ""), *next; attempt;
         attempt = next) {
        next = kube_table_next(&attempt->entry);
        if (attempt->exchange && kube_now_ms(kube) >= attempt->answer_due_ms)
            put_off(attempt);
    }
    if (!kube_may_evict(kube) ||
        !ledger_fleet(kube->ledger)->allocations_by_state[ALLOCATION_QUEUED])
        return;
    /* One at a time, so that those ahead in the queue get the cheapest victims. */
    const int64_t lowest = lowest_bound_priority(kube);
    for (int i = 0; i < ATTEMPTS_PER_TICK && RB_EMPTY(&kube->attempts); i++) {
        const struct allocation *queued = next_preemptor(kube, lowest);
        if (!queued)
            return;
        open_attempt(kube, kube_roster_find(kube, queued->id), NULL, NULL, 0);
    }
}

void kube_preemption_clear(struct kube *kube)
{
    for (struct attempt *attempt; (attempt = kube_table_from(&kube->attempts, ""));)
        close_attempt(attempt);
    kube_departures_clear(kube);
    kube_deadlock_clear(kube);
    kube_roster_keep_only(kube, &(struct names){0});
    kube->lacks_rights_until_ms = 0;
}
