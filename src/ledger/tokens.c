#include "ledger/tokens.h"

#include "ledger/state.h"
#include "model/text.h"

static bool check_token(const struct token *token, struct status *status)
{
    const char *scope_field = token->role == ROLE_AGENT ? "host" : "project";
    if (!text_require_name(token->name, "name", status) ||
        !text_require_name(token->hash, "hash", status) ||
        !text_check_name(token->scope, scope_field, status))
        return false;
    if (token->role == ROLE_AGENT && !token->scope)
        return status_fail(status, STATUS_INVALID, "host: an agent's token needs one");
    if (token->scope && token->role != ROLE_AGENT && token->role != ROLE_SCHEDULER)
        return status_fail(status, STATUS_INVALID,
                           "role: only an agent's token has a host, and only a scheduler's a "
                           "project");
    return true;
}

static bool log_token(struct operation *op, const char *action, const struct token *token)
{
    char detail[STATUS_DETAIL_SIZE] = "";
    text_append(detail, sizeof detail, "%s (%s)", token->name, role_names[token->role]);
    return operation_log(
        op, (struct log_event){.action = action,
                               .host = token->role == ROLE_AGENT ? token->scope : NULL,
                               .project = token->role == ROLE_SCHEDULER ? token->scope : NULL,
                               .detail = detail});
}

static bool put_token(struct operation *op, const struct token *token)
{
    if (!check_token(token, op->status))
        return false;
    struct token *old = token_set_by_name(&op->ledger->tokens, token->name);
    const struct token *twin = token_set_by_hash(&op->ledger->tokens, token->hash);
    if (twin && twin != old)
        return status_fail(op->status, STATUS_ID_CONFLICT, "another token has the same secret");
    struct token *copy = token_clone(token);
    if (!copy)
        return status_no_memory(op->status);
    copy->created_ms = op->call->now.wall_ms;
    return journal_swap(op->ledger, CHANGE_TOKEN, old, copy, op->status) &&
           log_token(op, "create_token", copy);
}

bool ledger_put_token(struct ledger *ledger, const struct call *call, const struct token *token,
                      struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) && operation_end(&op, put_token(&op, token));
}

static bool remove_token(struct operation *op, const char *name)
{
    struct token *token = token_set_by_name(&op->ledger->tokens, name);
    if (!token)
        return status_fail(op->status, STATUS_NOT_FOUND, "there is no token %s", name);
    return journal_swap(op->ledger, CHANGE_TOKEN, token, NULL, op->status) &&
           log_token(op, "revoke_token", token);
}

bool ledger_remove_token(struct ledger *ledger, const struct call *call, const char *name,
                         struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, remove_token(&op, name));
}

const struct token *ledger_token_by_hash(const struct ledger *ledger, const char *hash)
{
    return token_set_by_hash(&ledger->tokens, hash);
}

const struct token *ledger_token_by_name(const struct ledger *ledger, const char *name)
{
    return token_set_by_name(&ledger->tokens, name);
}

const struct token *ledger_token_after(const struct ledger *ledger, const char *after)
{
    return token_set_after(&ledger->tokens, after);
}
