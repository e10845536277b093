#include "ledger/time/accounts.h"

#include <stdlib.h>

#include "ledger/time/metering.h"
#include "ledger/transaction.h"

enum {
    HALF_LIVES_READ = 20, /* a millionth is left of what is older */
    JUMP_MS = 60000
};

/* A day's use is taken to be spread evenly over it. */
static bool add_day(void *context, const struct usage *usage)
{
    struct fleet *fleet = context;
    struct span day = {usage->day * MS_PER_DAY,
                       amount_min((usage->day + 1) * MS_PER_DAY, fleet->now_ms)};
    day.from_ms = amount_min(day.from_ms, day.until_ms - 1);
    struct account *account = account_open(fleet, usage->project);
    if (account)
        account_add_past(fleet, account, day,
                         usage->card_seconds * 1000 / (double)(day.until_ms - day.from_ms));
    return account != NULL;
}

bool accounts_rebuild(struct ledger *ledger, struct instant now, struct status *status)
{
    struct fleet *fleet = ledger->fleet;
    int64_t from_ms =
        amount_min(now.wall_ms - HALF_LIVES_READ * fleet->accounts.half_life_seconds * 1000,
                   period_at(PERIOD_YEAR, now.wall_ms).from_ms - 7 * MS_PER_DAY);
    accounts_forget(fleet);
    if (!store_read_usage(ledger->store, NULL, from_ms / MS_PER_DAY, now.wall_ms / MS_PER_DAY,
                          add_day, fleet, status))
        return false;
    for (const struct allocation *allocation = fleet_allocation_after(fleet, NULL); allocation;
         allocation = fleet_next_allocation(allocation)) {
        struct span held = {metering_held_since(ledger, now, allocation), now.wall_ms};
        if (allocation->state != ALLOCATION_WAITING)
            account_add_past(fleet, allocation->account, held,
                             cards_of_micro(allocation->microcards));
    }
    ledger->accounts_offset_ms = now.wall_ms - metering_now(ledger, now);
    return true;
}

static void note_new_budgets(struct fleet *fleet)
{
    fleet->quota_changes++;
    fleet->openings++;
}

void accounts_tick(struct ledger *ledger, struct instant now)
{
    if (ledger->accounts_day != now.wall_ms / MS_PER_DAY)
        note_new_budgets(ledger->fleet);
    ledger->accounts_day = now.wall_ms / MS_PER_DAY;
    if (ledger->journal.count > 0 || ledger->aside.count > 0)
        return;
    accounts_sweep(ledger->fleet);
    if (llabs(now.wall_ms - metering_now(ledger, now) - ledger->accounts_offset_ms) < JUMP_MS)
        return;
    struct status status; /* after a failure the next tick tries again */
    if (accounts_rebuild(ledger, now, &status))
        note_new_budgets(ledger->fleet);
}
