#include "placement/chain.h"

#include "model/text.h"
#include "placement/engine.h"
#include "placement/predicates/predicates.h"

/* A host is counted against the first that it fails, so the later, the nearer the miss. They are
 * in the order of their scopes, except that the host's hardware goes before its CPU and memory. */
static const struct predicate *const chain[] = {
    &predicate_quota,      &predicate_hosts,       &predicate_labels,    &predicate_group,
    &predicate_zone,       &predicate_tenancy,     &predicate_state,     &predicate_hardware,
    &predicate_cpu,        &predicate_memory,      &predicate_capacity,  &predicate_assignment,
    &predicate_isolation,  &predicate_locality,    &predicate_card_sets, &predicate_card_quota,
    &predicate_card_state, &predicate_card_health,
};

enum {
    BUILT_IN = sizeof chain / sizeof(const struct predicate *)
};

_Static_assert((int)BUILT_IN + CUSTOM_PREDICATE_LIMIT <= CHAIN_LIMIT, "raise CHAIN_LIMIT");

static bool custom_accepts(const struct query *query, const struct host *host, size_t index,
                           char reason[REASON_SIZE])
{
    const struct custom_predicate *custom = &query->placer->customs[index];
    reason[0] = '\0';
    bool accepts = custom->accepts(custom->context, query->request, host, reason, REASON_SIZE);
    reason[REASON_SIZE - 1] = '\0';
    return accepts;
}

static size_t first_custom_miss(const struct query *query, const struct host *host)
{
    char reason[REASON_SIZE];
    for (size_t i = 0; i < query->placer->custom_count; i++)
        if (!custom_accepts(query, host, i, reason))
            return BUILT_IN + i;
    return CHAIN_PASSED;
}

bool chain_passes(const struct query *query, const struct host *host, enum scope scope)
{
    if (scope == SCOPE_HOST && !query->filters_hosts)
        return true;
    for (size_t i = 0; i < BUILT_IN; i++)
        if (chain[i]->scope == scope && chain[i]->shortfall(query, host))
            return false;
    return scope != SCOPE_HOST || first_custom_miss(query, host) == CHAIN_PASSED;
}

bool chain_rules_out_for_good(const struct query *query, const struct host *host)
{
    for (size_t i = 0; i < BUILT_IN; i++)
        if (chain[i]->is_lasting && chain[i]->shortfall(query, host))
            return true;
    return false;
}

/* Asks either the predicates that tell members of a class apart, or all others. */
static struct miss first_miss(const struct query *query, const struct host *host, bool per_host)
{
    if (per_host && !query->filters_hosts)
        return (struct miss){CHAIN_PASSED, 0};
    for (size_t i = 0; i < BUILT_IN; i++) {
        int64_t shortfall =
            (chain[i]->scope == SCOPE_HOST) == per_host ? chain[i]->shortfall(query, host) : 0;
        if (shortfall)
            return (struct miss){i, shortfall};
    }
    return (struct miss){per_host ? first_custom_miss(query, host) : CHAIN_PASSED, 1};
}

struct miss chain_miss(const struct query *query, const struct host *host, struct class_memo *memo)
{
    enum {
        POSITIONS = CHAIN_PASSED + 1
    };
    struct miss own = first_miss(query, host, true);
    if (own.position < BUILT_IN && chain_passes(query, host, SCOPE_REQUEST))
        return own;
    struct miss shared = memo && memo->value ? (struct miss){(size_t)(memo->value % POSITIONS),
                                                             memo->value / POSITIONS}
                                             : first_miss(query, host, false);
    if (memo)
        memo->value = shared.shortfall * POSITIONS + (int64_t)shared.position;
    return own.position < shared.position ? own : shared;
}

enum scope chain_scope(size_t position)
{
    return position < BUILT_IN ? chain[position]->scope : SCOPE_HOST;
}

const char *chain_name(const struct query *query, size_t position)
{
    if (position == CHAIN_PASSED)
        return predicate_assignment.name;
    return position < BUILT_IN ? chain[position]->name
                               : query->placer->customs[position - BUILT_IN].name;
}

bool chain_is_lasting(size_t position)
{
    return position < BUILT_IN && chain[position]->is_lasting;
}

void chain_describe(const struct query *query, const struct host *host, size_t position,
                    char reason[REASON_SIZE])
{
    reason[0] = '\0';
    if (position < BUILT_IN)
        chain[position]->describe(query, host, reason);
    else if (position == CHAIN_PASSED) /* the search ran out of steps on the way */
        text_append(reason, REASON_SIZE, "has no suitable set of cards");
    else if (!custom_accepts(query, host, position - BUILT_IN, reason) && !reason[0])
        text_append(reason, REASON_SIZE, "is ruled out by %s", chain_name(query, position));
}
