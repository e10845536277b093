/* A group that is kept together, or apart, over hosts, zones or a label. */
#include "placement/predicates/predicates.h"

static int64_t shortfall(const struct query *query, const struct host *host)
{
    const struct group *group = &query->request->group;
    if (!group->name)
        return 0;
    const char *domain = host_domain(host, group->over);
    if (!domain)
        return 2;
    bool has_member = domains_contain(&query->domains, domain);
    if (group->rule == GROUP_APART)
        return has_member;
    return !has_member && domains_count(&query->domains) > 0;
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    const struct group *group = &query->request->group;
    const char *domain = host_domain(host, group->over);
    say(reason, "group %s is kept %s over %s, and ", group->name, group_rule_names[group->rule],
        group->over);
    if (!domain)
        say(reason, "this host has no %s", group->over);
    else if (group->rule == GROUP_APART)
        say(reason, "has a member in %s", domain);
    else
        say(reason, "is in %s", domains_first(&query->domains));
}

const struct predicate predicate_group = {"group", SCOPE_HOST, false, shortfall, describe};
