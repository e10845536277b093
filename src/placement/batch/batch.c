#include "placement/batch/batch.h"

#include "placement/chain.h"
#include "placement/index.h"
#include "placement/predicates/predicates.h"
#include "placement/scan.h"

bool batch_no_fit(struct batch_job *batch, int64_t placed)
{
    if (!search_is_sound(batch->query->search, batch->status))
        return false;
    if (placed > batch->most_placed)
        batch->most_placed = (int32_t)placed;
    return status_fail(batch->status, STATUS_NO_FIT, "no host fits");
}

static bool failed_to_fit(const struct batch_job *batch)
{
    return batch->status->code == STATUS_NO_FIT;
}

static bool place_among(struct batch_job *batch, struct contenders *contenders)
{
    if (batch_greedy(batch, contenders))
        return true;
    return failed_to_fit(batch) && batch->query->request->instances > 1 &&
           batch_exact(batch, contenders);
}

/* Spares the attempts in a domain that is plainly too small. */
static bool may_hold_all(const struct query *query, const struct contenders *domain)
{
    int32_t lacking = query->request->instances;
    for (size_t i = 0; i < domain->count && lacking > 0; i++) {
        const struct host *host = domain->items[i].host;
        lacking -=
            search_capacity_bound(query, host, host_room_for_instances(query, host, lacking));
    }
    return lacking <= 0;
}

static bool place_together(struct batch_job *batch, struct contenders *contenders)
{
    const struct group *group = &batch->query->request->group;
    if (!batch_sort_by_domain(group, contenders))
        return status_no_memory(batch->status);
    for (size_t start = 0, end; start < contenders->count; start = end) {
        end = batch_domain_end(group, contenders, start);
        struct contenders domain = {contenders->items + start, end - start, 0};
        if (!may_hold_all(batch->query, &domain))
            continue;
        if (place_among(batch, &domain))
            return true;
        if (!failed_to_fit(batch))
            return false;
    }
    return batch_no_fit(batch, 0);
}

static bool attempt(struct batch_job *batch)
{
    const struct query *query = batch->query;
    const struct request *request = query->request;
    bool several = request->instances > 1;
    /* A group or a budget changes the question from one instance to the next. */
    bool by_index = index_serves(query) && !(several && (request->group.name || query->budgeted));
    if (by_index && batch_greedy_by_index(batch))
        return true;
    if (by_index && (!several || !failed_to_fit(batch)))
        return false;

    struct contenders contenders = {0};
    bool placed = scan_hosts(query, &contenders, batch->status);
    if (placed && by_index)
        placed = batch_exact(batch, &contenders);
    else if (placed && several && request->group.name && request->group.rule == GROUP_TOGETHER)
        placed = place_together(batch, &contenders);
    else if (placed)
        placed = place_among(batch, &contenders);
    contenders_clear(&contenders);
    return placed;
}

static bool accepts_unknown_memory(const struct request *request)
{
    for (size_t i = 0; i < request->entry_count; i++) {
        const struct entry *entry = &request->entries[i];
        if (entry->min_memory_mib && !entry->strict_memory &&
            !sharing_counts_memory(entry->sharing))
            return true;
    }
    return false;
}

bool batch_place(struct batch_job *batch)
{
    struct query *query = batch->query;
    if (!chain_passes(query, NULL, SCOPE_REQUEST))
        return batch_no_fit(batch, 0);
    /* For one instance the rank sees to it that known memory goes first. */
    if (query->request->instances > 1 && accepts_unknown_memory(query->request)) {
        query->known_memory_only = true;
        bool placed = attempt(batch);
        query->known_memory_only = false;
        if (placed || !failed_to_fit(batch))
            return placed;
    }
    return attempt(batch);
}
