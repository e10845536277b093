/* Making, listing and revoking tokens. */
#include "ledger/tokens.h"
#include "api/routes/routes.h"
#include "api/secret.h"

static void write_token(struct json_writer *json, const struct token *token, const char *secret)
{
    json_begin_object(json, NULL);
    json_put_text(json, "name", token->name);
    json_put_text(json, "role", role_names[token->role]);
    json_offer_text(json, token->role == ROLE_AGENT ? "host" : "project", token->scope);
    json_put_time(json, "created_at", token->created_ms);
    json_offer_time(json, "expires_at", token->expires_ms);
    json_offer_text(json, "secret", secret);
    json_end_object(json);
}

static void list_tokens(struct exchange *exchange)
{
    json_begin_object(&exchange->json, NULL);
    json_begin_array(&exchange->json, "tokens");
    for (const struct token *token = ledger_token_after(exchange->ledger, NULL); token;
         token = ledger_token_after(exchange->ledger, token->name))
        write_token(&exchange->json, token, NULL);
    json_end_array(&exchange->json);
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
}

static bool read_token(struct exchange *exchange, struct token *token)
{
    struct json root = exchange_body(exchange);
    struct json role = json_required(json_get(root, "role"));
    struct json host = json_get(root, "host"), project = json_get(root, "project");
    token->role = (enum role)json_choice(role, role_names, ROLE_COUNT, ROLE_VIEWER);
    if (json_present(host) && token->role != ROLE_AGENT)
        json_fail(host, "is only for the role agent");
    if (json_present(project) && token->role != ROLE_SCHEDULER)
        json_fail(project, "is only for the role scheduler");
    token->scope =
        json_text_copy(token->role == ROLE_AGENT ? json_required(host) : project, &exchange->arena);
    struct json expiry = json_get(root, "expires_at");
    token->expires_ms = json_time_ms(expiry, 0);
    if (json_present(expiry) && token->expires_ms <= exchange->call.now.wall_ms)
        json_fail(expiry, "has passed already by the server's clock");
    return json_finish(root);
}

/* The first token ends the time in which callers need none, so it must be able to make others. */
static bool check_creation(const struct exchange *exchange, const struct token *token,
                           struct status *status)
{
    if (ledger_token_by_name(exchange->ledger, token->name))
        return status_fail(status, STATUS_ID_CONFLICT,
                           "token %s exists; revoke it first, or choose another name", token->name);
    if (ledger_token_after(exchange->ledger, NULL))
        return true;
    if (!exchange->http->origin.is_local)
        return status_fail(status, STATUS_FORBIDDEN, "the first token must be made over loopback");
    if (token->expires_ms)
        return status_fail(status, STATUS_INVALID,
                           "expires_at: the first token must not expire, or nobody could make "
                           "another afterwards");
    return token->role == ROLE_ADMIN ||
           status_fail(status, STATUS_INVALID,
                       "role: the first token must be an admin's, or no other could be made");
}

static void create_token(struct exchange *exchange)
{
    struct token token = {.name = exchange->name};
    struct secret secret;
    bool ok = read_token(exchange, &token) && check_creation(exchange, &token, &exchange->status) &&
              secret_issue(exchange->ledger, &exchange->call, token, &secret, &exchange->status);
    if (ok)
        write_token(&exchange->json, ledger_token_by_name(exchange->ledger, token.name),
                    secret.text);
    exchange_set_header(exchange, "Cache-Control", "no-store");
    exchange_finish(exchange, ok, 201);
}

static bool is_lasting_admin(const struct token *token)
{
    return token->role == ROLE_ADMIN && !token->expires_ms;
}

/* With no admin left the operator would be locked out, and with no token left everyone let in. */
static bool check_revocation(const struct ledger *ledger, const char *name, struct status *status)
{
    const struct token *leaving = ledger_token_by_name(ledger, name);
    if (!leaving || !is_lasting_admin(leaving))
        return true;
    for (const struct token *token = ledger_token_after(ledger, NULL); token;
         token = ledger_token_after(ledger, token->name))
        if (token != leaving && is_lasting_admin(token))
            return true;
    return status_fail(status, STATUS_IN_USE,
                       "%s is the last admin token that does not expire; make another first", name);
}

static void revoke_token(struct exchange *exchange)
{
    bool ok =
        check_revocation(exchange->ledger, exchange->name, &exchange->status) &&
        ledger_remove_token(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    exchange_finish(exchange, ok, 204);
}

const struct route token_routes[] = {
    {"GET", "/v1/tokens", list_tokens, .admits = ADMIT_ADMIN},
    {"PUT", "/v1/tokens/{name}", create_token, .admits = ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {"DELETE", "/v1/tokens/{name}", revoke_token, .admits = ADMIT_ADMIN},
    {0},
};
