/* Who may ask, and for how much: tokens and quotas. Quotas are read from the fleet. */
#ifndef BERTH_LEDGER_TENANTS_H
#define BERTH_LEDGER_TENANTS_H

#include "ledger/ledger.h"

/* Takes the quota, prepared or not, even when it fails. What is already held stays. */
bool ledger_put_quota(struct ledger *ledger, const struct call *call, struct quota *quota,
                      struct status *status);
bool ledger_remove_quota(struct ledger *ledger, const struct call *call, const char *project,
                         struct status *status);

/* Checks and copies the token, dates it, and replaces any of that name. */
bool ledger_put_token(struct ledger *ledger, const struct call *call, const struct token *token,
                      struct status *status);
bool ledger_remove_token(struct ledger *ledger, const struct call *call, const char *name,
                         struct status *status);

/* All return NULL when there is none. `after` is NULL for the first by name. */
const struct token *ledger_token_by_hash(const struct ledger *ledger, const char *hash);
const struct token *ledger_token_by_name(const struct ledger *ledger, const char *name);
const struct token *ledger_token_after(const struct ledger *ledger, const char *after);

#endif
