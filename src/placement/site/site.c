#include "placement/site/site.h"

#include <math.h>
#include <stdlib.h>

#include "model/limits.h"
#include "model/predicate.h"
#include "placement/rule.h"
#include "placement/site/test.h"

/* A rule's name stands where these do, in rejections and among scores. */
static bool is_built_in(const char *name)
{
    const struct policies policies = policies_default();
    for (size_t i = 0; policies_scorer(&policies, i); i++)
        if (text_equal(policies_scorer(&policies, i)->name, name))
            return true;
    return predicate_find(name) != NULL;
}

static bool compile(struct site_test *test, struct site_expression *part, const char *source,
                    enum site_kind kind, const char *field, struct status *status)
{
    if (!source || site_expression_compile(part, source, kind, &test->arena, status))
        return true;
    if (status->code != STATUS_NO_MEMORY)
        status_prefix(status, "%s: ", field);
    return false;
}

/* An expression may be written on several lines, and a reason may not. */
static const char *on_one_line(struct arena *arena, const char *source)
{
    char *line = (char *)arena_text(arena, source);
    for (char *at = line; at && *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    return line;
}

struct site_test *site_test_new(const struct site_rule *rule, struct status *status)
{
    struct site_test *test = calloc(1, sizeof *test);
    if (!test) {
        (void)status_no_memory(status);
        return NULL;
    }
    test->kind = site_rule_kind(rule);
    const char *source = rule->expressions[test->kind];
    test->name = arena_text(&test->arena, rule->name);
    test->message =
        on_one_line(&test->arena, rule->message && *rule->message ? rule->message : source);
    if (compile(test, &test->expression, source, test->kind, site_kind_name(test->kind), status) &&
        compile(test, &test->when, rule->when, SITE_REQUEST, "when", status))
        return test;
    site_test_free(test);
    return NULL;
}

void site_test_free(struct site_test *test)
{
    if (!test)
        return;
    cel_free(test->expression.compiled);
    cel_free(test->when.compiled);
    arena_clear(&test->arena);
    free(test);
}

bool site_rule_runs(const struct site_rule *rule, struct status *status)
{
    struct site_test *test = site_test_new(rule, status);
    bool compiles = test != NULL;
    site_test_free(test);
    return compiles;
}

bool site_rule_compiles(const struct site_rule *rule, struct status *status)
{
    return is_built_in(rule->name)
               ? status_fail(status, STATUS_INVALID,
                             "name: %s is the name of a built-in rule or scorer", rule->name)
               : site_rule_runs(rule, status);
}

bool site_test_reads_request(const struct site_test *test)
{
    return test->expression.reads_request || test->when.reads_request;
}

bool site_test_reads(const struct site_test *test, const char *path)
{
    return cel_find_read(test->expression.compiled, path) ||
           (test->when.compiled && cel_find_read(test->when.compiled, path));
}

struct site_finding site_find(const struct site_expression *expression,
                              const struct site_case *asked, int64_t most, struct status *why)
{
    const int64_t allowed = amount_min(most, SITE_STEP_LIMIT);
    int64_t left = allowed;
    struct cel_value result;
    struct site_finding found = {
        .outcome = site_expression_evaluate(expression, asked, &left, &result, why)};
    found.steps = allowed - left;
    if (found.outcome != CEL_DONE)
        return found;
    if (result.kind == CEL_DOUBLE && isnan(result.real)) {
        found.outcome = CEL_FAILED;
        if (why)
            status_set(why, STATUS_INVALID, "its value is not a number");
        return found;
    }
    found.value = result.kind == CEL_BOOL  ? result.truth
                  : result.kind == CEL_INT ? (double)result.integer
                                           : result.real;
    return found;
}

void site_say(char reason[SITE_REASON_SIZE], const struct site_test *test,
              const struct site_expression *part, const char *fault)
{
    /* A long message leaves room for the fault. */
    text_append(reason, fault ? SITE_REASON_SIZE / 2 : SITE_REASON_SIZE, "%s", test->message);
    if (fault)
        text_append(reason, SITE_REASON_SIZE, " (%s failed, so the rule counts as false: %s)",
                    part == &test->when ? "its \"when\"" : "the evaluation", fault);
}

/* Returns the value. The answer is left as it was unless there is a fault. */
static double judge_part(const struct site_test *test, const struct site_expression *part,
                         const struct site_case *asked, struct site_answer *answer, char *reason)
{
    struct status why;
    const struct site_finding found = site_find(part, asked, SITE_STEP_LIMIT - answer->steps, &why);
    answer->steps += found.steps;
    if (found.outcome == CEL_DONE)
        return found.value;
    answer->verdict = found.outcome == CEL_FAILED ? SITE_FAILS : SITE_TOO_SLOW;
    if (reason && found.outcome == CEL_FAILED)
        site_say(reason, test, part, why.detail);
    else if (reason)
        text_append(reason, SITE_REASON_SIZE, "the rule could not be evaluated: %s", why.detail);
    return 0;
}

static void judge_filter(const struct site_test *test, const struct site_case *asked,
                         struct site_answer *answer, char *reason)
{
    if (judge_part(test, &test->expression, asked, answer, reason) != 0)
        return;
    answer->card = test->kind == SITE_CARD ? asked->card : NULL;
    if (answer->verdict != SITE_PASSES)
        return;
    answer->verdict = SITE_REFUSES;
    if (reason)
        site_say(reason, test, NULL, NULL);
}

struct site_answer site_judge(struct site_test *test, const struct site_case *asked,
                              char reason[SITE_REASON_SIZE])
{
    struct site_answer answer = {.verdict = SITE_PASSES};
    if (reason)
        reason[0] = '\0';
    bool has_one_card = test->kind == SITE_CARD && asked->card;
    if ((test->kind == SITE_CARD || test->kind == SITE_PLACEMENT) && !has_one_card &&
        !asked->card_count)
        return answer;
    if (test->when.compiled && judge_part(test, &test->when, asked, &answer, reason) == 0)
        return answer;
    if (test->kind == SITE_PREFER) {
        answer.score = judge_part(test, &test->expression, asked, &answer, reason);
    } else if (test->kind != SITE_CARD || has_one_card) {
        judge_filter(test, asked, &answer, reason);
    } else {
        struct site_case one = *asked;
        for (size_t i = 0; answer.verdict == SITE_PASSES && i < asked->card_count; i++) {
            one.card = asked->cards[i];
            judge_filter(test, &one, &answer, reason);
        }
    }
    return answer;
}

struct site_answer site_judge_holder(struct site_test *test, const struct placement *holder,
                                     char reason[SITE_REASON_SIZE])
{
    const struct device *cards[LIMIT_DEVICES];
    for (size_t i = 0; i < holder->grant_count; i++)
        cards[i] = holder->grants[i].device;
    const struct site_case asked = {.request = holder->request,
                                    .host = holder->host,
                                    .cards = cards,
                                    .card_count = holder->grant_count,
                                    .without = holder};
    return site_judge(test, &asked, reason);
}

static void add_step(struct site_steps *steps, struct site_step step, struct arena *arena)
{
    struct site_step *items = arena_grow(arena, steps->items, steps->count, sizeof *items);
    if (!items)
        return;
    steps->items = items;
    items[steps->count++] = step;
}

static enum site_kind first_stage(const struct rule *rule)
{
    return rule->request ? SITE_REQUEST
           : rule->host  ? SITE_HOST
           : rule->card  ? SITE_CARD
                         : SITE_PLACEMENT;
}

static bool is_listed(const struct site_steps *steps, const char *name)
{
    for (size_t i = 0; i < steps->count; i++)
        if (text_equal(steps->items[i].name, name))
            return true;
    return false;
}

struct site_steps site_list_chain(const struct fleet *fleet, const char *chain, struct arena *arena)
{
    struct site_steps steps = {0};
    for (enum site_kind kind = 0; kind < SITE_KIND_COUNT; kind++) {
        const struct rule *own;
        for (size_t i = 0; kind == SITE_HOST && (own = chain_built_in(i)); i++)
            if (!is_listed(&steps, own->name))
                add_step(&steps, (struct site_step){own->name, first_stage(own), NULL}, arena);
        for (const struct site_rule *rule = NULL; (rule = fleet_next_rule(fleet, rule));)
            if (site_rule_kind(rule) == kind && site_rule_is_in(rule, chain))
                add_step(&steps, (struct site_step){rule->name, kind, rule}, arena);
    }
    return steps;
}
