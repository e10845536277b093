/* What a workload asks for.
 *
 * Build one with request_new and request_add_entry, keeping every string in its arena, then call
 * request_prepare. A prepared request is never changed, and is shared by counting references. */
#ifndef BERTH_MODEL_REQUEST_H
#define BERTH_MODEL_REQUEST_H

#include "model/device.h"
#include "model/text.h"

enum policy {
    POLICY_PACK,
    POLICY_BINPACK,
    POLICY_SPREAD,
    POLICY_LOWLOAD,
    POLICY_COUNT,
    POLICY_DEFAULT /* the request names none */
};

enum locality {
    LOCALITY_ANY,
    LOCALITY_NUMA,
    LOCALITY_NVLINK,
    LOCALITY_COUNT
};

enum group_rule {
    GROUP_APART,
    GROUP_TOGETHER,
    GROUP_RULE_COUNT
};

extern const char *const policy_names[POLICY_COUNT];
extern const char *const locality_names[LOCALITY_COUNT];
extern const char *const group_rule_names[GROUP_RULE_COUNT];

/* One item of a request's `devices`: `count` distinct cards that are alike. */
struct entry {
    int32_t count;
    enum sharing sharing;
    int32_t memory_percent; /* `hami` takes this or memory_mib; the other is 0 */
    int32_t cores_percent;
    int64_t memory_mib;
    int64_t min_memory_mib;
    bool strict_memory;
    bool whole_models;  /* for a platform to which "A100" does not name an "A100-40G" */
    bool is_gpu;        /* derived */
    bool filters_names; /* derived: it reads more of a device's names than its type */
    const char *type;
    const char *vendor;
    const char *system;
    const char *path;
    const char *mig_profile;
    const char *vgpu_profile; /* as vgpu_is_called takes it */
    struct names models;
    struct names exclude_models;
    struct names ids;
    struct names exclude_ids;
    struct names model_keys, exclude_model_keys; /* derived by request_prepare, for long lists */
    struct names addresses, exclude_addresses;   /* likewise: the ids that are PCI addresses */
};

/* Allocations of one project that give the same name are a group. */
struct group {
    const char *name; /* NULL: none */
    const char *over; /* "host", "zone" or a label's key */
    enum group_rule rule;
};

/* What each instance takes of a counted resource. */
struct use {
    const char *resource;
    int64_t amount;
};

struct request {
    int64_t cpu_milli;
    int64_t memory_mib;
    struct entry *entries;
    size_t entry_count;
    int32_t instances;
    enum policy policy;
    enum locality locality;
    int32_t priority;
    bool share_cards;
    bool movable;
    int64_t ttl_seconds;   /* 0: active at once */
    int64_t lease_seconds; /* 0: open-ended */
    int64_t ends_ms; /* if not 0, the end of a lease that runs already, as that of one who moves */
    bool starts_later; /* at an unknown time, as a plan's does, so its lease may end at any */
    bool queue;
    const char *booking; /* on which it draws */
    const char *gang;    /* the waiters of one project that name the same start together */
    int32_t gang_size;
    const char *zone;
    const char *project;
    const char *owner;
    struct names hosts; /* none: any */
    struct names exclude_hosts;
    struct names source_hosts; /* those of them that a move leaves */
    int32_t staying_instances; /* those that a move leaves out, which a site's rules still count */
    struct names prefer_hosts;
    struct labels require_labels;
    struct labels exclude_labels;
    struct labels prefer_labels;
    struct labels avoid_labels;
    struct group group;
    const char *chain;    /* whose site rules apply on top of the default ones */
    struct labels params; /* only site rules read them */
    struct use *uses;     /* once prepared, by name */
    size_t use_count;

    /* Derived. */
    int32_t card_count; /* per instance */
    int32_t gpu_count;
    int32_t metered_count; /* of those that a quota of cards counts */

    int32_t references;
    struct arena arena;
};

extern const struct record_type request_record;
extern const struct record_type entry_record;

/* Both return NULL when memory runs out. A clone has one reference and has yet to be prepared. */
struct request *request_new(void);
struct request *request_clone(const struct request *request);
struct request *request_retain(struct request *request);
/* Drops a reference. */
void request_free(struct request *request);

/* Adds an entry for one exclusive GPU. The pointer holds until the next addition. NULL when memory
 * runs out. */
struct entry *request_add_entry(struct request *request);

/* Replaces the amount if the resource is there. A lack of memory is left for request_prepare. */
void request_set_use(struct request *request, const char *resource, int64_t amount);
/* 0 if it does not name the resource. */
int64_t request_use(const struct request *request, const char *resource);

/* Checks the request, naming the field at fault, and derives what decisions need. */
bool request_prepare(struct request *request, struct status *status);

/* Whether two prepared requests ask for the same, however they were written. */
bool request_equal(const struct request *a, const struct request *b);
/* What request_equal compares. */
struct digest request_digest(const struct request *request);

/* For an entry that stands alone; request_prepare does it for a request's. Its lists of ids must be
 * settled. */
void entry_derive(struct entry *entry);

/* A deep copy. A lack of memory is left in the arena. */
struct entry entry_copy(struct arena *arena, const struct entry *entry);

/* Whether the device is of the entry's type and mode and has the names that it asks for. */
bool entry_matches(const struct entry *entry, const struct device *device);
/* Whether its `ids`, if it has any, name the device by its id or its PCI address. */
bool entry_admits_id(const struct entry *entry, const struct device *device);

/* The profile that it names, in either mode that has them, or NULL. */
static inline const char *entry_profile(const struct entry *entry)
{
    return entry->mig_profile ? entry->mig_profile : entry->vgpu_profile;
}

/* Fails with STATUS_INVALID if it names a gang, as a caller's new request may not. */
bool request_forbid_gang(const struct request *request, struct status *status);

/* Whether the place is of the entry's profile and size. */
bool entry_admits_place(const struct entry *entry, const struct mig_place *place);

/* NULL stands for any project. */
static inline bool request_is_of(const struct request *request, const char *project)
{
    return !project || text_equal(project, request->project);
}

static inline bool request_asks_for(const struct request *request, enum sharing sharing)
{
    for (size_t i = 0; i < request->entry_count; i++)
        if (request->entries[i].sharing == sharing)
            return true;
    return false;
}

/* What the entry takes of a device in any mode but `mig` and `vgpu`. */
static inline struct share entry_share(const struct entry *entry, const struct device *device)
{
    if (entry->sharing == SHARING_EXCLUSIVE)
        return (struct share){.memory_mib = device->memory_mib, .cores_percent = CARD_CORES};
    struct share share = {.memory_mib = entry->memory_mib, .cores_percent = entry->cores_percent};
    if (entry->memory_percent) {
        int64_t memory_mib = device_share_mib(device) * entry->memory_percent / 100;
        share.memory_mib = memory_mib > 0 ? memory_mib : 1; /* so that unknown memory never fits */
    }
    return share;
}

#endif
