#include "platforms/kubernetes/adapter/extender.h"

#include "ledger/queue.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/bind.h"
#include "platforms/kubernetes/adapter/dra/dra.h"
#include "platforms/kubernetes/adapter/fit.h"
#include "platforms/kubernetes/adapter/pace.h"
#include "platforms/kubernetes/adapter/preemption/attempt.h"
#include "platforms/kubernetes/adapter/preferences.h"
#include "platforms/kubernetes/adapter/waiters.h"
#include "platforms/kubernetes/formats/text.h"

enum {
    TOP_SCORE = 10,
    FULL_REASONS = 4, /* kube-scheduler cuts an event's message at 1,024 bytes */
    WORDING_LIMIT = 64,
    /* Not another platform's scheduler: a bind puts any pod on any node, with berthd's rights. */
    ADMIT_EXTENDER = ADMIT_PEER | ADMIT_ADMIN
};

struct question {
    struct kube_pod *pod;
    struct json whole_nodes; /* absent where only names were sent */
    struct names nodes;      /* they point into the body */
    struct kube_fit *results;
    struct json pod_object;
    struct kube_fit *claim_results; /* by its ResourceClaims alone; NULL if it has none */
    struct names eligible;          /* the nodes that those allow */
    bool may_choose;
    const struct kube_fit *chosen; /* if set, no other node passes */
};

/* A member of kube-scheduler's envelope, whose keys match in any case. */
static struct json argument(struct json envelope, const char *key)
{
    for (struct json member = json_members(envelope); json_step(&member);)
        if (text_equal_nocase(member.key, key) && json_kind(member) != JSON_NULL)
            return member;
    return json_get(envelope, key);
}

static bool read_nodes(struct json root, struct question *question, struct arena *arena)
{
    struct json names = argument(root, "NodeNames");
    if (!json_present(names))
        question->whole_nodes = argument(root, "Nodes");
    bool is_whole = json_present(question->whole_nodes);
    struct json list = is_whole ? json_get(question->whole_nodes, "items") : json_required(names);
    struct names *nodes = &question->nodes;
    nodes->items = arena_array(arena, json_count(list, LIMIT_HOST_NAMES) + 1, sizeof *nodes->items);
    if (!nodes->items)
        return json_no_memory(root);
    for (struct json item = json_items(list); json_step(&item);)
        nodes->items[nodes->count++] =
            json_text(json_required(is_whole ? kube_metadata(item, "name") : item));
    return json_ok(root);
}

static bool judge_claims(struct exchange *exchange, struct question *question)
{
    const struct names *nodes = &question->nodes;
    struct status *status = &exchange->status;
    const char *reason = dra_reason_to_wait(exchange->context, question->pod);
    if (reason)
        return status_fail(status, STATUS_UNAVAILABLE, "%s", reason);
    struct kube_fit *results = arena_array(&exchange->arena, nodes->count + 1, sizeof *results);
    struct names eligible = {arena_array(&exchange->arena, nodes->count + 1, sizeof(void *)), 0};
    if (!results || !eligible.items)
        return status_no_memory(status);
    if (!dra_judge(exchange->context, question->pod, nodes, results, &exchange->arena, status))
        return false;
    dra_give_way(exchange->context, question->pod, nodes, results);
    for (size_t i = 0; i < nodes->count; i++) {
        if (results[i].reason || (!question->results[i].reason && !question->pod->wants_gpus))
            question->results[i] = results[i];
        if (!results[i].reason)
            eligible.items[eligible.count++] = nodes->items[i];
    }
    question->claim_results = results;
    question->eligible = eligible;
    return true;
}

/* The caller frees the question's pod whatever the outcome. */
static bool judge(struct exchange *exchange, struct question *question)
{
    struct kube *kube = exchange->context;
    struct status *status = &exchange->status;
    struct json root = exchange_lenient_body(exchange);
    struct json pod = json_required(argument(root, "Pod"));
    if (!read_nodes(root, question, &exchange->arena))
        return false;
    question->pod = kube_pod_read(pod, &kube->settings.dialect, status);
    if (!question->pod) {
        status_prefix(status, "Pod: ");
        return false;
    }
    const bool is_queued = kube_pending_request(kube, question->pod->id);
    if (is_queued)
        ledger_suspend_earmark(kube->ledger, question->pod->id);
    question->results = kube_judge(kube, question->pod, &question->nodes, &exchange->arena, status);
    if (is_queued)
        ledger_restore_earmarks(kube->ledger);
    question->pod_object = pod;
    question->eligible = question->nodes;
    return question->results && (!question->pod->claim_count || judge_claims(exchange, question));
}

/* kube-scheduler lists each distinct reason with its number of nodes, and the placer's have each
 * host's own figures. So only the first few are given in full. */
struct wording {
    struct {
        const char *reason, *predicate, *text; /* one of the first two is set */
    } said[WORDING_LIMIT];
    size_t count, in_full;
};

static const char *word(struct wording *wording, const struct kube_fit *result, struct arena *arena)
{
    for (size_t i = 0; i < wording->count; i++)
        if (text_equal(wording->said[i].reason, result->reason) ||
            (result->predicate && text_equal(wording->said[i].predicate, result->predicate)))
            return wording->said[i].text;
    bool is_full = !result->predicate || wording->in_full++ < FULL_REASONS;
    const char *reason = is_full
                             ? result->reason
                             : arena_format(arena, "another refusal for \"%s\"", result->predicate);
    const char *text = reason ? kube_event_text(arena, reason) : NULL;
    if (wording->count < WORDING_LIMIT) {
        wording->said[wording->count].reason = is_full ? result->reason : NULL;
        wording->said[wording->count].predicate = is_full ? NULL : result->predicate;
        wording->said[wording->count++].text = text;
    }
    return text;
}

static void write_failures(struct exchange *exchange, const struct question *question,
                           struct wording *wording, bool are_hopeless)
{
    json_begin_object(&exchange->json, are_hopeless ? "FailedAndUnresolvableNodes" : "FailedNodes");
    for (size_t i = 0; i < question->nodes.count; i++) {
        const struct kube_fit *result = &question->results[i];
        if (result->reason && result->is_hopeless == are_hopeless)
            json_put_text(&exchange->json, question->nodes.items[i],
                          word(wording, result, &exchange->arena));
    }
    json_end_object(&exchange->json);
}

static bool passes(const struct question *question, const struct kube_fit *result)
{
    return question->chosen ? result == question->chosen : !result->reason;
}

static void write_survivors(struct json_writer *writer, const struct question *question)
{
    if (!json_present(question->whole_nodes)) {
        json_begin_array(writer, "NodeNames");
        for (size_t i = 0; i < question->nodes.count; i++)
            if (passes(question, &question->results[i]))
                json_put_text(writer, NULL, question->nodes.items[i]);
        json_end_array(writer);
        return;
    }
    json_begin_object(writer, "Nodes");
    json_begin_array(writer, "items");
    const struct kube_fit *result = question->results;
    for (struct json node = json_items(json_get(question->whole_nodes, "items")); json_step(&node);)
        if (passes(question, result++))
            json_put_value(writer, NULL, node);
    json_end_array(writer);
    json_end_object(writer);
}

static size_t count_passing(const struct question *question)
{
    size_t count = 0;
    for (size_t i = 0; i < question->nodes.count; i++)
        count += passes(question, &question->results[i]);
    return count;
}

/* NULL if the pod fits nowhere. Equal nodes take turns, lest one whose binds fail get every pod. */
static const struct kube_fit *choose(struct kube *kube, const struct question *question)
{
    const struct kube_fit *best = NULL;
    const size_t count = question->nodes.count, start = kube->choices++;
    for (size_t i = 0; i < count; i++) {
        const struct kube_fit *result = &question->results[(start + i) % count];
        if (!result->reason && (!best || result->rank < best->rank))
            best = result;
    }
    return best;
}

/* An error makes kube-scheduler ask again within seconds, and a refusal would not. */
static const char *reason_to_ask_again(struct kube *kube, const struct kube_pod *pod, bool fits)
{
    if (kube_writes(kube) && kube_bind_settle(kube, pod))
        return "the pod's last bind has not ended yet";
    if (kube_writes(kube) && !kube->is_synced && (!fits || kube_find(kube, pod->id)))
        return "the cluster has not been listed yet";
    return NULL;
}

/* The note goes with one node's reason, since the event repeats each distinct one. */
static void heed(struct question *question, struct kube_verdict verdict, struct arena *arena)
{
    struct kube_fit *noted = NULL;
    for (size_t i = 0; i < question->nodes.count; i++) {
        struct kube_fit *result = &question->results[i];
        if (text_equal(verdict.node, question->nodes.items[i]))
            *result = (struct kube_fit){0};
        else if (verdict.is_binding && !result->reason)
            *result = (struct kube_fit){"the pod waits for its turn", .is_hopeless = true};
        if (result->reason && (!noted || (noted->is_hopeless && !result->is_hopeless)))
            noted = result;
    }
    const char *text =
        noted && verdict.note ? arena_format(arena, "%s; %s", verdict.note, noted->reason) : NULL;
    if (text)
        *noted = (struct kube_fit){text, .is_hopeless = noted->is_hopeless};
}

static void answer_filter(struct exchange *exchange, struct question *question)
{
    struct kube *kube = exchange->context;
    bool fits = count_passing(question) > 0;
    const char *problem = reason_to_ask_again(kube, question->pod, fits);
    if (problem) {
        kube_reply_outcome(exchange, problem);
        return;
    }
    if (kube_writes(kube) && question->claim_results && !fits)
        dra_await(kube, question->pod_object, &question->nodes, question->claim_results);
    const struct kube_pod *pod = question->pod;
    if (kube_writes(kube) && pod->wants_gpus) {
        struct kube_pending *pending = kube_pending_remember(kube, question->pod);
        question->pod = NULL;
        if (!pending) {
            kube_reply_outcome(exchange, "out of memory");
            return;
        }
        struct arena *arena = &exchange->arena;
        heed(question, kube_waiter_answer(pending, &question->eligible, fits, arena), arena);
        kube_preemption_note_offer(kube, pod->id, &question->eligible);
        if (question->may_choose && !question->claim_results &&
            !kube_scheduler_may_prefer(kube, pod, question->pod_object))
            question->chosen = choose(kube, question);
    }
    const size_t passing = count_passing(question);
    if (passing == 1) /* then kube-scheduler does not ask for scores */
        kube_pace_expect_bind(kube, pod);
    struct wording wording = {0};
    json_begin_object(&exchange->json, NULL);
    write_survivors(&exchange->json, question);
    write_failures(exchange, question, &wording, false);
    write_failures(exchange, question, &wording, true);
    json_put_text(&exchange->json, "Error", "");
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
    /* Bind checks again and waits for the commit, while a refused pod relies on being woken. */
    if (passing > 0)
        exchange_promise_nothing(exchange);
}

void kube_serve_filter(struct exchange *exchange)
{
    struct question question = {0};
    if (exchange_query_flag(exchange, "choose", &question.may_choose) && judge(exchange, &question))
        answer_filter(exchange, &question);
    else if (exchange->status.code == STATUS_INVALID)
        exchange_fail(exchange);
    else
        kube_reply_outcome(exchange, exchange->status.detail);
    kube_pod_free(question.pod);
}

static void serve_filter_in_turn(struct exchange *exchange)
{
    if (!kube_pace_keeps(exchange->context, exchange))
        kube_serve_filter(exchange);
}

static int64_t score_of(const struct question *question, size_t index)
{
    const struct kube_fit *result = &question->results[index];
    bool asks = question->pod->wants_gpus || question->pod->claim_count;
    bool scores = asks && !result->reason && result->rank < TOP_SCORE;
    return scores ? TOP_SCORE - (int64_t)result->rank : 0;
}

/* kube-scheduler adds the scores to its own, so the lowest can be taken from all. Reading those
 * that are then 0, most of a large cluster's, would take a tenth of its time. */
static void answer_prioritize(struct exchange *exchange, const struct question *question,
                              bool is_sparse)
{
    kube_pace_expect_bind(exchange->context, question->pod);
    int64_t lowest = is_sparse ? TOP_SCORE : 0;
    for (size_t i = 0; lowest && i < question->nodes.count; i++)
        lowest = amount_min(lowest, score_of(question, i));
    struct json_writer *writer = &exchange->json;
    json_begin_array(writer, NULL);
    for (size_t i = 0; i < question->nodes.count; i++) {
        int64_t score = score_of(question, i) - lowest;
        if (is_sparse && !score)
            continue;
        json_begin_object(writer, NULL);
        json_put_text(writer, "Host", question->nodes.items[i]);
        json_put_integer(writer, "Score", score);
        json_end_object(writer);
    }
    json_end_array(writer);
    exchange_reply_json(exchange, 200);
    exchange_promise_nothing(exchange);
}

static void serve_prioritize(struct exchange *exchange)
{
    struct question question = {0};
    bool is_sparse = false;
    if (exchange_query_flag(exchange, "sparse", &is_sparse) && judge(exchange, &question))
        answer_prioritize(exchange, &question, is_sparse);
    else
        exchange_fail(exchange);
    kube_pod_free(question.pod);
}

static const char *read_name(struct json root, const char *key)
{
    struct json value = json_required(argument(root, key));
    const char *name = json_text(value);
    if (!kube_is_name(name))
        json_fail(value, "must be a Kubernetes name");
    return name;
}

static void serve_bind(struct exchange *exchange)
{
    struct json root = exchange_lenient_body(exchange);
    const char *namespace_name = read_name(root, "PodNamespace");
    const char *name = read_name(root, "PodName");
    const char *uid = read_name(root, "PodUID");
    const char *node = read_name(root, "Node");
    if (!json_ok(root)) {
        exchange_fail(exchange);
        return;
    }
    kube_pace_note_bind(exchange->context, kube_pod_id(namespace_name, name, uid).text);
    const char *problem = kube_bind(exchange, namespace_name, name, uid, node);
    if (problem)
        kube_reply_outcome(exchange, problem);
}

static struct kube_proposal read_proposal(struct json node, bool has_whole_pods,
                                          struct arena *arena)
{
    struct kube_proposal proposal = {node.key, .broken_budgets =
                                                   json_amount(argument(node, "NumPDBViolations"))};
    for (struct json pod = json_items(argument(node, "Pods")); json_step(&pod);) {
        const char *uid = json_text(
            json_required(has_whole_pods ? kube_metadata(pod, "uid") : argument(pod, "UID")));
        if (uid)
            names_add(&proposal.uids, arena, uid);
    }
    return proposal;
}

/* Evictions are of no use on a node where the pod cannot have its claims. Returns how many stay. */
static size_t heed_claims(struct exchange *exchange, const struct kube_pod *pod,
                          struct kube_proposal *proposals, size_t count)
{
    struct arena *arena = &exchange->arena;
    struct kube_fit *results = arena_array(arena, count, sizeof *results);
    struct names nodes = {0};
    for (size_t i = 0; i < count; i++)
        names_add(&nodes, arena, proposals[i].node);
    if (arena->failed || dra_reason_to_wait(exchange->context, pod) ||
        !dra_judge(exchange->context, pod, &nodes, results, arena, &(struct status){0}))
        return 0;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!results[i].reason)
            proposals[kept++] = proposals[i];
    return kept;
}

static void serve_preempt(struct exchange *exchange)
{
    const struct kube *kube = exchange->context;
    struct arena *arena = &exchange->arena;
    struct json root = exchange_lenient_body(exchange);
    struct json object = json_required(argument(root, "Pod"));
    struct json whole = argument(root, "NodeNameToVictims");
    struct json nodes = json_present(whole) ? whole : argument(root, "NodeNameToMetaVictims");
    struct kube_proposal *proposals = NULL;
    size_t count = 0;
    for (struct json node = json_members(nodes);
         json_step(&node) && (proposals = arena_grow(arena, proposals, count, sizeof *proposals));)
        proposals[count++] = read_proposal(node, json_present(whole), arena);
    if (arena->failed)
        json_no_memory(root);
    struct kube_pod *pod =
        json_ok(root) ? kube_pod_read(object, &kube->settings.dialect, &exchange->status) : NULL;
    if (pod && pod->claim_count && proposals)
        count = heed_claims(exchange, pod, proposals, count);
    if (pod)
        kube_preempt(exchange, pod, object, proposals, count);
    else
        exchange_fail(exchange);
}

const struct route kube_routes[] = {
    {"POST", "/kube/filter", serve_filter_in_turn, ADMIT_EXTENDER, .body_limit = BODY_BULK,
     .query = "choose"},
    {"POST", "/kube/prioritize", serve_prioritize, ADMIT_EXTENDER, .body_limit = BODY_BULK,
     .query = "sparse"},
    {"POST", "/kube/preempt", serve_preempt, ADMIT_EXTENDER, .body_limit = BODY_BULK},
    {"POST", "/kube/bind", serve_bind, ADMIT_EXTENDER, .body_limit = BODY_SMALL},
    {0},
};
