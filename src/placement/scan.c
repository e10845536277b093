#include "placement/scan.h"

#include "placement/chain.h"
#include "placement/engine.h"

enum {
    MEMO_NO_FIT = -1 /* otherwise a memo holds one more than the position of a member's contender */
};

void scan_begin(const struct query *query)
{
    query->placer->scan_epoch++;
}

struct class_memo *scan_memo(const struct query *query, const struct host *host)
{
    if (!query->placer->uses_index || query->card_by_card || !host->member_of)
        return NULL;
    struct class_memo *memo = &host->member_of->scan_memo;
    if (memo->epoch != query->placer->scan_epoch)
        *memo = (struct class_memo){.epoch = query->placer->scan_epoch};
    return memo;
}

bool scan_consider(const struct query *query, const struct host *host, size_t serial,
                   struct contenders *contenders)
{
    struct class_memo unshared = {0};
    struct class_memo *memo = scan_memo(query, host);
    memo = memo ? memo : &unshared;
    if (memo->value == MEMO_NO_FIT || !chain_passes(query, host, SCOPE_HOST))
        return true;
    struct contender contender;
    if (memo->value && contenders->items) {
        contender = contenders->items[memo->value - 1];
    } else if (contender_judge(&contender, query, host)) {
        memo->value = (int64_t)contenders->count + 1;
    } else {
        memo->value = MEMO_NO_FIT;
        return true;
    }
    contender.rank.tiers[TIER_PREFERENCE] = query_preference(query, host);
    contender.serial = serial;
    contender.host = host;
    return contenders_append(contenders, &contender);
}

bool scan_hosts(const struct query *query, struct contenders *contenders, struct status *status)
{
    const struct fleet *fleet = query->placer->fleet;
    const struct names *allowed = &query->request->hosts;
    scan_begin(query);
    for (size_t i = 0; i < allowed->count; i++) {
        const struct host *host = fleet_find_host(fleet, allowed->items[i]);
        if (host && !scan_consider(query, host, contenders->count, contenders))
            return status_no_memory(status);
    }
    for (const struct host *host = allowed->count ? NULL : fleet_host_after(fleet, NULL); host;
         host = fleet_next_host(host))
        if (!scan_consider(query, host, contenders->count, contenders))
            return status_no_memory(status);
    return search_is_sound(query->search, status);
}
