#include "model/text.h"
#include "placement/engine.h"
#include "placement/search/search.h"

/* Keeping a card outweighs which entry has it, and that any number of cards of unknown memory. */
enum {
    STANDING_OF_SAME_ENTRY = LIMIT_DEVICES + 1,
    STANDING_OF_KEPT = STANDING_OF_SAME_ENTRY * (LIMIT_DEVICES + 1),
    NO_ENTRY = -1
};

static void add_scorer(struct query *query, const struct scorer *scorer, int64_t weight)
{
    if (weight == 0 || (scorer->applies && !scorer->applies(query->request)))
        return;
    query->scorers[query->scorer_count++] = (struct weighted_scorer){scorer, weight};
    if (scorer->tier == TIER_PREFERENCE)
        query->has_preferences = true;
    else if (scorer->per_host)
        query->card_by_card = true;
}

static void choose_scorers(struct query *query)
{
    const struct policies *policies = &query->placer->policies;
    enum policy asked = query->request->policy;
    query->policy = asked == POLICY_DEFAULT ? policies->default_policy : asked;
    query->ties_by_name = policies->baseline != NULL;
    query->scorer_context = policies->baseline ? policies->baseline_context : query->placer->pack;
    if (policies->baseline) {
        add_scorer(query, policies->baseline, 1);
        return;
    }
    const struct scorer *scorer;
    for (size_t i = 0; (scorer = policies_scorer(i)); i++)
        add_scorer(query, scorer, policies->weights[query->policy][i]);
}

struct request request_for_one(const struct request *request)
{
    struct request one = *request;
    one.instances = 1;
    return one;
}

bool request_filters_hosts(const struct request *request)
{
    return request->hosts.count || request->exclude_hosts.count || request->require_labels.count ||
           request->exclude_labels.count || request->group.name;
}

void query_close_hosts(struct query *query, const struct names *hosts)
{
    query->closed = hosts;
    query->filters_hosts = true;
}

const struct placement *query_paid_for(const struct query *query)
{
    const struct placement *kept = query->kept;
    return kept && text_equal(kept->request->project, query->request->project) ? kept : NULL;
}

enum likeness {
    EQUAL_IN_PLACE,
    EQUAL,
    SAME_MODE,
    LIKENESS_COUNT
};

static bool is_alike(const struct request *a, size_t i, const struct request *b, size_t j,
                     enum likeness likeness)
{
    const struct entry *x = &a->entries[i], *y = &b->entries[j];
    if (x->sharing != y->sharing || x->is_gpu != y->is_gpu ||
        (likeness == EQUAL_IN_PLACE && i != j))
        return false;
    struct digest of_x = {0}, of_y = {0};
    entry_digest(&of_x, x);
    entry_digest(&of_y, y);
    return likeness == SAME_MODE || digest_equal(of_x, of_y);
}

/* Entries have no names, and an amendment may add, drop, resize or reorder them. */
static void pair_entries(struct query *query)
{
    const struct request *request = query->request, *old = query->kept->request;
    bool is_paired[LIMIT_ENTRIES] = {0};
    memset(query->kept_entries, NO_ENTRY, sizeof query->kept_entries);
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        for (size_t i = 0; i < request->entry_count; i++) {
            for (size_t j = 0; query->kept_entries[i] == NO_ENTRY && j < old->entry_count; j++) {
                if (!is_paired[j] && is_alike(request, i, old, j, likeness)) {
                    query->kept_entries[i] = (int8_t)j;
                    is_paired[j] = true;
                }
            }
        }
    }
}

bool query_open(struct query *query, struct placer *placer, const struct request *request,
                const struct placement *kept, struct status *status)
{
    *query = (struct query){
        .request = request,
        .placer = placer,
        .search = placer->search,
        .card_by_card = request->names_cards || kept,
        .filters_hosts = request_filters_hosts(request) || placer->custom_count,
        .quota = fleet_find_quota(placer->fleet, request->project),
        .kept = kept,
    };
    choose_scorers(query);
    if (kept)
        pair_entries(query);
    if (query->quota) {
        const struct placement *paid = query_paid_for(query);
        query->budgeted =
            budget_open(&query->budget, query->quota, request, paid,
                        paid ? fleet_find_host(placer->fleet, paid->host_name) : NULL);
    }
    search_renew(placer->search);
    return domains_add_members(&query->domains, placer->fleet, request) || status_no_memory(status);
}

void query_close(struct query *query)
{
    domains_clear(&query->domains);
}

static bool is_grant_of(const struct grant *grant, const struct device *device,
                        const struct mig_place *place)
{
    return strcmp(grant->device_id, device->id) == 0 && grant->sharing == device->sharing &&
           grant_find_place(grant, device) == place;
}

const struct grant *query_kept_grant(const struct query *query, const struct device *device,
                                     const struct mig_place *place)
{
    const struct grant *largest = NULL;
    for (size_t i = 0; query->kept && i < query->kept->grant_count; i++) {
        const struct grant *grant = &query->kept->grants[i];
        if (is_grant_of(grant, device, place) &&
            (!largest || grant->memory_mib > largest->memory_mib))
            largest = grant;
    }
    return largest;
}

/* A running workload's shares cannot change cards, so each entry stays on its own. */
static int64_t standing_of_kept(const struct query *query, const struct host *host,
                                const struct pick *pick)
{
    int64_t standing = 0;
    for (size_t i = 0; i < query->kept->grant_count; i++) {
        const struct grant *grant = &query->kept->grants[i];
        if (!is_grant_of(grant, &host->devices[pick->device], pick->place))
            continue;
        if (grant->entry == query->kept_entries[pick->entry])
            return STANDING_OF_KEPT + STANDING_OF_SAME_ENTRY;
        standing = STANDING_OF_KEPT;
    }
    return standing;
}

struct rank query_rank(const struct query *query, const struct host *host, const struct pick *picks,
                       size_t count)
{
    struct rank rank = {0};
    for (size_t i = 0; i < count; i++) {
        rank.tiers[TIER_STANDING] -= picks[i].unverified;
        if (query->kept)
            rank.tiers[TIER_STANDING] += standing_of_kept(query, host, &picks[i]);
    }
    const struct choice choice = {query->request, host, picks, count};
    for (size_t i = 0; i < query->scorer_count; i++) {
        const struct scorer *scorer = query->scorers[i].scorer;
        if (scorer->tier != TIER_PREFERENCE)
            rank.tiers[scorer->tier] +=
                query->scorers[i].weight * scorer->score(query->scorer_context, &choice);
    }
    return rank;
}

int64_t query_preference(const struct query *query, const struct host *host)
{
    const struct choice choice = {query->request, host, NULL, 0};
    int64_t sum = 0;
    for (size_t i = 0; query->has_preferences && i < query->scorer_count; i++) {
        const struct scorer *scorer = query->scorers[i].scorer;
        if (scorer->tier == TIER_PREFERENCE)
            sum += query->scorers[i].weight * scorer->score(query->scorer_context, &choice);
    }
    return sum;
}
