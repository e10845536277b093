#include "placement/site/audit.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/limits.h"
#include "placement/site/probe.h"

enum {
    BREACHES_OF_EACH_RULE = 5,
    FAILURES_LISTED = 5,   /* even after many closures */
    STEPS_OF_A_VISIT = 10, /* beside what the rule takes */
    STEPS_OF_A_LIFT = 200,
    STEPS_OF_A_PIECE = 10000,
    STEPS_OF_A_CARD = 1000000, /* or host, with all requests; the loop waits for these */
    STEPS_OF_A_CHANGE = 4000000,
    STEPS_OF_A_RULE = 100000000,
    STEPS_OF_AN_AUDIT = 500000000
};

enum stage {
    STAGE_COMPILE,
    STAGE_REQUESTS,
    STAGE_HOSTS,
    STAGE_HOLDERS,
    STAGE_DONE
};

/* A set of the trial's requests, a bit for each. */
typedef uint32_t request_set;

/* The work on one rule. Hosts and allocations are remembered by name, since they may be replaced.
 */
struct trial {
    enum stage stage;
    struct site_test *test;
    struct site_test *when;
    int64_t steps;
    struct sample {
        struct request *request; /* one reference */
        const char *id;
        struct digest likeness;
    } samples[1 + AUDIT_REQUESTS];
    size_t sample_count;
    char after[LIMIT_NAME_BYTES + 1]; /* the last host or allocation that is finished */
    size_t position;                  /* among the cards or placements of the next */
    request_set closed_to;            /* all cards of that host so far */
};

struct audit {
    struct fleet *fleet;
    bool only_holders;
    struct effects effects;
    size_t current;
    struct trial trial;
    int64_t steps;
    size_t listed_breaches;
    struct arena arena;
};

struct audit *audit_new(struct fleet *fleet, bool only_holders)
{
    struct audit *audit = malloc(sizeof *audit);
    if (audit)
        *audit = (struct audit){fleet, .only_holders = only_holders};
    return audit;
}

static void end_trial(struct trial *trial)
{
    site_test_free(trial->test);
    site_test_free(trial->when);
    for (size_t i = 0; i < trial->sample_count; i++)
        request_free(trial->samples[i].request);
    *trial = (struct trial){0};
}

void audit_free(struct audit *audit)
{
    if (!audit)
        return;
    end_trial(&audit->trial);
    arena_clear(&audit->arena);
    free(audit);
}

void audit_add(struct audit *audit, const struct site_rule *rule)
{
    struct effects *effects = &audit->effects;
    struct effect *items = arena_grow(&audit->arena, effects->items, effects->count, sizeof *items);
    if (!items)
        return;
    effects->items = items;
    struct effect *effect = &items[effects->count++];
    *effect = (struct effect){.rule = *rule};
    effect->rule.node = (struct record_node){0};
    record_own(&site_rule_record, &effect->rule, &audit->arena);
}

static void add_finding(struct audit *audit, struct findings *findings, struct finding finding)
{
    struct arena *arena = &audit->arena;
    struct finding *items = arena_grow(arena, findings->items, findings->count, sizeof *items);
    if (!items)
        return;
    findings->items = items;
    items[findings->count++] = (struct finding){
        arena_text(arena, finding.host), arena_text(arena, finding.device),
        arena_text(arena, finding.allocation), finding.instance, arena_text(arena, finding.reason)};
}

static enum site_verdict pay_for(struct audit *audit, struct site_answer answer)
{
    audit->trial.steps += answer.steps + STEPS_OF_A_VISIT;
    audit->effects.items[audit->current].is_cut_short |= answer.verdict == SITE_TOO_SLOW;
    return answer.verdict;
}

static void go_past(struct trial *trial, const char *name)
{
    snprintf(trial->after, sizeof trial->after, "%s", name);
    trial->position = 0;
}

static void go_to(struct trial *trial, enum stage stage)
{
    trial->stage = stage;
    go_past(trial, "");
}

static struct digest likeness_of(const struct request *request)
{
    struct digest digest = {0};
    digest_text(&digest, request->project);
    digest_numbers(&digest, request->gpu_count, request->priority);
    for (size_t i = 0; i < request->params.count; i++) {
        digest_text(&digest, request->params.items[i].key);
        digest_text(&digest, request->params.items[i].value);
    }
    for (size_t i = 0; i < request->use_count; i++) {
        digest_text(&digest, request->uses[i].resource);
        digest_numbers(&digest, request->uses[i].amount, 0);
    }
    return digest;
}

/* A request that it does not apply to would say only that nothing is closed to all. */
static void offer_sample(struct audit *audit, struct request *request, const char *id)
{
    struct trial *trial = &audit->trial;
    struct digest likeness = likeness_of(request);
    for (size_t i = 0; i < trial->sample_count; i++)
        if (digest_equal(trial->samples[i].likeness, likeness))
            return;
    const struct site_case asked = {.request = request};
    if (trial->when && pay_for(audit, site_judge(trial->when, &asked, NULL)) == SITE_REFUSES)
        return;
    trial->samples[trial->sample_count++] =
        (struct sample){request_retain(request), arena_text(&audit->arena, id), likeness};
    if (id)
        names_add(&audit->effects.items[audit->current].tried_with, &audit->arena, id);
}

static void compile(struct audit *audit, struct effect *effect)
{
    struct trial *trial = &audit->trial;
    const struct site_rule *rule = &effect->rule;
    struct status status; /* it has compiled before, so only memory can lack */
    trial->steps += STEPS_OF_A_PIECE;
    trial->test = site_test_new(rule, &status);
    audit->arena.failed |= !trial->test;
    effect->reads_request = trial->test && site_test_reads_request(trial->test);
    enum site_kind kind = site_rule_kind(rule);
    if (audit->only_holders || kind == SITE_REQUEST || kind == SITE_PLACEMENT) {
        go_to(trial, STAGE_HOLDERS);
        return;
    }
    if (rule->when) {
        const struct site_rule when = {rule->name, {[SITE_REQUEST] = rule->when}, .weight = 1};
        trial->when = site_test_new(&when, &status);
        audit->arena.failed |= !trial->when;
    }
    struct request *bare = site_bare_request();
    audit->arena.failed |= !bare;
    if (bare)
        offer_sample(audit, bare, NULL);
    request_free(bare);
    go_to(trial, effect->reads_request ? STAGE_REQUESTS : STAGE_HOSTS);
}

static void visit_request(struct audit *audit, const struct effect *effect)
{
    struct trial *trial = &audit->trial;
    const struct allocation *allocation = fleet_allocation_after(audit->fleet, trial->after);
    if (!allocation || effect->tried_with.count == AUDIT_REQUESTS) {
        go_to(trial, trial->sample_count ? STAGE_HOSTS : STAGE_HOLDERS);
        return;
    }
    if (site_rule_is_in(&effect->rule, allocation->request->chain))
        offer_sample(audit, allocation->request, allocation->id);
    go_past(trial, allocation->id);
}

static void count_closed(struct closed *closed, const struct trial *trial, request_set closed_to)
{
    closed->tried++;
    closed->to_some += closed_to != 0;
    closed->to_all += closed_to == (1U << trial->sample_count) - 1;
}

/* The requests to which the host, or its card, is closed. */
static request_set try_samples(struct audit *audit, struct effect *effect, struct site_case asked)
{
    const struct trial *trial = &audit->trial;
    request_set closed_to = 0;
    bool has_failed = false;
    int64_t start = trial->steps;
    for (size_t i = 0; i < trial->sample_count && !effect->is_cut_short; i++) {
        char reason[SITE_REASON_SIZE] = "";
        bool lists = !closed_to && effect->closures.count < AUDIT_CLOSURES;
        asked.request = trial->samples[i].request;
        enum site_verdict verdict =
            pay_for(audit, site_judge(trial->test, &asked, lists ? reason : NULL));
        effect->is_cut_short |= trial->steps - start > STEPS_OF_A_CARD;
        if (verdict != SITE_REFUSES && verdict != SITE_FAILS)
            continue;
        if (!lists && !closed_to && verdict == SITE_FAILS && effect->failures < FAILURES_LISTED)
            lists = pay_for(audit, site_judge(trial->test, &asked, reason)) == SITE_FAILS;
        closed_to |= 1U << i;
        has_failed |= verdict == SITE_FAILS;
        if (lists)
            add_finding(audit, &effect->closures,
                        (struct finding){asked.host->name, asked.card ? asked.card->id : NULL,
                                         trial->samples[i].id, .reason = reason});
    }
    effect->failures += has_failed;
    return site_rule_kind(&effect->rule) == SITE_PREFER ? 0 : closed_to;
}

static void visit_host(struct audit *audit, struct effect *effect)
{
    struct trial *trial = &audit->trial;
    enum site_kind kind = site_rule_kind(&effect->rule);
    const struct host *host = fleet_host_after(audit->fleet, trial->after);
    if (!host) {
        go_to(trial, kind == SITE_PREFER ? STAGE_DONE : STAGE_HOLDERS);
    } else if (kind == SITE_CARD && trial->position < host->device_count) {
        const struct site_case asked = {.host = host, .card = &host->devices[trial->position]};
        request_set closed_to = try_samples(audit, effect, asked);
        count_closed(&effect->cards, trial, closed_to);
        trial->closed_to = trial->position++ ? trial->closed_to & closed_to : closed_to;
    } else {
        request_set closed_to = trial->position ? trial->closed_to : 0;
        if (kind != SITE_CARD)
            closed_to = try_samples(audit, effect, (struct site_case){.host = host});
        for (size_t i = 0; kind == SITE_HOST && i < host->device_count; i++)
            count_closed(&effect->cards, trial, closed_to);
        count_closed(&effect->hosts, trial, closed_to);
        go_past(trial, host->name);
    }
}

/* A lack of memory is left in the arena, which it does not use. */
static struct site_answer judge_without_waiters(struct fleet *fleet, struct site_test *test,
                                                const struct placement *holder,
                                                char reason[SITE_REASON_SIZE], struct arena *arena)
{
    struct arena scratch = {0};
    struct placement *tenant, **waiters = NULL;
    size_t count = 0;
    int64_t looks = 0;
    bool has_waiters = fleet->allocations_by_state[ALLOCATION_WAITING] > 0;
    for (tenant = has_waiters ? LIST_FIRST(&holder->host->tenants) : NULL; tenant;
         tenant = LIST_NEXT(tenant, on_host), looks++) {
        if (tenant == holder || tenant->allocation->state != ALLOCATION_WAITING)
            continue;
        struct placement **grown = arena_grow(&scratch, waiters, count, sizeof(struct placement *));
        if (!grown)
            break;
        waiters = grown;
        waiters[count++] = tenant;
    }
    for (size_t i = 0; i < count; i++)
        fleet_uncharge(fleet, waiters[i]);
    struct site_answer answer = site_judge_holder(test, holder, reason);
    for (size_t i = 0; i < count; i++)
        fleet_charge(fleet, waiters[i]);
    answer.steps += looks + (int64_t)count * STEPS_OF_A_LIFT;
    arena->failed |= scratch.failed;
    arena_clear(&scratch);
    return answer;
}

static void try_holder(struct audit *audit, struct effect *effect, const struct placement *holder)
{
    char reason[SITE_REASON_SIZE] = "";
    bool lists =
        audit->listed_breaches < AUDIT_BREACHES || effect->breaches.count < BREACHES_OF_EACH_RULE;
    enum site_verdict verdict =
        pay_for(audit, judge_without_waiters(audit->fleet, audit->trial.test, holder,
                                             lists ? reason : NULL, &audit->arena));
    effect->holders += verdict != SITE_TOO_SLOW;
    if (verdict != SITE_REFUSES && verdict != SITE_FAILS)
        return;
    effect->breach_count++;
    audit->listed_breaches += lists;
    if (lists)
        add_finding(audit, &effect->breaches,
                    (struct finding){holder->host_name, NULL, holder->allocation->id,
                                     holder->instance, reason});
}

static void visit_holder(struct audit *audit, struct effect *effect)
{
    struct trial *trial = &audit->trial;
    const struct allocation *allocation = fleet_allocation_after(audit->fleet, trial->after);
    if (!allocation || site_rule_kind(&effect->rule) == SITE_PREFER) {
        go_to(trial, STAGE_DONE);
        return;
    }
    struct placement *part = allocation_part(allocation, trial->position++);
    bool applies = allocation->state != ALLOCATION_WAITING &&
                   site_rule_is_in(&effect->rule, allocation->request->chain);
    if (applies && part)
        try_holder(audit, effect, part);
    if (!applies || !allocation_part(allocation, trial->position))
        go_past(trial, allocation->id);
}

bool audit_step(struct audit *audit)
{
    if (audit->current == audit->effects.count || audit->arena.failed)
        return false;
    struct effect *effect = &audit->effects.items[audit->current];
    struct trial *trial = &audit->trial;
    int64_t start = trial->steps;
    while (trial->stage != STAGE_DONE && !effect->is_cut_short && !audit->arena.failed &&
           trial->steps - start < STEPS_OF_A_PIECE) {
        trial->steps += STEPS_OF_A_VISIT;
        if (trial->stage == STAGE_COMPILE)
            compile(audit, effect);
        else if (trial->stage == STAGE_REQUESTS)
            visit_request(audit, effect);
        else if (trial->stage == STAGE_HOSTS)
            visit_host(audit, effect);
        else
            visit_holder(audit, effect);
    }
    /* Each rule has its share of what is left, so a slow one cannot starve those after it. */
    int64_t share =
        (STEPS_OF_AN_AUDIT - audit->steps) / (int64_t)(audit->effects.count - audit->current);
    if (trial->stage != STAGE_DONE && trial->steps > amount_min(share, STEPS_OF_A_RULE))
        effect->is_cut_short = true;
    if (trial->stage == STAGE_DONE || effect->is_cut_short) {
        audit->steps += trial->steps;
        audit->current++;
        end_trial(trial);
    }
    return true;
}

bool audit_effects(const struct audit *audit, struct effects *effects, struct status *status)
{
    if (audit->arena.failed)
        return status_no_memory(status);
    *effects = audit->effects;
    return true;
}

static bool ask_rule(struct fleet *fleet, const struct site_rule *rule,
                     const struct changed_holders *changed, int64_t *steps, struct arena *arena,
                     struct labels *refusals, struct status *status)
{
    struct site_test *test = site_test_new(rule, status);
    if (!test)
        return false;
    enum site_verdict verdict = SITE_PASSES;
    char reason[SITE_REASON_SIZE] = "";
    size_t count = !changed->field || site_test_reads(test, changed->field) ? changed->count : 0;
    for (size_t i = 0; verdict == SITE_PASSES && i < count; i++) {
        const struct placement *holder = changed->items[i];
        if (!site_rule_is_in(rule, holder->request->chain) ||
            (holder->allocation->state == ALLOCATION_WAITING &&
             site_rule_kind(rule) != SITE_REQUEST))
            continue;
        struct site_answer answer = judge_without_waiters(fleet, test, holder, reason, arena);
        *steps += answer.steps;
        verdict = *steps > STEPS_OF_A_CHANGE ? SITE_TOO_SLOW : answer.verdict;
    }
    site_test_free(test);
    if (verdict == SITE_TOO_SLOW)
        return status_fail(status, STATUS_SEARCH_LIMIT,
                           "the rule %s reached the limit of steps without an answer", rule->name);
    if (verdict != SITE_PASSES)
        labels_set(refusals, arena, rule->name, reason);
    return !arena->failed || status_no_memory(status);
}

bool audit_change(struct fleet *fleet, const struct changed_holders *changed, struct arena *arena,
                  struct labels *refusals, struct status *status)
{
    int64_t steps = 0;
    for (const struct site_rule *rule = NULL; (rule = fleet_next_rule(fleet, rule));)
        if (site_rule_kind(rule) != SITE_PREFER &&
            !ask_rule(fleet, rule, changed, &steps, arena, refusals, status))
            return false;
    return true;
}
