/* One card of a host, and the rule of each sharing mode. */
#ifndef BERTH_MODEL_DEVICE_H
#define BERTH_MODEL_DEVICE_H

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/mig.h"
#include "model/telemetry.h"
#include "model/values.h"
#include "model/vgpu.h"
#include "model/window.h"

enum sharing {
    SHARING_EXCLUSIVE,
    SHARING_UNLIMITED,
    SHARING_HAMI,
    SHARING_MIG,
    SHARING_VGPU,
    SHARING_COUNT
};

extern const char *const sharing_names[SHARING_COUNT];

enum {
    CARD_CORES = 100,
    LOAD_PERCENT = 1000000
};

/* A utilisation as a whole number. An unknown one counts as a busy card. */
static inline int32_t utilization_load(struct reading utilization)
{
    return utilization.known ? (int32_t)(utilization.value * LOAD_PERCENT) : 100 * LOAD_PERCENT;
}

/* Why a device takes no new work, whatever room it has. */
enum bar {
    BAR_NONE,
    BAR_MISSING,
    BAR_UNHEALTHY,
    BAR_CORDONED,
    BAR_DUPLICATE,      /* another host name has the same UUID */
    BAR_UNKNOWN_HOLDER, /* its host sees a holder that the books do not explain */
    BAR_CHANGED,        /* what it holds no longer suits its mode or geometry */
    BAR_IOMMU,          /* another guest holds a part of its IOMMU group */
    BAR_PARENT,         /* its parent or one of its children is held */
    BAR_COUNT
};

/* The other bars come and go with the holders of its relatives. */
static inline bool bar_is_own(enum bar bar)
{
    return bar != BAR_NONE && bar != BAR_IOMMU && bar != BAR_PARENT;
}

/* The code for programs, such as "unknown_holder". A name that is no code gives BAR_NONE. */
const char *bar_name(enum bar bar);
enum bar bar_named(const char *name);
/* For people: a few words for a cell, the end of a sentence ("g0 is unhealthy"), and whole
 * sentences on what opens the device again. BAR_NONE has no advice. */
const char *bar_label(enum bar bar);
const char *bar_phrase(enum bar bar);
const char *bar_advice(enum bar bar);

/* What one holder takes of a device. */
struct share {
    int64_t memory_mib;
    int32_t cores_percent;
    uint32_t mig_mask; /* of its place, in either mode that has them */
};

/* What all holders take. */
struct card_use {
    int64_t memory_mib;
    int32_t cores_percent;
    uint32_t mig_mask;
    int32_t holders;
    int32_t sole_holders; /* those with all cores, who admit no other */
};

struct device {
    /* Derived by the fleet, and first since every decision reads them. */
    struct card_use use;
    uint64_t kind;  /* equal, on any host, for devices of one model, mode, size and geometry */
    uint64_t reads; /* placement's digest of what rules read of it and its holders */
    enum bar bar;
    int32_t load;         /* its utilisation, by utilization_load */
    uint16_t first_alike; /* the first device that differs only in its name, links and NUMA node */
    uint16_t first_equal; /* the first that differs only in its name */
    uint16_t run; /* equal ones in its state from here on in `host->order`, itself included */
    bool is_gpu;
    bool is_metered; /* by device_type_is_metered */

    /* Inventory. Strings are in the host's arena, and NULL where absent. */
    bool healthy;
    enum sharing sharing;
    int64_t memory_mib; /* 0: unknown */
    int64_t memory_reserved_mib;
    int64_t slots; /* 0: no cap */
    const char *id;
    const char *type;
    const char *vendor;
    const char *model;
    const char *path;
    const char *pci_address;
    const char *pci_id; /* "10de:20b0" */
    const char *driver;
    const char *parent;
    const char *mdev_type; /* set for a mediated device, whose id is its UUID */
    const char *health_reason;
    struct optional_int numa_node;
    struct optional_int iommu_group;
    struct names companions;     /* PCI addresses that must be passed through with it */
    struct names guests;         /* the domains to which its host has attached it */
    struct mig *mig;             /* not NULL on a prepared `mig` device */
    struct vgpu *vgpu;           /* not NULL on a prepared `vgpu` device */
    struct telemetry *telemetry; /* owned; NULL if none was reported */

    /* The ledger's, which outlast a registration. */
    const char *cordon_reason;
    union {
        struct window maintenance;
        struct span window; /* its span, which is all that placement reads */
    };
    int64_t claim; /* the registration since which its host has listed its UUID; 0 if unknown */
    int64_t failed_at_ms; /* wall time of the first of `failures` */
    int32_t failures;     /* how often it has turned sick since then */
    bool cordoned;
    bool missing;

    /* Derived. */
    bool doubled;          /* see BAR_DUPLICATE */
    bool has_namesake;     /* another host lists its UUID, or once did */
    bool shares_hardware;  /* it has a parent, a child, or shares an IOMMU group */
    uint16_t parent_index; /* its own index if it has no listed parent */
    uint16_t group_index;  /* the first device of its IOMMU group; its own unless exclusive */
    int32_t illegal_holders;
    int32_t lifted_holders; /* booked, but left out of `use` while something is tried */
    uint64_t fixed_reads;   /* the part of `reads` that is of its inventory */
    uint64_t card_sets;     /* bit n: it is in the host's set n */
    uint64_t spared_for;    /* as the host's */
    int32_t appeal;         /* placement's, while it seeks a place in the future */
    struct host *host;
    uint64_t id_hash; /* spares most comparisons a visit to the string */
    RB_ENTRY(device) by_uuid;
};

/* The memory that shares can have. */
static inline int64_t device_share_mib(const struct device *device)
{
    return device->memory_mib - device->memory_reserved_mib;
}

/* Whether a device in this mode is given out as the places of its profiles. */
static inline bool sharing_has_places(enum sharing sharing)
{
    return sharing == SHARING_MIG || sharing == SHARING_VGPU;
}

struct places {
    const struct mig_place *items; /* smallest first */
    size_t count;
};

/* The device's mode must have places. */
__attribute__((pure)) struct places device_places(const struct device *device);

/* As vgpu_ceiling, within the device's cap on slots. */
int32_t device_most_vgpus(const struct device *device, uint32_t mask);

/* Whether the device, used as in `use`, has room for one more holder. Bars are not considered. */
static inline bool device_has_room(const struct device *device, const struct card_use *use,
                                   const struct share *share)
{
    if (device->sharing == SHARING_EXCLUSIVE)
        return use->holders == 0;
    if (device->sharing == SHARING_MIG)
        return !(use->mig_mask & share->mig_mask);
    if (device->sharing == SHARING_VGPU)
        return use->holders < device_most_vgpus(device, use->mig_mask | share->mig_mask);
    if (device->slots && use->holders >= device->slots)
        return false;
    if (device->sharing == SHARING_UNLIMITED)
        return true;
    return use->memory_mib + share->memory_mib <= device_share_mib(device) &&
           use->cores_percent + share->cores_percent <= CARD_CORES && !use->sole_holders &&
           (share->cores_percent < CARD_CORES || use->holders == 0);
}

/* Whether it is unbarred and has room for some holder. */
static inline bool device_is_open(const struct device *device)
{
    return !device->bar && device_has_room(device, &device->use, &(struct share){.memory_mib = 1});
}

static inline void card_use_add(struct card_use *use, const struct share *share)
{
    use->memory_mib += share->memory_mib;
    use->cores_percent += share->cores_percent;
    use->mig_mask |= share->mig_mask;
    use->holders++;
    use->sole_holders += share->cores_percent == CARD_CORES;
}

static inline void card_use_remove(struct card_use *use, const struct share *share)
{
    use->memory_mib -= share->memory_mib;
    use->cores_percent -= share->cores_percent;
    use->mig_mask &= ~share->mig_mask;
    use->holders--;
    use->sole_holders -= share->cores_percent == CARD_CORES;
}

/* Whether it is booked, and its host has attached it to a guest that is not a holder's. */
bool device_is_contested(const struct device *device);
/* The cause of BAR_UNKNOWN_HOLDER, which an earlier bar may hide. */
bool device_has_unknown_holder(const struct device *device);

/* How full the device is with `use`, from 0 to `scale`. */
int64_t device_fill(const struct device *device, const struct card_use *use, int64_t scale);

/* Rewrites a PCI address as sysfs spells it: "00000000:0B:00.0" and "0b:00.0" become
 * "0000:0b:00.0". False if it is none. */
enum {
    PCI_ADDRESS_SIZE = 20
};
bool pci_address_normalize(const char *text, char address[PCI_ADDRESS_SIZE]);
/* The same for what a user gives in place of an id, which may also be libvirt's "pci_0000_0b_00_0",
 * begin with "pci@", "pci-" or "PCI:", or leave out function 0. */
bool pci_address_read(const char *text, char address[PCI_ADDRESS_SIZE]);
/* Both normalise in place, as a record's check does. The text may be NULL. */
bool pci_address_settle(const char **text, struct arena *arena, const char *field,
                        struct status *status);
bool pci_addresses_settle(struct names *addresses, struct arena *arena, const char *field,
                          struct status *status);

/* Whether its id is a UUID that begins with "GPU-" or "MIG-", which names it on any host, in any
 * letter case. A short id such as "gpu-0" is a host's own. */
bool device_has_uuid(const struct device *device);

/* record_check prepares a device's places too. */
extern const struct record_type device_record;

/* Whether devices of the type count towards quotas of cards and card-hours. */
bool device_type_is_metered(const char *type);

static inline bool device_is_cordoned_for_good(const struct device *device)
{
    return device->cordoned && !device->maintenance.has_begun;
}

/* Whether it stays in the books, as missing, when its host no longer lists it. */
static inline bool device_is_remembered(const struct device *device)
{
    return device->use.holders || device->cordoned || device->window.until_ms;
}

#endif
