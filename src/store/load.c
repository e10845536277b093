/* Loading all that a leader keeps in memory. */
#include "store/load.h"

#include "model/text.h"

static bool fail_in(enum table_id table, struct status *status)
{
    if (status->code != STATUS_NO_MEMORY)
        status_prefix(status, "%s: ", tables[table].name);
    return database_fail_damaged(status);
}

static bool add_quota(void *context, const struct value *row, struct status *status)
{
    struct quota *quota = quota_new(NULL);
    if (!quota)
        return status_no_memory(status);
    struct row_target target = {quota, &quota->arena, NULL};
    if (!row_read(&tables[TABLE_QUOTAS], row, target, status) || !quota_prepare(quota, status)) {
        quota_free(quota);
        return fail_in(TABLE_QUOTAS, status);
    }
    quota_free(fleet_put_quota(context, quota));
    return true;
}

static bool add_token(void *context, const struct value *row, struct status *status)
{
    const struct store_contents *contents = context;
    struct token token = {0};
    if (!row_read(&tables[TABLE_TOKENS], row, (struct row_target){.record = &token}, status) ||
        !text_require_name(token.name, "name", status) ||
        !text_require_name(token.hash, "hash", status))
        return fail_in(TABLE_TOKENS, status);
    return !contents->add_token || contents->add_token(contents->context, &token, status);
}

bool store_load(struct store *store, struct store_contents *contents, struct status *status)
{
    struct database *database = store->database;
    int64_t start_ms = database_clock_ms();
    /* Quotas go first, since adding one walks all allocations. */
    bool ok = database_integer(database, "SELECT serial FROM berth", &contents->serial, status) &&
              store_select_all(store, TABLE_TOKENS, add_token, contents, status) &&
              store_select_all(store, TABLE_QUOTAS, add_quota, contents->fleet, status) &&
              load_hosts(store, contents->fleet, status) &&
              load_allocations(store, contents->fleet, status);
    /* The caller now works through the whole fleet. Were that to cost it the lead, no process
     * could ever take over a large one. */
    if (ok && database->engine->expect_pause)
        ok = database->engine->expect_pause(database, database_clock_ms() - start_ms, status);
    if (!ok && status->code != STATUS_NO_MEMORY)
        status_prefix(status, "%s: ", database->name);
    return ok;
}
