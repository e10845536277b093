/* A request that was met: where each instance runs and which cards it holds.
 *
 * An allocation in a fleet is not edited: change a clone and put that in its place. */
#ifndef BERTH_MODEL_ALLOCATION_H
#define BERTH_MODEL_ALLOCATION_H

#include <bsd/sys/tree.h>
#include <sys/queue.h>

#include "model/request.h"
#include "model/sighting.h"

/* One holder's part of one device. */
struct grant {
    const char *device_id;
    int32_t entry;        /* index into the request's entries */
    enum sharing sharing; /* the device's mode when it was granted */
    int64_t memory_mib;
    int32_t cores_percent;
    bool memory_unverified;
    const char *mig_profile;
    const char *mig_id; /* set only where the instance's position is unknown */
    struct optional_int mig_start;
    /* Of a `vgpu` grant. The ledger names the device to be made when it books the grant, unless
     * that waits, and the name stays while it is held. A guest is given the mediated device if
     * there is a UUID, and otherwise the function. */
    const char *vgpu_profile;
    const char *vgpu_type;
    const char *vgpu_uuid;
    const char *vgpu_function; /* NULL where it is made on the card itself */

    /* Set while the placement is charged. */
    struct device *device;
    const struct mig_place *mig_place; /* NULL if the device no longer has it */
};

/* One instance on one host. */
struct placement {
    const char *host_name;
    struct grant *grants;
    size_t grant_count;
    int32_t instance;    /* its number, which it keeps when others are released */
    bool is_destination; /* of a move; it does not count towards a quota */
    bool is_lifted;      /* booked, but uncharged while something is tried */
    bool is_uncounted;   /* charged while its project had no account to inherit a quota in */
    bool comes_later;    /* tried for a request that gets its room once the lifted have left */
    const struct request *request;
    struct allocation *allocation; /* NULL while it is only being tried, or promised */
    int64_t until_ms;              /* the end of its lease, or 0; see tenant_end */

    /* Set while it is a part of a promise in a fleet. */
    struct promise *promise;
    struct placement *next_promised;

    /* Set while it is charged. */
    struct host *host;
    uint64_t reads; /* placement's digest of what rules read of a holder; 0 until it is needed */
    uint64_t kin;   /* set with it; see reads_kin */
    LIST_ENTRY(placement) on_host;
    RB_ENTRY(placement) by_group;
};

/* Strings and arrays are in an arena that the holder of the list knows. */
struct placements {
    struct placement *items;
    size_t count;
};

enum allocation_state {
    ALLOCATION_RESERVED,
    ALLOCATION_ACTIVE,
    ALLOCATION_MOVING,
    ALLOCATION_WAITING, /* for others to leave the room that a plan gave it */
    ALLOCATION_QUEUED,  /* it has no placements yet */
    ALLOCATION_STATE_COUNT
};

extern const char *const allocation_state_names[ALLOCATION_STATE_COUNT];

struct allocation {
    const char *id;
    int64_t generation;
    enum allocation_state state;
    struct request *request; /* one reference */
    struct placements placements;
    struct placements destination; /* while moving: for each instance that moves */
    const char *evicted_by;        /* the allocation for which a plan wants it released */
    int64_t created_ms;            /* wall time */
    int64_t held_since_ms;         /* metered time up to which its use has been booked */
    int64_t lease_ends_ms;         /* wall time; 0 while it is open-ended or has yet to start */
    bool overdue;                  /* the ledger has seen that time pass */
    struct sighting guest;         /* it changes without a new generation */

    /* While reserved. Not stored: a restart renews the time in full. */
    int64_t deadline_ms; /* monotonic */
    int64_t expires_ms;  /* the same as wall time, for users */

    char *waiting_reason; /* while waiting: what stood in its way when last tried. Not stored. */

    /* While queued: the queue's pointer to it, or NULL. The fleet clears both when it leaves. */
    struct allocation **in_line;
    bool completes_gang; /* while queued: others of its gang hold cards. Not stored or cloned. */

    /* Set while it is in a fleet: what its project's account counts of it. */
    struct account *account;
    int64_t microcards;
    int64_t pledged_seconds; /* the lease that it will get, while it is waiting */
    LIST_ENTRY(allocation) in_account;

    TAILQ_ENTRY(allocation) in_queue;
    RB_ENTRY(allocation) by_id;
    RB_ENTRY(allocation) by_deadline;  /* the ledger's */
    RB_ENTRY(allocation) by_lease_end; /* the ledger's */
    struct arena arena;
};

/* The allocation's request is shared and so derived: it is no part of its digest or its copy. */
extern const struct record_type allocation_record;
extern const struct record_type placement_record;
extern const struct record_type grant_record;

/* Retains the request. Both return NULL when memory runs out. */
struct allocation *allocation_new(const char *id, struct request *request);
struct allocation *allocation_clone(const struct allocation *allocation);
/* The allocation must not be in a fleet. */
void allocation_free(struct allocation *allocation);

/* Whether it has yet to get its cards, from a plan or from the queue. */
static inline bool allocation_waits(const struct allocation *allocation)
{
    return allocation->state == ALLOCATION_WAITING || allocation->state == ALLOCATION_QUEUED;
}

/* Its placements and then those of its destination, by one index. NULL after the last. */
static inline struct placement *allocation_part(const struct allocation *allocation, size_t index)
{
    const struct placements *own = &allocation->placements, *next = &allocation->destination;
    return index < own->count                 ? &own->items[index]
           : index - own->count < next->count ? &next->items[index - own->count]
                                              : NULL;
}

/* What it would ask for another place: its request, up to the end of the lease that it has now.
 * The copy borrows all that it points to. */
struct request allocation_onward_request(const struct allocation *allocation);

/* Whether a card that it holds is missing or unhealthy. It must be in a fleet. */
bool allocation_is_degraded(const struct allocation *allocation);
/* The first placement that makes it so, or NULL. */
const struct placement *allocation_first_degraded(const struct allocation *allocation);

/* Deep copies that are not charged. A lack of memory is left in the arena. */
struct placement placement_copy(struct arena *arena, const struct placement *placement);
struct placements placements_copy(struct arena *arena, const struct placements *placements);

/* Points the grants at the host's devices. Those that it lacks, or all for NULL, get none. */
void placement_link(struct placement *placement, const struct host *host);

/* The placement of that number, or NULL. */
struct placement *placements_find(const struct placements *placements, int32_t instance);
bool placements_use_host(const struct placements *placements, const char *host_name);
/* Whether none before the one at that index is on its host. */
bool placements_begin_host(const struct placements *placements, size_t index);

/* Whether two grants are of one card, and of one place in it. */
bool grant_same_place(const struct grant *a, const struct grant *b);
/* Whether any of its grants is in the same place. */
bool placement_holds(const struct placement *placement, const struct grant *grant);

/* Its grant that has the UUID or the function of this one, or NULL. */
const struct grant *placement_has_vgpu_of(const struct placement *placement,
                                          const struct grant *grant);

/* Whether a charged placement has any part of the device. */
static inline bool placement_is_on(const struct placement *placement, const struct device *device)
{
    for (size_t i = 0; i < placement->grant_count; i++)
        if (placement->grants[i].device == device)
            return true;
    return false;
}

/* The place of a `mig` or `vgpu` device that the grant names, or NULL. */
const struct mig_place *grant_find_place(const struct grant *grant, const struct device *device);

/* Whether the grant suits the device's mode and geometry, and if so what it takes. */
bool grant_share(const struct grant *grant, const struct device *device, struct share *share);

/* Whether the host's devices have room for a placement that is not charged. Cordons, health, CPU
 * and memory are not considered. If not, the status is STATUS_IN_USE, or STATUS_NOT_FOUND for a
 * device that the host lacks, and names the device. */
bool placement_has_room(const struct placement *placement, const struct host *host,
                        struct status *status);

#endif
