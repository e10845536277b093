/* The request's `hosts` and `exclude_hosts`. */
#include "placement/predicates/predicates.h"

static int64_t shortfall(const struct query *query, const struct host *host)
{
    const struct request *request = query->request;
    return (request->hosts.count && !names_contain(&request->hosts, host->name)) ||
           names_contain(&request->exclude_hosts, host->name) ||
           (query->closed && names_contain(query->closed, host->name));
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    if (names_contain(&query->request->source_hosts, host->name)) {
        say(reason, "is the host that it would leave");
        return;
    }
    if (names_contain(&query->request->exclude_hosts, host->name)) {
        say(reason, "is excluded by the request");
        return;
    }
    say(reason, "the request allows only ");
    say_names(reason, &query->request->hosts, "and");
}

const struct predicate predicate_hosts = {"hosts", SCOPE_HOST, true, shortfall, describe};
