/* A host: the inventory that it registers, what operators set on it, and what is in use.
 *
 * Build one with host_new and the host_add functions, keeping every string in its arena, then call
 * host_prepare. A host in a fleet is not edited: change a clone and put that in its place. Only
 * its times and, with the fleet's knowledge, telemetry and `stale` change in place. */
#ifndef BERTH_MODEL_HOST_H
#define BERTH_MODEL_HOST_H

#include <bsd/sys/tree.h>
#include <sys/queue.h>

#include "model/device.h"

enum link_kind {
    LINK_NVLINK,
    LINK_PIX,
    LINK_PXB,
    LINK_PHB,
    LINK_NODE,
    LINK_SYS,
    LINK_KIND_COUNT
};

extern const char *const link_kind_names[LINK_KIND_COUNT];

struct link {
    const char *a;
    const char *b;
    enum link_kind kind;
    int32_t lanes; /* 0: not given */
};

/* An entry of `host->closeness` that is at least this stands for an NVLink. */
enum {
    CLOSENESS_NVLINK = 1000
};

/* What an operator sets, which outlasts a registration. */
struct host_settings {
    struct labels labels;  /* they go before the registered ones */
    struct names projects; /* if any, the host serves only these */
    double cpu_overcommit;
    double memory_overcommit;
    int64_t cpu_milli_per_free_gpu; /* kept from requests without a GPU */
    int64_t memory_mib_per_free_gpu;
    const char *connect; /* the URI at which `berth vm` reaches it */
};

enum host_state {
    HOST_READY,
    HOST_CORDONED,
    HOST_STALE,
    HOST_DISCOVERING,
    HOST_UNRECONCILED,
    HOST_STATE_COUNT
};

extern const char *const host_state_names[HOST_STATE_COUNT];

/* What the platform that runs a host says of it, apart from any cordon in Berth. */
enum platform_state {
    PLATFORM_READY,
    PLATFORM_CORDONED,
    PLATFORM_NOT_READY,
    PLATFORM_STATE_COUNT
};

struct host {
    /* Derived by the fleet, and first since every decision reads them. */
    int64_t cpu_milli_free; /* with overcommit; below zero if the host has shrunk */
    int64_t memory_mib_free;
    struct digest fingerprint; /* of its hardware and free state; it breaks ties between hosts */
    uint16_t *order;           /* device indices, in an order that is the same throughout a class */
    struct device *devices;
    size_t device_count;
    uint16_t *closeness;   /* device_count² entries, higher is closer; NULL if nothing is known */
    uint16_t bars;         /* bit n: some device has bar n, which is not BAR_NONE */
    bool shares_hardware;  /* as some device has */
    bool has_card_windows; /* as some device has */
    struct placement *promised; /* the first part of a promise that is for this host, or NULL */
    bool stale;                 /* silent for longer than its heartbeat_ttl_seconds */

    /* The ledger's, which outlast a registration. */
    bool cordoned;
    bool unreconciled; /* restored from a backup, so its books may be behind */
    const char *cordon_reason;
    union {
        struct window maintenance;
        struct span window; /* its span, which is all that placement reads */
    };
    struct host_settings settings;
    int64_t registration;    /* orders registrations; the later claim to a UUID wins */
    int64_t seen_ms;         /* monotonic time of the last report; not stored */
    int64_t silent_since_ms; /* while it is stale, the same as wall time */

    /* Inventory. */
    const char *name;
    const char *zone;
    const char *source;
    const char *owner; /* the one platform that it serves; NULL for any */
    bool discovering;  /* its devices are not yet known */
    enum platform_state platform_state;
    int64_t cpu_milli;
    int64_t memory_mib;
    int64_t heartbeat_ttl_seconds; /* 0: it never goes stale */
    struct labels labels;
    struct link *links;
    size_t link_count;
    struct names *card_sets; /* if any, an instance's GPUs are exactly one of them */
    size_t card_set_count;

    /* Derived. */
    struct digest hardware;
    int32_t load; /* its utilisation, by utilization_load */
    int64_t cpu_milli_allocated;
    int64_t memory_mib_allocated;
    struct digest uses;                    /* of the sum of its tenants' uses; zero without any */
    LIST_HEAD(tenants, placement) tenants; /* in no particular order */
    RB_ENTRY(host) by_name;
    LIST_ENTRY(host) among_spoken_for;

    /* The placement index's. */
    struct digest class_key;   /* the fingerprint and all else that rules and scorers read */
    struct digest fixed_reads; /* the part of that which stays while the host is in the fleet */
    uint64_t kin;              /* of the holders that are read; see reads_kin */
    bool has_split_cards;      /* they may read different things of devices that are alike */
    uint32_t row;              /* in the host table, if that row names this host */
    uint32_t outlook_row;      /* likewise */
    uint64_t spared_for;       /* the serial of a query that would break a promise's rules here */
    const struct promise *spared_by; /* that promise, also for its cards */
    struct host_class *member_of;
    RB_ENTRY(host) by_class;

    struct arena arena;
};

extern const struct record_type host_record;
extern const struct record_type host_settings_record;

struct host_settings host_settings_default(void);

/* Both return NULL when memory runs out. A clone has yet to be prepared. */
struct host *host_new(const char *name);
struct host *host_clone(const struct host *host);
/* The host must not be in a fleet. */
void host_free(struct host *host);

/* Adds a healthy, exclusive GPU, or a copy of another host's device. The pointer holds until the
 * next addition. NULL when memory runs out. */
struct device *host_add_device(struct host *host, const char *id);
struct device *host_copy_device(struct host *host, const struct device *device);
/* Removes a device with its links and the card sets that name it. */
void host_remove_device(struct host *host, struct device *device);

/* These copy their arguments, and leave a lack of memory for host_prepare to report. */
void host_add_link(struct host *host, const char *a, const char *b, enum link_kind kind,
                   int32_t lanes);
void host_add_card_set(struct host *host, const struct names *ids);
void host_set_settings(struct host *host, const struct host_settings *settings);

/* The device's MIG and vGPU descriptions and its telemetry, each made on first use. NULL when
 * memory runs out. */
struct mig *host_device_mig(struct host *host, struct device *device);
struct vgpu *host_device_vgpu(struct host *host, struct device *device);
struct telemetry *host_device_telemetry(struct host *host, struct device *device);

/* Checks the host, naming the field at fault, and derives what decisions need. */
bool host_prepare(struct host *host, struct status *status);
/* Whether host_prepare would accept a host with these settings. */
bool host_settings_check(const struct host_settings *settings, struct status *status);

/* NULL if there is none. */
struct device *host_find_device(const struct host *host, const char *id);
/* For what a user gives: an id, or else a PCI address. That names the card itself rather than what
 * is cut from it or has gone missing there, and nothing if several have an equal claim. */
struct device *host_named_device(const struct host *host, const char *name);
/* The device that a guest takes with the PCI function at this address, which may be a companion. */
struct device *host_device_at(const struct host *host, const char *text);
const char *host_label(const struct host *host, const char *key);
bool host_has_label(const struct host *host, const struct label *label);
/* How many of them it has. It goes through the shorter side. */
int64_t host_count_labels(const struct host *host, const struct labels *labels);
/* Its name, zone or label's value, as a group's `over` says. NULL if it lacks that. */
const char *host_domain(const struct host *host, const char *over);

/* NULL if the device has none that the host lists. */
static inline const struct device *host_parent_of(const struct host *host,
                                                  const struct device *device)
{
    const struct device *parent = &host->devices[device->parent_index];
    return parent == device ? NULL : parent;
}

/* Of two devices, by index. The host must have `closeness`. */
static inline uint16_t host_closeness(const struct host *host, size_t a, size_t b)
{
    return host->closeness[a * host->device_count + b];
}

enum host_state host_state_of(const struct host *host);

/* Whether the host takes new work. */
static inline bool host_is_open(const struct host *host)
{
    return !host->cordoned && !host->stale && !host->unreconciled && !host->discovering &&
           host->platform_state == PLATFORM_READY;
}

/* When its window or that of a card next begins or ends. */
static inline int64_t host_next_window_ms(const struct host *host)
{
    int64_t next_ms = window_next_ms(&host->maintenance);
    for (size_t i = 0; host->has_card_windows && i < host->device_count; i++)
        if (window_next_ms(&host->devices[i].maintenance) < next_ms)
            next_ms = window_next_ms(&host->devices[i].maintenance);
    return next_ms;
}

/* Whether some of its cards or room may be promised, or closed for a time. */
static inline bool host_is_spoken_for(const struct host *host)
{
    return host->promised || host->has_card_windows;
}

/* Whether two devices, by index, cannot go to different guests or be held at once. */
bool host_same_iommu_group(const struct host *host, size_t a, size_t b);
bool host_same_line(const struct host *host, size_t a, size_t b);

/* The mean over the devices that report one. */
struct reading host_utilization(const struct host *host);

#endif
