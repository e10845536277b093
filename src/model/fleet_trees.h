/* The fleet's ordered sets. They are intrusive, so that adding to one cannot fail. */
#ifndef BERTH_MODEL_FLEET_TREES_H
#define BERTH_MODEL_FLEET_TREES_H

#include "model/fleet.h"

RB_PROTOTYPE(host_tree, host, by_name, compare_hosts)
RB_PROTOTYPE(allocation_tree, allocation, by_id, compare_allocations)
RB_PROTOTYPE(quota_tree, quota, by_project, compare_quotas)
RB_PROTOTYPE(group_tree, placement, by_group, compare_members)
RB_PROTOTYPE(uuid_tree, device, by_uuid, compare_cards)

/* The cards that have a UUID, and those of them that have this one. */
void fleet_add_card(struct fleet *fleet, struct device *device);
struct device *fleet_first_card(const struct fleet *fleet, const char *id);
struct device *fleet_next_card(struct device *device);

#endif
