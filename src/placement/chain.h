/* The predicates in their order. The embedding program's own come after those of the table. */
#ifndef BERTH_PLACEMENT_CHAIN_H
#define BERTH_PLACEMENT_CHAIN_H

#include "placement/classes.h"
#include "placement/predicate.h"

enum {
    CHAIN_LIMIT = 48,
    CHAIN_PASSED = CHAIN_LIMIT
};

/* Whether the host passes all predicates of one scope. For SCOPE_REQUEST it may be NULL. */
bool chain_passes(const struct query *query, const struct host *host, enum scope scope);

/* Whether the host fails a predicate that no release on it would satisfy. */
bool chain_rules_out_for_good(const struct query *query, const struct host *host);

/* The first predicate that a host fails. */
struct miss {
    size_t position; /* or CHAIN_PASSED */
    int64_t shortfall;
};

/* The memo is from scan_memo, or NULL. */
struct miss chain_miss(const struct query *query, const struct host *host, struct class_memo *memo);

const char *chain_name(const struct query *query, size_t position);
enum scope chain_scope(size_t position);
bool chain_is_lasting(size_t position);
void chain_describe(const struct query *query, const struct host *host, size_t position,
                    char reason[REASON_SIZE]);

#endif
