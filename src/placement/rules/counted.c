/* Counted resources: first whether a host offers so much at all, then whether so much is left. The
 * fleet's are judged for all instances at once, and the others host by host. */
#include "model/resource.h"
#include "placement/rules/rules.h"
#include "placement/time/kept.h"

#define CLAIM_FOREACH(claim, query)                                                                \
    for (const struct claim *(claim) = (query)->claims;                                            \
         (claim) < (query)->claims + (query)->claim_count; (claim)++)

static bool applies(const struct question *asked)
{
    return asked->query->claim_count > 0;
}

static const struct claim *first_not_offered(const struct question *asked)
{
    CLAIM_FOREACH(claim, asked->query)
        if (claim->amount > claim->resource->limit ||
            (claim->is_scoped && !resource_scope_name(claim->resource, asked->host)))
            return claim;
    return NULL;
}

static int64_t offer_shortfall(const struct question *asked)
{
    const struct claim *claim = first_not_offered(asked);
    return !claim ? 0 : resource_scope_name(claim->resource, asked->host) ? 1 : 2;
}

static void describe_offer(const struct question *asked, char reason[REASON_SIZE])
{
    const struct claim *claim = first_not_offered(asked);
    const struct resource *resource = claim->resource;
    say(reason, "needs %s %s, ", text_grouped(claim->amount).text, resource->name);
    if (resource_scope_name(resource, asked->host))
        say(reason, "and the limit is %s per %s", text_grouped(resource->limit).text,
            resource->per);
    else
        say(reason, "counted per %s, and this host has no %s", resource->per, resource->per);
}

/* An amendment is judged one instance at a time. */
static int32_t instances_at_once(const struct query *query, const struct claim *claim)
{
    return claim->is_scoped || query->terms.kept ? 1 : query->instances;
}

/* The host may be NULL for a resource of the whole fleet. */
static int64_t lacking(const struct query *query, const struct claim *claim,
                       const struct host *host)
{
    int64_t total = claim_taken(query, resource_scope(claim->resource, host)) +
                    claim->amount * instances_at_once(query, claim);
    return amount_max(total - claim->resource->limit, 0);
}

static bool fits_fleet(const struct question *asked)
{
    CLAIM_FOREACH(claim, asked->query)
        if (!claim->is_scoped && lacking(asked->query, claim, NULL))
            return false;
    return true;
}

static int64_t scope_shortfall(const struct question *asked)
{
    int64_t sum = 0;
    CLAIM_FOREACH(claim, asked->query)
        sum += claim->is_scoped ? lacking(asked->query, claim, asked->host) : 0;
    return sum;
}

static bool counts_per_host(const struct question *asked)
{
    CLAIM_FOREACH(claim, asked->query)
        if (claim->is_per_host)
            return true;
    return false;
}

static int64_t host_shortfall(const struct question *asked)
{
    CLAIM_FOREACH(claim, asked->query) {
        const struct scope *own =
            claim->is_per_host ? resource_scope(claim->resource, asked->host) : NULL;
        if (own && own->used + claim->amount > claim->resource->limit)
            return 1;
    }
    return 0;
}

static void say_scope(char reason[REASON_SIZE], const struct query *query,
                      const struct claim *claim, const struct scope *scope)
{
    if (claim->is_scoped)
        say(reason, "%s %s", claim->resource->per, scope->name);
    else
        say(reason, "the fleet");
    say(reason, " has %s of %s in use", text_grouped(claim_taken(query, scope)).text,
        text_grouped(claim->resource->limit).text);
    if (!claim_kept(query, scope))
        return;
    say(reason, ", counting %s that are ", text_grouped(claim_kept(query, scope)).text);
    say_kept(reason, query->placer, query->claims_kept_for, query->request->project);
}

static void describe(const struct question *asked, char reason[REASON_SIZE])
{
    const struct query *query = asked->query;
    const char *joint = "";
    CLAIM_FOREACH(claim, query) {
        const struct scope *scope = resource_scope(claim->resource, asked->host);
        if (!scope || !lacking(query, claim, asked->host))
            continue;
        int32_t instances = instances_at_once(query, claim);
        say(reason, "%sneeds %s %s", joint, text_grouped(claim->amount * instances).text,
            claim->resource->name);
        if (instances > 1)
            say(reason, " for %d instances", instances);
        say(reason, ", and ");
        say_scope(reason, query, claim, scope);
        joint = "; ";
    }
    if (query_is_move(query))
        say(reason, " (a move holds both ends)");
    else if (query->terms.kept)
        say(reason, " beside this instance");
}

void say_tight_scopes(char reason[REASON_SIZE], const struct query *query,
                      const struct ranking *hosts)
{
    const char *joint = ": they take ";
    CLAIM_FOREACH(claim, query) {
        const struct scope *roomiest = NULL;
        const struct host *outside = NULL;
        for (size_t i = 0; claim->is_scoped && i < hosts->count; i++) {
            const struct scope *scope = resource_scope(claim->resource, hosts->items[i].host);
            if (!scope)
                outside = outside ? outside : hosts->items[i].host;
            else if (claim_room(query, claim, scope) < query->instances &&
                     (!roomiest || claim_taken(query, scope) < claim_taken(query, roomiest)))
                roomiest = scope;
        }
        if (!roomiest && !outside)
            continue;
        say(reason, "%s%s %s each, and ", joint, text_grouped(claim->amount).text,
            claim->resource->name);
        if (roomiest)
            say_scope(reason, query, claim, roomiest);
        else
            say(reason, "%s has no %s", outside->name, claim->resource->per);
        joint = "; ";
    }
}

const struct rule rule_resource_offer = {
    .name = "resource",
    .reads = "resources request.uses",
    .applies = applies,
    .host = offer_shortfall,
    .describe = describe_offer,
    .is_lasting = true,
};

const struct rule rule_resource = {
    .name = "resource",
    .reads = "resources request.uses request.instances",
    .applies = applies,
    .request = fits_fleet,
    .host = scope_shortfall,
    .describe = describe,
    .counts_resources = true,
};

/* It refuses no more than the one before, but for whole classes, so that the index need not pass
 * over each host that has used up what is counted per host. */
const struct rule rule_host_resource = {
    .name = "resource",
    .reads = "host_resources request.uses",
    .applies = counts_per_host,
    .host = host_shortfall,
    .describe = describe,
};
