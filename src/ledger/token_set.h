/* The access tokens, by name and by hash. */
#ifndef BERTH_LEDGER_TOKEN_SET_H
#define BERTH_LEDGER_TOKEN_SET_H

#include <bsd/sys/tree.h>

#include "model/records.h"
#include "model/status.h"

/* Ready when zeroed. */
struct token_set {
    RB_HEAD(token_names, token_node) names;
    RB_HEAD(token_hashes, token_node) hashes;
};

/* Only a clone can be put in a set. NULL when memory runs out. */
struct token *token_clone(const struct token *token);
void token_free(struct token *token);

/* Either may be NULL. The set owns what is in it. */
void token_set_swap(struct token_set *set, struct token *out, struct token *in);
void token_set_clear(struct token_set *set);

/* Adds a copy to the set that is the context, for store_load. */
bool token_set_load(void *context, const struct token *token, struct status *status);

/* All return NULL when there is none. */
struct token *token_set_by_name(const struct token_set *set, const char *name);
struct token *token_set_by_hash(const struct token_set *set, const char *hash);
struct token *token_set_after(const struct token_set *set, const char *after);

#endif
