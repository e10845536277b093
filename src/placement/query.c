#include "model/text.h"
#include "placement/engine.h"
#include "placement/search/search.h"

/* Keeping a card outweighs any number of cards of unknown memory. */
enum {
    STANDING_OF_KEPT = LIMIT_DEVICES + 1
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

const struct grant *query_kept_grant(const struct query *query, const struct device *device,
                                     const struct mig_place *place)
{
    const struct grant *largest = NULL;
    for (size_t i = 0; query->kept && i < query->kept->grant_count; i++) {
        const struct grant *grant = &query->kept->grants[i];
        if (strcmp(grant->device_id, device->id) == 0 && grant->sharing == device->sharing &&
            grant_find_place(grant, device) == place &&
            (!largest || grant->memory_mib > largest->memory_mib))
            largest = grant;
    }
    return largest;
}

struct rank query_rank(const struct query *query, const struct host *host, const struct pick *picks,
                       size_t count)
{
    struct rank rank = {0};
    for (size_t i = 0; i < count; i++) {
        rank.tiers[TIER_STANDING] -= picks[i].unverified;
        if (query->kept && query_kept_grant(query, &host->devices[picks[i].device], picks[i].place))
            rank.tiers[TIER_STANDING] += STANDING_OF_KEPT;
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
