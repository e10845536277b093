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

/* A reason may name a host's own devices or cordon, and then does not hold for its class. */
static void give_reasons(const struct query *query, struct host_answer *answers, size_t count,
                         struct arena *arena)
{
    scan_begin(query);
    for (size_t i = 0; i < count; i++) {
        struct host_answer *answer = &answers[i];
        const struct host *host = answer->host;
        if (answer->fits)
            continue;
        struct class_memo *memo =
            chain_passes(query, host, SCOPE_HOST) ? scan_memo(query, host) : NULL;
        if (memo && memo->value) {
            *answer = answers[memo->value - 1];
            answer->host = host;
            continue;
        }
        size_t position = chain_miss(query, host, NULL).position;
        char reason[REASON_SIZE];
        chain_describe(query, host, position, reason);
        answer->rejection =
            (struct rejection){chain_name(query, position), 1, arena_text(arena, reason)};
        answer->is_hopeless = chain_is_lasting(position);
        if (memo && !answer->is_hopeless && !host_has_barred_device(host))
            memo->value = (int64_t)i + 1;
    }
}

/* The contenders' serials are the positions of their answers. False when memory runs out. */
static bool judge_all(const struct query *query, struct host_answer *answers, size_t count,
                      struct contenders *contenders)
{
    bool allowed = chain_passes(query, NULL, SCOPE_REQUEST);
    scan_begin(query);
    for (size_t i = 0; i < count; i++) {
        size_t before = contenders->count;
        if (allowed && !scan_consider(query, answers[i].host, i, contenders))
            return false;
        answers[i] = (struct host_answer){answers[i].host, .fits = contenders->count > before};
    }
    return true;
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
    bool answered = query_open(&query, placer, request, NULL, status) &&
                    (judge_all(&query, answers, count, &contenders) || status_no_memory(status)) &&
                    search_is_sound(query.search, status);
    if (answered) {
        number_ranks(&contenders, answers);
        give_reasons(&query, answers, count, arena);
        answered = !arena->failed || status_no_memory(status);
    }
    contenders_clear(&contenders);
    query_close(&query);
    return answered;
}
