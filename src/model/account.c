#include "model/account.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/card_part.h"
#include "model/fleet.h"
#include "model/static_tree.h"

enum {
    FEW_ACCOUNTS = 64
};

static const double negligible_hours = 1e-6;

static int compare_accounts(const struct account *a, const struct account *b)
{
    return strcmp(a->project, b->project);
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot know a red-black tree's invariants
STATIC_TREE(account_tree, account, by_project, compare_accounts)
// NOLINTEND(clang-analyzer-core.NullDereference)

struct account *account_find(const struct fleet *fleet, const char *project)
{
    struct account key;
    key.project = project ? project : "";
    return RB_FIND(account_tree, (struct account_tree *)&fleet->accounts.tree, &key);
}

struct account *account_next(const struct fleet *fleet, const struct account *last)
{
    return last ? RB_NEXT(account_tree, NULL, (struct account *)last)
                : RB_MIN(account_tree, (struct account_tree *)&fleet->accounts.tree);
}

void account_inherit(struct account *account, const struct quota *fallback)
{
    uint64_t releases = account->inherited.releases;
    account->inherited = *fallback;
    struct quota *quota = &account->inherited;
    quota->project = account->project;
    quota->is_inherited = true;
    quota->releases = releases;
    quota->arena = (struct arena){0};
    quota->models = account->inherited_models;
    for (size_t i = 0; i < quota->model_count; i++)
        quota->models[i] = fallback->models[i];
    quota_forget_use(quota);
}

struct account *account_open(struct fleet *fleet, const char *project)
{
    struct account *account = account_find(fleet, project);
    if (account)
        return account;
    size_t size = project ? strlen(project) : 0;
    account = calloc(1, sizeof *account + size + 1);
    if (!account)
        return NULL;
    account->project = memcpy(account + 1, project ? project : "", size);
    account->accrual.until_ms = fleet->now_ms;
    if (fleet->default_quota)
        account_inherit(account, fleet->default_quota);
    RB_INSERT(account_tree, &fleet->accounts.tree, account);
    fleet->accounts.count++;
    return account;
}

/* The past. */

static double hours_between(int64_t from_ms, int64_t until_ms)
{
    return (double)(until_ms - from_ms) / MS_PER_HOUR;
}

/* What is left of an hour that lies so far back. */
static double decay(const struct fleet *fleet, int64_t age_ms)
{
    return exp2(-(double)age_ms / 1000 / (double)fleet->accounts.half_life_seconds);
}

/* What is left now of the card-hours of one card in a span: the integral of the decay. */
static double decayed_hours(const struct fleet *fleet, struct span span)
{
    double mean_life_hours = (double)fleet->accounts.half_life_seconds / 3600 / M_LN2;
    return decay(fleet, fleet->now_ms - span.until_ms) * mean_life_hours *
           -expm1(-hours_between(span.from_ms, span.until_ms) / mean_life_hours);
}

static double decayed_now(const struct fleet *fleet, const struct account *account)
{
    const struct accrual *accrual = &account->accrual;
    if (fleet->now_ms <= accrual->until_ms)
        return accrual->decayed;
    return accrual->decayed * decay(fleet, fleet->now_ms - accrual->until_ms) +
           cards_of_micro(account->microcards) *
               decayed_hours(fleet, (struct span){accrual->until_ms, fleet->now_ms});
}

/* The hours of a span up to now that lie in the present period. */
static double hours_in_period(const struct fleet *fleet, enum period period, struct span span)
{
    if (span.from_ms / MS_PER_DAY != fleet->now_ms / MS_PER_DAY)
        span.from_ms = amount_max(span.from_ms, period_at(period, fleet->now_ms).from_ms);
    return span.from_ms < span.until_ms ? hours_between(span.from_ms, span.until_ms) : 0;
}

static double spent_now(const struct fleet *fleet, const struct account *account,
                        enum period period)
{
    struct span since = {account->accrual.until_ms, fleet->now_ms};
    bool is_over = since.from_ms / MS_PER_DAY < since.until_ms / MS_PER_DAY &&
                   since.from_ms < period_at(period, fleet->now_ms).from_ms;
    return (is_over ? 0 : account->accrual.of_period[period]) +
           cards_of_micro(account->microcards) * hours_in_period(fleet, period, since);
}

static void accrue(const struct fleet *fleet, struct account *account)
{
    if (fleet->now_ms <= account->accrual.until_ms)
        return;
    struct accrual accrual = {fleet->now_ms, .decayed = decayed_now(fleet, account)};
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        accrual.of_period[period] = spent_now(fleet, account, period);
    account->accrual = accrual;
}

void accounts_forget(struct fleet *fleet)
{
    for (struct account *account = NULL; (account = account_next(fleet, account));)
        account->accrual = (struct accrual){.until_ms = fleet->now_ms};
}

void account_add_past(struct fleet *fleet, struct account *account, struct span span, double cards)
{
    accrue(fleet, account);
    span.until_ms = amount_min(span.until_ms, fleet->now_ms);
    if (span.from_ms >= span.until_ms)
        return;
    account->accrual.decayed += cards * decayed_hours(fleet, span);
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        account->accrual.of_period[period] += cards * hours_in_period(fleet, period, span);
}

double fleet_fair_share(const struct fleet *fleet, const char *project)
{
    const struct account *account = account_find(fleet, project);
    const struct quota *quota = fleet_find_quota(fleet, project);
    return account ? decayed_now(fleet, account) / (quota ? quota->weight : 1) : 0;
}

/* The future. */

static void count_lease(struct commitment *commitment, const struct allocation *allocation,
                        int sign)
{
    if (allocation->lease_ends_ms <= commitment->holds.from_ms)
        return;
    commitment->holds.until_ms = amount_min(commitment->holds.until_ms, allocation->lease_ends_ms);
    commitment->microcards += sign * allocation->microcards;
    commitment->hours += cards_of_micro(sign * allocation->microcards) *
                         hours_between(commitment->holds.from_ms, allocation->lease_ends_ms);
}

static double leased_hours(const struct fleet *fleet, struct account *account)
{
    struct commitment *commitment = &account->commitment;
    if (!span_covers(commitment->holds, fleet->now_ms)) {
        *commitment = (struct commitment){.holds = {fleet->now_ms, fleet->now_ms + MS_PER_DAY}};
        const struct allocation *allocation;
        LIST_FOREACH(allocation, &account->leased, in_account) {
            count_lease(commitment, allocation, +1);
        }
    }
    return commitment->hours - cards_of_micro(commitment->microcards) *
                                   hours_between(commitment->holds.from_ms, fleet->now_ms);
}

int64_t microcards_of(const struct placements *placements)
{
    double cards = 0;
    for (size_t i = 0; i < placements->count; i++) {
        const struct placement *placement = &placements->items[i];
        for (size_t j = 0; j < placement->grant_count; j++)
            if (placement->grants[j].device)
                cards += card_part_of_grant(&placement->grants[j], placement->grants[j].device);
    }
    return (int64_t)(cards * 1e6 + 0.5);
}

void account_count(struct fleet *fleet, struct allocation *allocation, int sign)
{
    bool is_waiting = allocation->state == ALLOCATION_WAITING;
    if (sign > 0) {
        allocation->microcards = microcards_of(&allocation->placements);
        allocation->pledged_seconds = is_waiting ? quota_lease_of(fleet, allocation->request) : 0;
    }
    struct account *account = allocation->account;
    if (!account)
        return;
    account->allocation_count += (size_t)sign;
    int64_t microcards = sign * allocation->microcards;
    if (!microcards)
        return;
    accrue(fleet, account);
    account->microcards += is_waiting ? 0 : microcards;
    if (allocation->pledged_seconds) {
        account->pledged_hours +=
            cards_of_micro(microcards) * (double)allocation->pledged_seconds / 3600;
    } else if (!allocation->lease_ends_ms) {
        account->open_microcards += microcards;
    } else {
        if (sign > 0)
            LIST_INSERT_HEAD(&account->leased, allocation, in_account);
        else
            LIST_REMOVE(allocation, in_account);
        count_lease(&account->commitment, allocation, sign);
    }
}

/* Budgets. */

double balance_lease_hours(const struct balance *balance, int64_t now_ms, int64_t end_ms)
{
    return hours_between(now_ms, end_ms == TIME_NEVER ? balance->period.until_ms : end_ms);
}

struct balance account_balance(const struct fleet *fleet, const struct quota *quota)
{
    struct balance balance = {.period = period_at(quota->period, fleet->now_ms)};
    struct account *account = account_find(fleet, quota->project);
    if (account) {
        balance.spent = spent_now(fleet, account, quota->period);
        balance.ahead = leased_hours(fleet, account) + account->pledged_hours +
                        cards_of_micro(account->open_microcards) *
                            balance_lease_hours(&balance, fleet->now_ms, TIME_NEVER);
        balance.ahead = balance.ahead > negligible_hours ? balance.ahead : 0;
    }
    balance.left = fmax(quota->card_hours.value - balance.spent - balance.ahead, 0);
    return balance;
}

/* In hundredths, rounded as asked. */
static struct number_text hours_text(double hours, double (*round_to_whole)(double))
{
    return text_thousandths((int64_t)round_to_whole(round(hours * 1e5) / 1e3) * 10);
}

void balance_say_shortfall(char *text, size_t size, const struct quota *quota, const char *project,
                           const struct balance *balance, double needed_hours)
{
    const struct number_text budget = text_grouped(quota->card_hours.value);
    const struct number_text needed = hours_text(needed_hours, ceil);
    if (needed_hours > quota->card_hours.value) {
        text_append(text, size, "project %s has %s card-hours for a whole %s, and this needs %s",
                    project, budget.text, period_names[quota->period], needed.text);
        return;
    }
    text_append(text, size, "project %s has %s of its %s card-hours for the %s left", project,
                hours_text(balance->left, floor).text, budget.text, period_names[quota->period]);
    if (balance->ahead > 0)
        text_append(text, size, " (its holders have yet to use %s)",
                    hours_text(balance->ahead, round).text);
    text_append(text, size, ", and this needs %s; more come at %s", needed.text,
                text_time(balance->period.until_ms).text);
}

bool account_allows_lease(const struct fleet *fleet, const struct allocation *allocation,
                          int64_t end_ms, int64_t *latest_ms, struct status *status)
{
    const char *project = allocation->request->project;
    const struct quota *quota = fleet_find_quota(fleet, project);
    if (!quota || !quota->card_hours.known || !allocation->microcards)
        return true;
    struct balance balance = account_balance(fleet, quota);
    double cards = cards_of_micro(allocation->microcards);
    int64_t counted_ms = allocation->lease_ends_ms
                             ? amount_max(allocation->lease_ends_ms, fleet->now_ms)
                             : balance.period.until_ms;
    double needed_hours = cards * hours_between(counted_ms, end_ms);
    if (needed_hours <= balance.left + negligible_hours)
        return true;
    *latest_ms = counted_ms + (int64_t)(balance.left / cards * MS_PER_HOUR);
    char reason[STATUS_DETAIL_SIZE] = "";
    balance_say_shortfall(reason, sizeof reason, quota, project, &balance, needed_hours);
    return status_fail(status, STATUS_NO_FIT, "%s", reason);
}

/* Closing. */

static void close_account(struct fleet *fleet, struct account *account)
{
    RB_REMOVE(account_tree, &fleet->accounts.tree, account);
    fleet->accounts.count--;
    free(account);
}

bool account_is_blank(const struct fleet *fleet, const struct account *account)
{
    /* A week can begin in the year before. */
    return account->allocation_count == 0 && decayed_now(fleet, account) < negligible_hours &&
           spent_now(fleet, account, PERIOD_YEAR) + spent_now(fleet, account, PERIOD_WEEK) <
               negligible_hours;
}

void accounts_sweep(struct fleet *fleet)
{
    if (fleet->accounts.count < 2 * fleet->accounts.count_after_sweep + FEW_ACCOUNTS)
        return;
    for (struct account *account = account_next(fleet, NULL), *next; account; account = next) {
        next = account_next(fleet, account);
        if (account_is_blank(fleet, account))
            close_account(fleet, account);
    }
    fleet->accounts.count_after_sweep = fleet->accounts.count;
}

void accounts_free(struct fleet *fleet)
{
    for (struct account *account; (account = account_next(fleet, NULL));)
        close_account(fleet, account);
}
