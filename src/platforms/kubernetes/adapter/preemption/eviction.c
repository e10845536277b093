#include "platforms/kubernetes/adapter/preemption/eviction.h"

#include <string.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/budget.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/log.h"

enum {
    HTTP_NO_RIGHT = 403,
    SPARED_MS = 10 * 1000,
    RIGHTS_PAUSE_MS = 60 * 1000,
    USUAL_GRACE_MS = 30 * 1000 /* until the watch tells */
};

/* Each round goes over all the victims. */
enum round {
    ROUND_BUDGETS,
    ROUND_DRY_RUN,
    ROUND_EVICT
};

bool kube_may_evict(const struct kube *kube)
{
    return kube_writes(kube) && kube->settings.preemption &&
           kube_now_ms(kube) >= kube->lacks_rights_until_ms;
}

/* NULL if it needs no eviction any more. */
static struct kube_member *victim_at(const struct kube_evictions *evictions, size_t step)
{
    const char *id = evictions->victims.items[step % evictions->victims.count];
    struct kube_member *victim = kube_roster_find(evictions->kube, id);
    const struct allocation *held = kube_find_held(evictions->kube, id);
    bool is_wanted_out = held && (evictions->is_dry_run || evictions->cause ||
                                  text_equal(held->evicted_by, evictions->preemptor));
    return victim && is_wanted_out && !kube_is_leaving(victim) ? victim : NULL;
}

static void spare(struct kube *kube, struct kube_member *member)
{
    member->spared_until_ms = kube_now_ms(kube) + SPARED_MS;
}

static void refuse(struct kube_evictions *evictions, struct kube_member *victim, const char *why)
{
    char problem[STATUS_DETAIL_SIZE] = "";
    text_append(problem, sizeof problem, "pod %s/%s cannot be evicted: %s",
                victim->pod.namespace_name, victim->pod.name, why);
    spare(evictions->kube, victim);
    server_count_eviction(evictions->kube->server, "refused");
    evictions->done(evictions->context, KUBE_REFUSED, problem);
}

static void fail(struct kube_evictions *evictions, struct kube_member *victim,
                 const struct kube_reply *reply)
{
    struct kube *kube = evictions->kube;
    /* Admission and budgets answer 403 too, but only authorization in these words. */
    if (reply->http_status == HTTP_NO_RIGHT && strstr(reply->problem, " resource \"")) {
        if (kube_may_evict(kube))
            log_warning("kubernetes: berthd evicts no pods until it may create pods/eviction and "
                        "list poddisruptionbudgets; apply rbac.yaml, or set preemption = no: %s",
                        reply->problem);
        kube->lacks_rights_until_ms = kube_now_ms(kube) + RIGHTS_PAUSE_MS;
    }
    if (reply->http_status)
        refuse(evictions, victim, reply->problem);
    else
        evictions->done(evictions->context, KUBE_UNANSWERED, reply->problem);
}

static bool draws_on(struct json budget, const struct kube_member *member)
{
    return member->disruption.is_ready &&
           text_equal(json_text(kube_metadata(budget, "namespace")), member->pod.namespace_name) &&
           kube_budget_covers(budget, &member->labels);
}

/* The first victim for which the budget has nothing left, or NULL. */
static struct kube_member *find_excess(struct kube_evictions *evictions, struct json budget)
{
    const int64_t allowed = json_integer(json_get(json_get(budget, "status"), "disruptionsAllowed"),
                                         INT32_MIN, INT32_MAX, 0);
    int64_t left = allowed;
    struct kube_member *excess = NULL;
    for (size_t i = 0; !excess && i < evictions->victims.count; i++) {
        struct kube_member *victim = victim_at(evictions, i);
        if (victim && draws_on(budget, victim) && left-- <= 0)
            excess = victim;
    }
    /* Or plan after plan would try the others. */
    for (struct kube_member *member = kube_table_from(&evictions->kube->roster, "");
         excess && allowed <= 0 && member; member = kube_table_next(&member->entry))
        if (draws_on(budget, member))
            spare(evictions->kube, member);
    return excess;
}

static void take_step(struct kube_evictions *evictions);

static void take_next_step(struct kube_evictions *evictions)
{
    evictions->step++;
    take_step(evictions);
}

static void budgets_listed(void *context, const struct kube_reply *reply)
{
    struct kube_evictions *evictions = context;
    struct kube_member *victim = victim_at(evictions, evictions->step);
    if (victim && reply->problem) {
        fail(evictions, victim, reply);
        return;
    }
    for (struct json budget = json_items(json_get(reply->body, "items")); json_step(&budget);) {
        struct kube_member *excess = find_excess(evictions, budget);
        if (!excess)
            continue;
        char why[STATUS_DETAIL_SIZE] = "";
        const char *name = json_text(kube_metadata(budget, "name"));
        text_append(why, sizeof why, "the disruption budget %s allows no more", name ? name : "");
        refuse(evictions, excess, why);
        return;
    }
    take_next_step(evictions);
}

static void note_evicted(struct kube_evictions *evictions)
{
    struct kube *kube = evictions->kube;
    const struct kube_pod_name *pod = &evictions->asked;
    server_count_eviction(kube->server, "evicted");
    log_info("kubernetes: evicted pod %s/%s %s %s", pod->namespace_name, pod->name,
             evictions->cause ? "since" : "for",
             evictions->cause ? evictions->cause : evictions->preemptor);
    if (evictions->cause) {
        kube_errand_event(kube, pod, "Preempted", "evicted since %s", evictions->cause);
        return;
    }
    const struct kube_member *preemptor = kube_roster_find(kube, evictions->preemptor);
    /* Its owner may not be allowed to know the pods of other namespaces. */
    if (preemptor)
        kube_errand_event(kube, pod, "Preempted",
                          "evicted to make room for a pod of priority %d, with the UID %s",
                          preemptor->priority, preemptor->pod.uid);
}

static void eviction_answered(void *context, const struct kube_reply *reply)
{
    struct kube_evictions *evictions = context;
    struct kube_member *victim = victim_at(evictions, evictions->step);
    bool is_evicted = !reply->problem && evictions->step / evictions->victims.count == ROUND_EVICT;
    bool is_gone = reply->http_status == HTTP_NOT_FOUND;
    if (is_evicted)
        note_evicted(evictions);
    if (victim && (is_evicted || is_gone))
        victim->disruption.grace_ends_ms =
            server_now(evictions->kube->server).wall_ms + USUAL_GRACE_MS;
    if (victim && reply->problem && !is_gone)
        fail(evictions, victim, reply);
    else
        take_next_step(evictions);
}

/* The UID keeps it from a newer pod of the same name. */
static void send_eviction(struct kube_evictions *evictions, const struct kube_pod_name *pod,
                          bool is_dry_run)
{
    struct json_writer body = {0};
    json_begin_object(&body, NULL);
    json_put_text(&body, "apiVersion", "policy/v1");
    json_put_text(&body, "kind", "Eviction");
    json_begin_object(&body, "metadata");
    json_put_text(&body, "name", pod->name);
    json_end_object(&body);
    json_begin_object(&body, "deleteOptions");
    json_begin_object(&body, "preconditions");
    json_put_text(&body, "uid", pod->uid);
    json_end_object(&body);
    if (is_dry_run)
        json_put_raw(&body, "dryRun", "[\"All\"]", strlen("[\"All\"]"));
    json_end_object(&body);
    json_end_object(&body);
    evictions->call.done = eviction_answered;
    kube_api_call(evictions->kube->api, &evictions->call, "POST", &body,
                  "/api/v1/namespaces/%s/pods/%s/eviction%s", pod->namespace_name, pod->name,
                  is_dry_run ? "?dryRun=All" : "");
}

static void remember(struct kube_evictions *evictions, const struct kube_pod_name *pod)
{
    struct arena *arena = evictions->arena;
    evictions->asked =
        (struct kube_pod_name){arena_text(arena, pod->namespace_name), arena_text(arena, pod->name),
                               arena_text(arena, pod->uid)};
}

/* Ids begin with the namespace, so the victims of one come together. */
static void take_step(struct kube_evictions *evictions)
{
    const size_t count = evictions->victims.count;
    const size_t steps = count * (evictions->is_dry_run ? ROUND_EVICT : ROUND_EVICT + 1);
    for (; evictions->step < steps; evictions->step++) {
        const enum round round = (enum round)(evictions->step / count);
        const struct kube_member *victim = victim_at(evictions, evictions->step);
        if (!victim || (round == ROUND_BUDGETS &&
                        text_equal(evictions->asked.namespace_name, victim->pod.namespace_name)))
            continue;
        remember(evictions, &victim->pod);
        if (evictions->arena->failed) {
            evictions->done(evictions->context, KUBE_UNANSWERED, "out of memory");
        } else if (round == ROUND_BUDGETS) {
            evictions->call.done = budgets_listed;
            kube_api_call(evictions->kube->api, &evictions->call, "GET", NULL,
                          "/apis/policy/v1/namespaces/%s/poddisruptionbudgets",
                          victim->pod.namespace_name);
        } else {
            send_eviction(evictions, &victim->pod, round == ROUND_DRY_RUN);
        }
        return;
    }
    evictions->done(evictions->context, KUBE_ALLOWED, NULL);
}

void kube_evictions_start(struct kube_evictions *evictions)
{
    evictions->step = 0;
    evictions->asked = (struct kube_pod_name){0};
    evictions->call.context = evictions;
    take_step(evictions);
}
