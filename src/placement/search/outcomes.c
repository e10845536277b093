/* Several instances on one host. The walk goes on from each complete instance to the next, and
 * never goes on twice from the same state of the cards. */
#include <stdlib.h>

#include "placement/search/seen.h"
#include "placement/search/state.h"

static bool begin(const struct query *query, const struct host *host)
{
    search_begin(query->search, query, host, RULES_ALL);
    if (!options_gather(query->search, false))
        return false;
    options_link(query->search);
    query->search->looks_ahead = true;
    return true;
}

int32_t search_capacity_bound(const struct query *query, const struct host *host, int32_t wanted)
{
    return begin(query, host) ? bounds_instances(query->search, wanted) : 0;
}

/* A sum, so that it is the same whichever of two interchangeable cards was taken. */
static struct digest digest_state(const struct search *search)
{
    struct digest sum = {0};
    digest_number(&sum, search->instance);
    if (search->budgeted)
        digest_bytes(&sum, &search->budget, sizeof search->budget);
    for (size_t i = 0; i < search->host->device_count; i++) {
        const struct card_use *use = &search->cards[i].use;
        struct digest card = {search->facts[i].entries, search->facts[i].kind};
        digest_numbers(&card, use->memory_mib, use->cores_percent, use->mig_mask, use->holders,
                       use->sole_holders, search->cards[i].instance > 0);
        sum.high += card.high;
        sum.low += card.low;
    }
    return sum;
}

static bool is_new_state(struct search *search)
{
    int64_t *visits = seen_find_or_add(&search->seen, digest_state(search), 0);
    if (!visits)
        search->failure = STATUS_NO_MEMORY;
    return search_step(search, 4 + (int64_t)search->host->device_count) && visits && ++*visits == 1;
}

/* Keeps, for this number of instances, each way to spend the budget that no other undercuts. */
static void note_outcome(struct search *search)
{
    struct outcome new = {search->instance, budget_minus(&search->query->budget, &search->budget)};
    for (int i = 0; i < BUDGET_LINES; i++)
        if (search->query->budget.lines[i] == BUDGET_AMPLE)
            new.spent.lines[i] = 0;
    search_step(search, 16 + (int64_t)search->outcome_count / 4);
    for (size_t i = 0; i < search->outcome_count;) {
        struct outcome *old = &search->outcomes[i];
        if (old->instances == new.instances && budget_within(&old->spent, &new.spent))
            return;
        if (old->instances == new.instances && budget_within(&new.spent, &old->spent))
            *old = search->outcomes[--search->outcome_count];
        else
            i++;
    }
    if (search->outcome_count < SEARCH_OUTCOME_LIMIT)
        search->outcomes[search->outcome_count++] = new;
    else
        search->failure = STATUS_SEARCH_LIMIT;
}

static void go_on(struct search *search)
{
    if (!is_new_state(search))
        return;
    if (search->lists_outcomes)
        note_outcome(search);
    if (search->instance > search->most_placed)
        search->most_placed = search->instance;
    int32_t more = search->wanted - search->instance;
    if (search->seeks_only_more) {
        /* The picks stay in `picks` as the walk unwinds. */
        search->done |= more == 0;
        more = more ? bounds_instances(search, more) : 0;
        if (search->instance + more <= search->most_placed)
            return;
    }
    if (more && search->pick_count + (size_t)search->query->request->card_count > SEARCH_PICK_LIMIT)
        search->failure = STATUS_SEARCH_LIMIT;
    if (more && search_step(search, 1))
        walk_instance(search);
}

static void walk_instances(struct search *search)
{
    search->on_instance = go_on;
    if (search->wanted > 0)
        walk_instance(search);
    seen_clear(&search->seen);
}

/* Whether every instance costs the same, whichever cards it takes. */
static bool costs_alike(const struct search *search)
{
    for (const struct menu *menu = search->menus; menu < search->menus + search->menu_count;
         menu++) {
        const struct pick *first = &search->options[menu->first].pick;
        for (int32_t i = menu->first + 1; i < menu->end; i++) {
            const struct pick *pick = &search->options[i].pick;
            if (search->facts[pick->device].budget_lines !=
                    search->facts[first->device].budget_lines ||
                (search->budget.lines[BUDGET_SHARE_MEMORY] != BUDGET_AMPLE &&
                 pick_share_memory_mib(search, pick) != pick_share_memory_mib(search, first)))
                return false;
        }
    }
    return true;
}

static int compare_outcomes(const void *left, const void *right)
{
    const struct outcome *a = left;
    const struct outcome *b = right;
    if (a->instances != b->instances)
        return b->instances - a->instances;
    for (int i = 0; i < BUDGET_LINES; i++)
        if (a->spent.lines[i] != b->spent.lines[i])
            return a->spent.lines[i] < b->spent.lines[i] ? -1 : 1;
    return 0;
}

struct outcomes search_outcomes(const struct query *query, const struct host *host, int32_t wanted)
{
    struct search *search = query->search;
    if (!begin(query, host))
        return (struct outcomes){0};
    search->wanted = bounds_instances(search, wanted);
    search->most_placed = 0;
    search->outcome_count = 0;
    search->lists_outcomes = search->budgeted;
    search->seeks_only_more = !search->budgeted || costs_alike(search);
    walk_instances(search);
    if (!search->budgeted && search->most_placed)
        search->outcomes[search->outcome_count++] = (struct outcome){search->most_placed, {{0}}};
    qsort(search->outcomes, search->outcome_count, sizeof *search->outcomes, compare_outcomes);
    return (struct outcomes){search->outcomes, search->outcome_count};
}

bool search_realize(const struct query *query, const struct host *host,
                    const struct outcome *outcome, struct assignment *all)
{
    struct search *search = query->search;
    if (!begin(query, host))
        return false;
    for (int i = 0; search->budgeted && i < BUDGET_LINES; i++)
        if (search->budget.lines[i] != BUDGET_AMPLE)
            search->budget.lines[i] = outcome->spent.lines[i];
    search->wanted = outcome->instances;
    search->most_placed = outcome->instances - 1;
    search->lists_outcomes = false;
    search->seeks_only_more = true;
    walk_instances(search);
    *all = (struct assignment){.picks = search->picks,
                               .count =
                                   (size_t)outcome->instances * (size_t)query->request->card_count};
    return search->most_placed == outcome->instances && !search->failure;
}
