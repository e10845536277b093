/* A project's account: the card-hours that it has had, and those that its holders have yet to use.
 *
 * They accrue by the fleet's time. Requests without a project share one account. */
#ifndef BERTH_MODEL_ACCOUNT_H
#define BERTH_MODEL_ACCOUNT_H

#include "model/limits.h"
#include "model/quota.h"

struct fleet;
struct placements;

enum {
    USUAL_HALF_LIFE_SECONDS = 7 * 24 * 3600
};

/* Card-hours up to a time. */
struct accrual {
    int64_t until_ms;
    double decayed;
    double of_period[PERIOD_COUNT];
};

/* What running leases have yet to use. It falls evenly until the first of them ends. */
struct commitment {
    struct span holds; /* none, if it has to be worked out again */
    int64_t microcards;
    double hours; /* at the start of that span */
};

/* Cards are counted in millionths, so that taking a holder out undoes adding it exactly. */
struct account {
    const char *project; /* "" for none */
    size_t allocation_count;
    int64_t microcards;      /* in use */
    int64_t open_microcards; /* of holders without a lease, in use or waiting for their room */
    double pledged_hours;    /* the leases of those who wait for their room */
    struct accrual accrual;
    struct commitment commitment;
    LIST_HEAD(, allocation) leased;
    RB_ENTRY(account) by_project;

    /* Its own copy of the default quota, while the fleet has one. */
    struct quota inherited;
    struct card_allowance inherited_models[LIMIT_QUOTA_MODELS];
};

struct accounts {
    int64_t half_life_seconds;
    size_t count, count_after_sweep;
    RB_HEAD(account_tree, account) tree;
    struct account stranger; /* has the default quota for projects without an account */
};

/* The project may be NULL. Only opening can fail, for lack of memory. */
struct account *account_find(const struct fleet *fleet, const char *project);
struct account *account_open(struct fleet *fleet, const char *project);
/* By project, and the first for NULL. */
struct account *account_next(const struct fleet *fleet, const struct account *last);

/* Whether it has nothing to remember: no allocation, and no card-hours that still count. */
bool account_is_blank(const struct fleet *fleet, const struct account *account);
/* Closes the blank accounts, if many have been opened since it last did.
 * Nothing may be being tried out. */
void accounts_sweep(struct fleet *fleet);
void accounts_free(struct fleet *fleet);

/* For the fleet: as an allocation with its cards and its `account` enters (+1) or leaves (-1). */
void account_count(struct fleet *fleet, struct allocation *allocation, int sign);
/* For the fleet: gives it the limits of the default quota, with nothing used. */
void account_inherit(struct account *account, const struct quota *fallback);

/* To rebuild the past: forgets all of it, and adds a time in which a project held so many cards. */
void accounts_forget(struct fleet *fleet);
void account_add_past(struct fleet *fleet, struct account *account, struct span span, double cards);

/* The project's decayed card-hours over its weight. The lower, the sooner its turn. */
double fleet_fair_share(const struct fleet *fleet, const char *project);

/* How a quota's project stands in the present period. */
struct balance account_balance(const struct fleet *fleet, const struct quota *quota);

/* For how many hours a lease with that end, which may be TIME_NEVER, counts against a budget. */
double balance_lease_hours(const struct balance *balance, int64_t now_ms, int64_t end_ms);
/* Appends why a budget cannot give so many card-hours. */
void balance_say_shortfall(char *text, size_t size, const struct quota *quota, const char *project,
                           const struct balance *balance, double needed_hours);

/* Whether the budget lets the lease of an allocation in the fleet run until that time. If not, it
 * fails with STATUS_NO_FIT, and `*latest_ms` is the latest end that it would allow. */
bool account_allows_lease(const struct fleet *fleet, const struct allocation *allocation,
                          int64_t end_ms, int64_t *latest_ms, struct status *status);

/* A card that has gone counts for nothing. */
int64_t microcards_of(const struct placements *placements);

static inline double cards_of_micro(int64_t microcards)
{
    return (double)microcards / 1e6;
}

#endif
