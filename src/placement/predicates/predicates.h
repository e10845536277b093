/* The predicates that chain.c lists, and what they share. */
#ifndef BERTH_PLACEMENT_PREDICATES_PREDICATES_H
#define BERTH_PLACEMENT_PREDICATES_PREDICATES_H

#include "model/text.h"
#include "placement/predicate.h"

extern const struct predicate predicate_quota, predicate_hosts, predicate_zone, predicate_labels,
    predicate_tenancy, predicate_group, predicate_state, predicate_hardware, predicate_cpu,
    predicate_memory, predicate_capacity, predicate_assignment, predicate_isolation,
    predicate_locality, predicate_card_sets, predicate_card_quota, predicate_card_state,
    predicate_card_health;

#define say(reason, ...) text_append(reason, REASON_SIZE, __VA_ARGS__)

/* Appends "a, b and 3 more". */
void say_names(char reason[REASON_SIZE], const struct names *names, const char *conjunction);
/* Appends "g1 is unhealthy (Xid 79)". */
void say_bar(char reason[REASON_SIZE], const struct device *device);
/* Appends why a host is not open. */
void say_host_state(char reason[REASON_SIZE], const struct host *host);
/* Appends the lines of the quota that may run out, on one host or, for NULL, on any. */
void say_budget(char reason[REASON_SIZE], const struct query *query, const struct host *host);
/* "card" for a GPU, else the entry's type. */
const char *entry_noun(const struct entry *entry);

/* How many instances, up to `wanted`, the host's CPU and memory have room for. */
int32_t host_room_for_instances(const struct query *query, const struct host *host, int32_t wanted);

#endif
