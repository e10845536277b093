/* Rankings, and the reasons for which the other hosts are out. */
#include "placement/batch/batch.h"
#include "placement/chain.h"
#include "placement/engine.h"
#include "placement/grants.h"
#include "placement/predicates/predicates.h"
#include "placement/scan.h"

struct tally {
    size_t hosts;
    const struct host *nearest;
    int64_t shortfall;
};

static void add_rejection(struct report *report, const char *predicate, size_t hosts,
                          const char *example)
{
    if (!report->rejections)
        report->rejections = arena_array(&report->arena, CHAIN_LIMIT + 1, sizeof(struct rejection));
    if (report->rejections)
        report->rejections[report->rejection_count++] =
            (struct rejection){predicate, hosts, example};
}

static bool allows_no_known_host(const struct query *query)
{
    const struct names *allowed = &query->request->hosts;
    for (size_t i = 0; i < allowed->count; i++)
        if (fleet_find_host(query->placer->fleet, allowed->items[i]))
            return false;
    return allowed->count > 0;
}

static const char *example_of(const struct query *query, const struct host *nearest,
                              size_t position, struct arena *arena)
{
    char reason[REASON_SIZE] = "";
    if (chain_scope(position) != SCOPE_REQUEST && allows_no_known_host(query)) {
        say(reason, "there is no host ");
        say_names(reason, &query->request->hosts, "or");
        return arena_text(arena, reason);
    }
    chain_describe(query, nearest, position, reason);
    return chain_scope(position) == SCOPE_REQUEST
               ? arena_text(arena, reason)
               : arena_format(arena, "%s: %s", nearest->name, reason);
}

static void reject_hosts(const struct query *query, struct report *report)
{
    const struct fleet *fleet = query->placer->fleet;
    struct tally tallies[CHAIN_LIMIT + 1] = {0};
    scan_begin(query);
    for (const struct host *host = fleet_host_after(fleet, NULL); host;
         host = fleet_next_host(host)) {
        struct miss miss = chain_miss(query, host, scan_memo(query, host));
        struct tally *tally = &tallies[miss.position];
        if (tally->hosts++ == 0 || miss.shortfall < tally->shortfall) {
            tally->nearest = host;
            tally->shortfall = miss.shortfall;
        }
    }
    report->feasible = tallies[CHAIN_PASSED].hosts;
    if (fleet->host_count == 0)
        add_rejection(report, "hosts", 0, "no hosts are registered");
    for (size_t i = 0; i < CHAIN_PASSED; i++)
        if (tallies[i].hosts)
            add_rejection(report, chain_name(query, i), tallies[i].hosts,
                          example_of(query, tallies[i].nearest, i, &report->arena));
}

/* Fails as batch_place does. */
static bool try_all_instances(struct query *query, int32_t *most_placed, struct status *status)
{
    struct arena arena = {0};
    struct batch_job batch = {
        query, &arena,
        arena_array(&arena, (size_t)query->request->instances, sizeof(struct placement)), 0,
        status};
    search_renew(query->search);
    bool placed = batch.placements ? batch_place(&batch) : status_no_memory(status);
    *most_placed = batch.most_placed;
    arena_clear(&arena);
    return placed;
}

/* A host that takes some instances is no rejection, so its sick cards would go unmentioned. */
static void say_sick_cards(char reason[REASON_SIZE], const struct query *query)
{
    for (const struct host *host = fleet_host_after(query->placer->fleet, NULL); host;
         host = fleet_next_host(host)) {
        char sick[REASON_SIZE];
        sick[0] = '\0';
        predicate_card_health.describe(query, host, sick);
        if (*sick && chain_passes(query, host, SCOPE_HOST) &&
            chain_passes(query, host, SCOPE_CLASS)) {
            say(reason, "; on %s, %s", host->name, sick);
            return;
        }
    }
}

/* Says why the instances do not all fit, if hosts can take one but that is so. */
static bool reject_instances(struct query *query, struct report *report, struct status *status)
{
    const struct request *request = query->request;
    int32_t room;
    if (request->instances == 1 || report->feasible == 0 || try_all_instances(query, &room, status))
        return true;
    if (status->code != STATUS_NO_FIT)
        return false;
    char reason[REASON_SIZE] = "";
    say(reason, "needs %d instances", request->instances);
    if (request->group.name)
        say(reason, " kept %s over %s", group_rule_names[request->group.rule], request->group.over);

    bool budgeted = query->budgeted;
    int32_t room_without_quota;
    query->budgeted = false;
    bool over_quota = budgeted && try_all_instances(query, &room_without_quota, status);
    query->budgeted = budgeted;
    if (over_quota) {
        say(reason, ", which would exceed ");
        say_budget(reason, query, NULL);
    } else if (request->group.name && request->group.rule == GROUP_TOGETHER) {
        say(reason, ", and no %s has room for all", request->group.over);
    } else {
        say(reason, ", and the hosts that fit have room for %d", room);
    }
    if (!over_quota)
        say_sick_cards(reason, query);
    add_rejection(report, over_quota ? "quota" : "instances", report->feasible,
                  arena_text(&report->arena, reason));
    return true;
}

static bool reject(struct query *query, struct report *report, struct status *status)
{
    /* Running out of steps here only blames an earlier predicate than it might. */
    search_renew(query->search);
    reject_hosts(query, report);
    return reject_instances(query, report, status) &&
           (!report->arena.failed || status_no_memory(status));
}

void placer_explain(struct placer *placer, const struct request *request, struct report *report,
                    struct status *status)
{
    struct query query;
    if (query_open(&query, placer, request, NULL, status) && reject(&query, report, status)) {
        report->feasible = 0;
        status_set(status, STATUS_NO_FIT, "%s",
                   report->rejection_count ? report->rejections[report->rejection_count - 1].example
                                           : "no host fits");
    }
    query_close(&query);
}

static bool describe_candidate(const struct query *query, const struct host *host,
                               struct arena *arena, struct candidate *candidate,
                               struct status *status)
{
    struct assignment best;
    search_renew(query->search);
    if (!search_best(query, host, &best))
        return search_is_sound(query->search, status);
    candidate->score = (double)best.rank.tiers[TIER_POLICY] / SCORE_POINT;
    candidate->scores = arena_array(arena, SCORER_LIMIT, sizeof *candidate->scores);
    const struct choice choice = {query->request, host, best.picks, best.count};
    const struct scorer *scorer;
    for (size_t i = 0; candidate->scores && (scorer = policies_scorer(i)); i++)
        if (!scorer->applies || scorer->applies(query->request))
            candidate->scores[candidate->score_count++] = (struct named_score){
                scorer->name, (double)scorer->score(query->placer->pack, &choice) / SCORE_POINT};
    return grants_make(query->request, host, best.picks, arena, &candidate->placement, status);
}

static bool list_candidates(const struct query *query, size_t limit, struct report *report,
                            struct status *status)
{
    if (!chain_passes(query, NULL, SCOPE_REQUEST))
        return true;
    struct contenders heap = {0};
    bool listed = scan_hosts(query, &heap, status);
    size_t count = heap.count < limit ? heap.count : limit;
    report->candidates = arena_array(&report->arena, count, sizeof *report->candidates);
    contenders_make_heap(&heap);
    for (size_t i = 0; listed && report->candidates && i < count; i++) {
        listed = describe_candidate(query, heap.items->host, &report->arena, &report->candidates[i],
                                    status);
        report->candidate_count += listed;
        contenders_pop(&heap);
    }
    contenders_clear(&heap);
    return listed;
}

bool placer_rank(struct placer *placer, const struct request *request, size_t limit,
                 struct report *report, struct status *status)
{
    struct query query;
    bool ranked = query_open(&query, placer, request, NULL, status) &&
                  list_candidates(&query, limit, report, status) && reject(&query, report, status);
    query_close(&query);
    return ranked;
}
