#include "placement/domains.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct domain {
    const char *name;
    UT_hash_handle hh;
};

bool domains_contain(const struct domains *domains, const char *name)
{
    struct domain *domain;
    HASH_FIND_STR(domains->by_name, name, domain);
    return domain != NULL;
}

bool domains_add(struct domains *domains, const char *name)
{
    if (domains_contain(domains, name))
        return true;
    struct domain *domain = arena_array(&domains->arena, 1, sizeof *domain);
    if (!domain)
        return false;
    domain->name = name;
    HASH_ADD_KEYPTR(hh, domains->by_name, name, strlen(name), domain);
    return domain->hh.tbl != NULL;
}

size_t domains_count(const struct domains *domains)
{
    return HASH_COUNT(domains->by_name);
}

const char *domains_first(const struct domains *domains)
{
    return domains->by_name ? domains->by_name->name : NULL;
}

void domains_clear(struct domains *domains)
{
    HASH_CLEAR(hh, domains->by_name);
    arena_clear(&domains->arena);
}

bool domains_add_members(struct domains *domains, const struct fleet *fleet,
                         const struct request *request)
{
    for (const struct placement *member = fleet_first_member(fleet, request); member;
         member = fleet_next_member(member)) {
        const char *name = host_domain(member->host, request->group.over);
        if (name && !domains_add(domains, name))
            return false;
    }
    return true;
}
