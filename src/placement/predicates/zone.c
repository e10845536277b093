/* The request's `zone`. */
#include "placement/predicates/predicates.h"

static int64_t shortfall(const struct query *query, const struct host *host)
{
    return query->request->zone && !text_equal(query->request->zone, host->zone);
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    say(reason, "needs zone %s, is in %s", query->request->zone, host->zone ? host->zone : "none");
}

const struct predicate predicate_zone = {"zone", SCOPE_CLASS, true, shortfall, describe};
