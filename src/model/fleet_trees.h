/* The fleet's ordered sets. For the model's own use. They are intrusive, so that adding to one
 * cannot fail. */
#ifndef BERTH_MODEL_FLEET_TREES_H
#define BERTH_MODEL_FLEET_TREES_H

#include "model/fleet.h"

RB_PROTOTYPE(host_tree, host, by_name, compare_hosts)
RB_PROTOTYPE(allocation_tree, allocation, by_id, compare_allocations)
RB_PROTOTYPE(quota_tree, quota, by_project, compare_quotas)
RB_PROTOTYPE(group_tree, placement, by_group, compare_members)
RB_PROTOTYPE(uuid_tree, device, by_uuid, compare_cards)

/* Enters a card that has a UUID. */
void fleet_add_card(struct fleet *fleet, struct device *device);

#endif
