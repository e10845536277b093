#include "web/claims.h"

#include <stdlib.h>

#include "model/card_part.h"

const char *const claim_kind_names[CLAIM_KIND_COUNT] = {
    "closed",  "maintenance", "booking", "earmark", "vague",
    "waiting", "reserved",    "lease",   "overdue", "open"};

static const struct span always = {0, TIME_NEVER};

static bool is_card(const struct device *device)
{
    return device->is_metered && !host_parent_of(device->host, device);
}

int64_t claims_card_count(const struct host *host)
{
    int64_t count = 0;
    for (size_t i = 0; i < host->device_count; i++)
        count += is_card(&host->devices[i]);
    return count;
}

static double cards_of(const struct claim *claim, const struct host *host)
{
    if (!claim->part)
        return claim->device ? is_card(claim->device) : (double)claims_card_count(host);
    double cards = 0;
    for (size_t i = 0; i < claim->part->grant_count; i++)
        if (claim->part->grants[i].device)
            cards += card_part_of_grant(&claim->part->grants[i], claim->part->grants[i].device);
    return cards;
}

static void add(struct claims *claims, struct arena *arena, struct claim claim)
{
    struct claim *items = arena_grow(arena, claims->items, claims->count, sizeof claim);
    if (!items)
        return;
    claims->items = items;
    items[claims->count++] = claim;
}

static void add_closings(struct claims *claims, struct arena *arena, const struct device *device,
                         const struct window *window, bool is_closed)
{
    if (is_closed)
        add(claims, arena, (struct claim){CLAIM_CLOSED, always, .device = device});
    if (window->span.until_ms)
        add(claims, arena,
            (struct claim){CLAIM_MAINTENANCE, window->span, window->reason, .device = device});
}

static bool is_closed_for_good(const struct host *host)
{
    return (host->cordoned && !host->maintenance.has_begun) || host->stale || host->unreconciled ||
           host->discovering || host->platform_state != PLATFORM_READY;
}

static struct claim claim_of_tenant(const struct placement *tenant, int64_t now_ms)
{
    const struct allocation *holder = tenant->allocation;
    bool will_end = tenant->until_ms > now_ms;
    enum claim_kind kind = holder->state == ALLOCATION_WAITING    ? CLAIM_WAITING
                           : holder->state == ALLOCATION_RESERVED ? CLAIM_RESERVED
                           : will_end                             ? CLAIM_LEASE
                           : tenant->until_ms                     ? CLAIM_OVERDUE
                                                                  : CLAIM_OPEN;
    return (struct claim){
        kind, {0, will_end ? tenant->until_ms : TIME_NEVER}, holder->id, .part = tenant};
}

struct claims claims_on(const struct fleet *fleet, const struct host *host, int64_t now_ms,
                        struct arena *arena)
{
    struct claims claims = {0};
    add_closings(&claims, arena, NULL, &host->maintenance, is_closed_for_good(host));
    for (const struct device *at = host->devices; at < host->devices + host->device_count; at++)
        add_closings(&claims, arena, at, &at->maintenance,
                     at->bar == BAR_CORDONED ? device_is_cordoned_for_good(at)
                                             : bar_is_own(at->bar));
    const struct placement *part;
    LIST_FOREACH(part, &host->tenants, on_host)
        add(&claims, arena, claim_of_tenant(part, now_ms));
    for (part = host->promised; part; part = part->next_promised) {
        const struct promise *promise = part->promise;
        enum claim_kind kind = promise->is_booking ? CLAIM_BOOKING
                               : promise->is_vague ? CLAIM_VAGUE
                                                   : CLAIM_EARMARK;
        add(&claims, arena,
            (struct claim){kind, promise_span(fleet, promise), promise->name, .part = part});
    }
    for (struct claim *claim = claims.items; claim < claims.items + claims.count; claim++) {
        claim->cards = cards_of(claim, host);
        if (claim->span.from_ms <= now_ms)
            claim->span.from_ms = 0;
    }
    return claims;
}

/* Whether holding the one device keeps others from the whole of the card. */
static bool blocks(const struct device *held, const struct device *card)
{
    if (held == card || !held || !card->shares_hardware)
        return held == card;
    const struct host *host = card->host;
    size_t a = (size_t)(held - host->devices), b = (size_t)(card - host->devices);
    return host_same_line(host, a, b) || host_same_iommu_group(host, a, b);
}

static bool takes(const struct claim *claim, const struct device *card)
{
    if (claim->device && claim->device->bar == BAR_UNKNOWN_HOLDER)
        return blocks(claim->device, card);
    if (!claim->part)
        return !claim->device || claim->device == card;
    for (size_t i = 0; i < claim->part->grant_count; i++)
        if (blocks(claim->part->grants[i].device, card))
            return true;
    return false;
}

/* Where a claim begins, with a change of 1, or ends, with -1. */
struct edge {
    int64_t at_ms;
    int change;
    const struct claim *claim;
};

static int compare_edges(const void *a, const void *b)
{
    const struct edge *x = a, *y = b;
    return (x->at_ms > y->at_ms) - (x->at_ms < y->at_ms);
}

size_t claims_free_steps(const struct claims *claims, const struct host *host, struct arena *arena,
                         struct free_step **steps)
{
    size_t edge_count = 2 * claims->count, count = 0;
    struct edge *edges = arena_array(arena, edge_count + 1, sizeof *edges);
    int *takers = arena_array(arena, host->device_count + 1, sizeof *takers);
    *steps = arena_array(arena, edge_count + 1, sizeof **steps);
    if (!edges || !takers || !*steps)
        return 0;
    for (size_t i = 0; i < claims->count; i++) {
        edges[2 * i] = (struct edge){claims->items[i].span.from_ms, 1, &claims->items[i]};
        edges[2 * i + 1] = (struct edge){claims->items[i].span.until_ms, -1, &claims->items[i]};
    }
    qsort(edges, edge_count, sizeof *edges, compare_edges);
    edges[edge_count].at_ms = TIME_NEVER;

    struct free_step step = {0, claims_card_count(host)};
    for (const struct edge *edge = edges; step.from_ms != TIME_NEVER; step.from_ms = edge->at_ms) {
        for (; edge->at_ms == step.from_ms; edge++) {
            for (size_t i = 0; i < host->device_count; i++) {
                if (!is_card(&host->devices[i]) || !takes(edge->claim, &host->devices[i]))
                    continue;
                step.cards += !(takers[i] + edge->change) - !takers[i];
                takers[i] += edge->change;
            }
        }
        if (count == 0 || (*steps)[count - 1].cards != step.cards)
            (*steps)[count++] = step;
    }
    return count;
}
