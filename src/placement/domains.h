/* A group's rule is over domains: hosts, zones, or the values of a label. */
#ifndef BERTH_PLACEMENT_DOMAINS_H
#define BERTH_PLACEMENT_DOMAINS_H

#include "model/fleet.h"

/* A set of domains, whose names are not copied. Ready when zeroed. */
struct domains {
    struct domain *by_name;
    struct arena arena;
};

/* False when memory runs out. */
bool domains_add(struct domains *domains, const char *name);
bool domains_contain(const struct domains *domains, const char *name);
size_t domains_count(const struct domains *domains);
/* Any one of them, or NULL. */
const char *domains_first(const struct domains *domains);
void domains_clear(struct domains *domains);

/* Adds those in which the request's group has members. */
bool domains_add_members(struct domains *domains, const struct fleet *fleet,
                         const struct request *request);

#endif
