#include "ledger/token_set.h"

#include <stdlib.h>
#include <string.h>

#include "model/arena.h"
#include "model/static_tree.h"
#include "model/text.h"

struct token_node {
    struct token token; /* first, so that a pointer to one is a pointer to the other */
    RB_ENTRY(token_node) by_name;
    RB_ENTRY(token_node) by_hash;
    struct arena arena;
};

static int compare_names(const struct token_node *a, const struct token_node *b)
{
    return strcmp(a->token.name, b->token.name);
}

static int compare_hashes(const struct token_node *a, const struct token_node *b)
{
    return strcmp(a->token.hash, b->token.hash);
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot know a red-black tree's invariants
STATIC_TREE(token_names, token_node, by_name, compare_names)
STATIC_TREE(token_hashes, token_node, by_hash, compare_hashes)
// NOLINTEND(clang-analyzer-core.NullDereference)

struct token *token_clone(const struct token *token)
{
    struct token_node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->token = *token;
    node->token.name = arena_text(&node->arena, token->name);
    node->token.hash = arena_text(&node->arena, token->hash);
    node->token.scope = arena_text(&node->arena, token->scope);
    if (!node->arena.failed)
        return &node->token;
    token_free(&node->token);
    return NULL;
}

void token_free(struct token *token)
{
    struct token_node *node = (struct token_node *)token;
    if (node)
        arena_clear(&node->arena);
    free(node);
}

void token_set_swap(struct token_set *set, struct token *out, struct token *in)
{
    if (out) {
        RB_REMOVE(token_names, &set->names, (struct token_node *)out);
        RB_REMOVE(token_hashes, &set->hashes, (struct token_node *)out);
    }
    if (in) {
        RB_INSERT(token_names, &set->names, (struct token_node *)in);
        RB_INSERT(token_hashes, &set->hashes, (struct token_node *)in);
    }
}

static void free_nodes(struct token_node *node)
{
    if (!node)
        return;
    free_nodes(RB_LEFT(node, by_name));
    free_nodes(RB_RIGHT(node, by_name));
    token_free(&node->token);
}

void token_set_clear(struct token_set *set)
{
    free_nodes(RB_ROOT(&set->names));
    *set = (struct token_set){0};
}

bool token_set_load(void *context, const struct token *token, struct status *status)
{
    struct token *copy = token_clone(token);
    if (!copy)
        return status_no_memory(status);
    token_set_swap(context, NULL, copy);
    return true;
}

/* The tree functions take no const, so these search from a copy of the root. */
struct token *token_set_by_name(const struct token_set *set, const char *name)
{
    struct token_names names = set->names;
    struct token_node key = {.token.name = name};
    return (struct token *)RB_FIND(token_names, &names, &key);
}

struct token *token_set_by_hash(const struct token_set *set, const char *hash)
{
    struct token_hashes hashes = set->hashes;
    struct token_node key = {.token.hash = hash};
    return (struct token *)RB_FIND(token_hashes, &hashes, &key);
}

struct token *token_set_after(const struct token_set *set, const char *after)
{
    struct token_names names = set->names;
    struct token_node key = {.token.name = after ? after : ""};
    struct token_node *node = RB_NFIND(token_names, &names, &key);
    if (node && text_equal(node->token.name, after))
        node = RB_NEXT(token_names, &names, node);
    return (struct token *)node;
}
