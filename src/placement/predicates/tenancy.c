/* A host that serves one platform, or is dedicated to some projects. Who is already there may stay.
 */
#include "placement/predicates/predicates.h"

static bool serves_owner(const struct query *query, const struct host *host)
{
    return !host->owner || text_equal(host->owner, query->request->owner);
}

static int64_t shortfall(const struct query *query, const struct host *host)
{
    const struct request *request = query->request;
    if (query->kept && text_equal(query->kept->request->project, request->project) &&
        text_equal(query->kept->request->owner, request->owner))
        return 0;
    const struct names *projects = &host->settings.projects;
    return !serves_owner(query, host) ||
           (projects->count && !names_contain(projects, request->project));
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    if (!serves_owner(query, host)) {
        say(reason, "serves only workloads whose owner is %s", host->owner);
        return;
    }
    say(reason, "is dedicated to other projects");
}

const struct predicate predicate_tenancy = {"tenancy", SCOPE_CLASS, true, shortfall, describe};
