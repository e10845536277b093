/* An answer for each of a caller's hosts. */
#include "placement/chain.h"
#include "placement/engine.h"
#include "placement/scan.h"

static bool host_has_barred_device(const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++)
        if (host->devices[i].bar)
            return true;
    return false;
}

static void refuse(const struct query *query, struct host_answer *answer, struct arena *arena)
{
    size_t position = chain_miss(query, answer->host, NULL).position;
    char reason[REASON_SIZE];
    chain_describe(query, answer->host, position, reason);
    answer->rejection =
        (struct rejection){chain_name(query, position), 1, arena_text(arena, reason)};
    answer->is_hopeless = chain_is_lasting(position);
}

/* The contenders' serials are the positions of their answers. */
static bool judge_all(const struct query *query, struct host_answer *answers, size_t count,
                      struct contenders *contenders, struct arena *arena)
{
    bool allowed = chain_passes(query, NULL, SCOPE_REQUEST);
    scan_begin(query);
    for (size_t i = 0; i < count; i++) {
        const struct host *host = answers[i].host;
        bool admitted = allowed && chain_passes(query, host, SCOPE_HOST);
        /* A memo holds one more than the position of a member's contender, or minus that of its
         * refusal. A reason may name a host's own devices and cordon, so only some are shared. */
        struct class_memo *memo = admitted ? scan_memo(query, host) : NULL;
        int64_t known = memo ? memo->value : 0;
        struct contender contender;
        answers[i] = (struct host_answer){.host = host};
        if (known < 0) {
            answers[i].rejection = answers[-known - 1].rejection;
            answers[i].is_hopeless = answers[-known - 1].is_hopeless;
            continue;
        }
        if (known > 0)
            contender = contenders->items[known - 1];
        answers[i].fits = known > 0 || (admitted && contender_judge(&contender, query, host));
        if (!answers[i].fits) {
            refuse(query, &answers[i], arena);
            if (memo && !answers[i].is_hopeless && !host_has_barred_device(host))
                memo->value = -(int64_t)i - 1;
            continue;
        }
        contender.rank.tiers[TIER_PREFERENCE] = query_preference(query, host);
        contender.serial = i;
        if (!contenders_append(contenders, &contender))
            return false;
        if (memo)
            memo->value = (int64_t)contenders->count;
    }
    return !arena->failed;
}

static void number_ranks(struct contenders *contenders, struct host_answer *answers)
{
    contenders_sort(contenders);
    for (size_t i = 0, rank = 0; i < contenders->count; i++) {
        const struct contender *contender = &contenders->items[i];
        rank += i > 0 && rank_compare(&contender->rank, &contender[-1].rank) != 0;
        answers[contender->serial].rank = rank;
    }
}

bool placer_ask_hosts(struct placer *placer, const struct request *request,
                      struct host_answer *answers, size_t count, struct arena *arena,
                      struct status *status)
{
    struct query query;
    struct contenders contenders = {0};
    bool answered =
        query_open(&query, placer, request, NULL, status) &&
        (judge_all(&query, answers, count, &contenders, arena) || status_no_memory(status)) &&
        search_is_sound(query.search, status);
    if (answered)
        number_ranks(&contenders, answers);
    contenders_clear(&contenders);
    query_close(&query);
    return answered;
}
