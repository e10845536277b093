/* What the files of this folder share.
 *
 * A planner tries things out on the fleet itself, by lifting and restoring charges, so that the
 * ordinary rules judge every step. Its unit is a tenant: all instances that one allocation has
 * on one host. */
#ifndef BERTH_PLACEMENT_PLANNING_PLANNER_H
#define BERTH_PLACEMENT_PLANNING_PLANNER_H

#include "placement/engine.h"
#include "placement/pins.h"
#include "placement/plan.h"

enum fate {
    FATE_STAYS,
    FATE_MOVES,
    FATE_EVICTED
};

struct tenant {
    struct allocation *allocation;
    const char *host_name;
    int64_t card_milli; /* what it holds there, in thousandths of a card */
    int64_t instances, cpu_milli;
    bool can_move, can_be_evicted;
    bool is_lifted;
    bool is_whole; /* lifting it takes its instances on other hosts too */
    enum fate fate;
    struct placements to; /* once it has been relocated */
    int64_t turn;         /* rises in the order in which destinations were found */
};

struct tenants_of_host {
    struct tenant *items; /* largest first */
    size_t count;
};

struct planner {
    struct placer *placer;
    const struct eviction_terms *terms; /* NULL, or nothing moves */
    int64_t work_left;    /* in the search's steps; it bounds the time that a plan takes */
    int64_t steps_booked; /* of those that the search has taken */
    struct names closed;  /* hosts that are being cleared, and so are no destination */
    int64_t turns;
    bool proves_nothing; /* its search takes it that a release only helps, and a rule may not */
    bool overlooks_pins; /* to find out which are in the way; its plan cannot be applied */
    bool out_of_memory;
    struct arena arena;
};

enum finding {
    FOUND,
    IMPOSSIBLE,
    UNDECIDED /* the work, or memory, ran out */
};

struct planner planner_start(struct placer *placer);
/* Frees the planner. Returns false, and sets the status, if memory ran out at any point. */
bool planner_finish(struct planner *planner, struct status *status);
bool planner_spend(struct planner *planner, int64_t steps);

/* For one instance. Close it with planner_close_query, which books its steps, whatever this
 * returns. */
bool planner_open_query(struct planner *planner, struct query *query, const struct request *request,
                        struct terms terms);
/* The finding for a query that was answered yes or no. */
enum finding planner_close_query(struct planner *planner, struct query *query, bool yes);

/* Places one instance anywhere, or anywhere but on the closed hosts. It is not charged. */
enum finding planner_place(struct planner *planner, const struct request *request,
                           bool avoids_closed, struct placement *placement);

/* Returns the list as it was, for the caller to put back. */
struct names planner_close_host(struct planner *planner, const struct host *host);

/* Points the plan's grants at their devices, so that its answer can describe them. */
void plan_link_devices(const struct fleet *fleet, struct plan *plan);

struct request_needs {
    unsigned traits; /* of what its rules read */
    /* It matters who came first: to a rule, or to a minimum on what remains of a shared card. */
    bool depends_on_order;
};

struct request_needs planner_needs_of(struct planner *planner, const struct request *request);

/* `can_move` is by the allocation's own terms; whether it has anywhere to go is another matter. */
struct tenants_of_host tenants_list(struct planner *planner, const struct host *host,
                                    struct arena *arena);
/* The tenant to which a charged placement of an allocation belongs. */
struct tenant tenant_of(const struct placement *placement);
/* Whether an earlier step of the plan has lifted some of it. It is then left alone. */
bool is_leaving(const struct allocation *allocation);
/* Whether it is active, and neither moving nor being evicted. */
bool is_settled(const struct allocation *allocation);
bool may_be_moved(const struct allocation *allocation);
/* What its instances on that host would ask of the others. It borrows from the allocation. */
struct request request_to_leave(const struct allocation *allocation, const char *host_name,
                                struct arena *arena);
bool can_be_evicted(const struct eviction_terms *terms, const struct allocation *allocation,
                    const struct request *by);
void tenant_lift(struct planner *planner, struct tenant *tenant);
/* Closes the hosts from which it is lifted. */
void tenant_close_hosts(struct planner *planner, const struct tenant *tenant);
/* Lifts a victim from all its hosts. They are closed, since that room is not free yet. */
void tenant_evict(struct planner *planner, struct tenant *tenant);
void tenant_restore(struct planner *planner, struct tenant *tenant);
void tenant_charge_destination(struct planner *planner, const struct tenant *tenant, bool charge);
/* Copies into the plan what is to happen to the tenants of some hosts. The moves come in the order
 * in which their destinations were found, which is one in which they can be booked. */
void tenants_write_plan(struct planner *planner, const struct tenants_of_host *hosts, size_t count,
                        struct plan *plan);

/* relocate.c */

/* Finds destinations, free at the same time, for all the tenants whose fate is to move. They must
 * be lifted and their host closed. The destinations are not charged. */
enum finding relocate(struct planner *planner, struct tenant *tenants, size_t count);

/* sharers.c */

/* Who may leave the scopes that lack room for one instance of a request. */
struct sharers {
    struct holding *items; /* by scope, the cheapest first */
    size_t count;
    bool may_evict;
    size_t claim_count;
    struct claim claims[LIMIT_USES];
};

struct sharers sharers_list(struct planner *planner, const struct request *request, bool may_evict,
                            struct arena *arena);
/* Whether any is in a scope of the host. Lowers the priority to that of the lowest victim. */
bool sharers_may_help(const struct sharers *sharers, const struct host *host,
                      int64_t *low_priority);
/* Adds to the host's own tenants those in its scopes: all, or of very many enough to make room.
 * Returns whether no way of leaving was left out. */
bool sharers_add(struct planner *planner, const struct sharers *sharers, const struct host *host,
                 struct tenants_of_host *tenants, struct arena *arena);
/* Whether a resource of the whole fleet would lack room even without all victims. */
bool sharers_cannot_free(const struct fleet *fleet, const struct request *request,
                         const struct eviction_terms *terms);

/* vacancy.c */

/* Compared in this order. */
struct cost {
    int64_t top_priority; /* of any victim; INT64_MIN without victims */
    int64_t rightful;     /* victims that are not overdue */
    int64_t victims, victim_card_milli, moves;
};

#define COST_NOTHING ((struct cost){.top_priority = INT64_MIN})
#define COST_ENDLESS ((struct cost){.top_priority = INT64_MAX})

int cost_compare(struct cost a, struct cost b);

/* The cheapest way found so far to clear room for one instance. */
struct vacancy {
    struct cost cost;
    struct cost undecided; /* the least that a way which was not ruled out might cost */
    const struct host *host;
    struct tenants_of_host tenants; /* with their fates and destinations; none is lifted */
    struct placement placement;
};

/* Searches all hosts. The cost stays endless if nothing is found. */
struct vacancy vacancy_find(struct planner *planner, const struct request *request);

#endif
