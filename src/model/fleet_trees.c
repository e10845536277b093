/* Finding and walking what a fleet holds. */
#include "model/fleet_trees.h"

#include <string.h>

#include "model/text.h"

/* NULL goes first. */
static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_hosts(const struct host *a, const struct host *b)
{
    return strcmp(a->name, b->name);
}

static int compare_allocations(const struct allocation *a, const struct allocation *b)
{
    return strcmp(a->id, b->id);
}

static int compare_quotas(const struct quota *a, const struct quota *b)
{
    return strcmp(a->project, b->project);
}

static int compare_groups(const struct request *a, const struct request *b)
{
    int order = strcmp(a->group.name, b->group.name);
    return order ? order : compare_texts(a->project, b->project);
}

/* A key to search with has no host, and goes before the members of its group. */
static int compare_members(const struct placement *a, const struct placement *b)
{
    int order = compare_groups(a->request, b->request);
    if (!order)
        order = compare_texts(a->host_name, b->host_name);
    return order ? order : ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_cards(const struct device *a, const struct device *b)
{
    if (a->id_hash != b->id_hash)
        return a->id_hash < b->id_hash ? -1 : 1;
    int order = strcmp(a->id, b->id);
    return order ? order
                 : compare_texts(a->host ? a->host->name : NULL, b->host ? b->host->name : NULL);
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot know a red-black tree's invariants
RB_GENERATE(host_tree, host, by_name, compare_hosts)
RB_GENERATE(allocation_tree, allocation, by_id, compare_allocations)
RB_GENERATE(quota_tree, quota, by_project, compare_quotas)
RB_GENERATE(group_tree, placement, by_group, compare_members)
RB_GENERATE(uuid_tree, device, by_uuid, compare_cards)
// NOLINTEND(clang-analyzer-core.NullDereference)

/* The tree functions take no const, though these leave the tree as it is. */
static struct fleet *readable(const struct fleet *fleet)
{
    return (struct fleet *)fleet;
}

struct host *fleet_find_host(const struct fleet *fleet, const char *name)
{
    struct host key;
    key.name = name;
    return RB_FIND(host_tree, &readable(fleet)->hosts, &key);
}

struct host *fleet_host_after(const struct fleet *fleet, const char *after)
{
    struct host key;
    key.name = after ? after : "";
    struct host *host = RB_NFIND(host_tree, &readable(fleet)->hosts, &key);
    return host && text_equal(host->name, after) ? fleet_next_host(host) : host;
}

struct host *fleet_next_host(const struct host *host)
{
    return RB_NEXT(host_tree, NULL, (struct host *)host);
}

struct allocation *fleet_find_allocation(const struct fleet *fleet, const char *id)
{
    struct allocation key;
    key.id = id;
    return RB_FIND(allocation_tree, &readable(fleet)->allocations, &key);
}

struct allocation *fleet_allocation_after(const struct fleet *fleet, const char *after)
{
    struct allocation key;
    key.id = after ? after : "";
    struct allocation *found = RB_NFIND(allocation_tree, &readable(fleet)->allocations, &key);
    return found && text_equal(found->id, after) ? fleet_next_allocation(found) : found;
}

struct allocation *fleet_next_allocation(const struct allocation *allocation)
{
    return RB_NEXT(allocation_tree, NULL, (struct allocation *)allocation);
}

struct quota *fleet_find_quota(const struct fleet *fleet, const char *project)
{
    struct quota key;
    key.project = project;
    return project ? RB_FIND(quota_tree, &readable(fleet)->quotas, &key) : NULL;
}

struct quota *fleet_first_quota(const struct fleet *fleet)
{
    return RB_MIN(quota_tree, &readable(fleet)->quotas);
}

struct quota *fleet_next_quota(const struct quota *quota)
{
    return RB_NEXT(quota_tree, NULL, (struct quota *)quota);
}

static struct placement *if_member(struct placement *placement, const struct request *request)
{
    return placement && compare_groups(placement->request, request) == 0 ? placement : NULL;
}

struct placement *fleet_first_member(const struct fleet *fleet, const struct request *request)
{
    if (!request->group.name)
        return NULL;
    struct placement key = {.request = request};
    return if_member(RB_NFIND(group_tree, &readable(fleet)->group_members, &key), request);
}

struct placement *fleet_next_member(const struct placement *member)
{
    return if_member(RB_NEXT(group_tree, NULL, (struct placement *)member), member->request);
}

static struct device *if_namesake(struct device *other, const struct device *device)
{
    return other && other->id_hash == device->id_hash && strcmp(other->id, device->id) == 0 ? other
                                                                                            : NULL;
}

static uint64_t hash_id(const char *id)
{
    struct digest digest = {0};
    digest_text(&digest, id);
    return digest.low;
}

struct device *fleet_first_card(const struct fleet *fleet, const char *id)
{
    struct device key;
    key.id = id;
    key.id_hash = hash_id(id);
    key.host = NULL;
    return if_namesake(RB_NFIND(uuid_tree, &readable(fleet)->uuids[key.id_hash % UUID_TREES], &key),
                       &key);
}

struct device *fleet_next_card(struct device *device)
{
    return if_namesake(RB_NEXT(uuid_tree, NULL, device), device);
}

void fleet_add_card(struct fleet *fleet, struct device *device)
{
    device->id_hash = hash_id(device->id);
    RB_INSERT(uuid_tree, &fleet->uuids[device->id_hash % UUID_TREES], device);
    device->doubled = false;
    device->has_namesake =
        if_namesake(RB_PREV(uuid_tree, NULL, device), device) || fleet_next_card(device);
}
