/* Sorts a fleet's hosts into classes of equal hardware and equal free state, and keeps them so. */
#ifndef BERTH_PLACEMENT_CLASSES_H
#define BERTH_PLACEMENT_CLASSES_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "model/fleet.h"

/* A value that someone computed for a class. It is zeroed when the class is born. */
struct class_memo {
    uint64_t epoch;
    int64_t value;
};

/* The memory of a class that has lost its last member is used again, but stays valid. */
struct host_class {
    uint64_t born; /* rises with each new class; 0 once it has no members */
    struct digest key;
    struct host *first; /* by name */
    int64_t cpu_milli_free;
    int64_t memory_mib_free;
    uint16_t open_devices[SHARING_COUNT]; /* unbarred, with room for some holder */
    int32_t most_cores_free;              /* on any open `hami` card */
    int64_t most_share_mib_free;
    size_t member_count;
    struct class_memo scorer_memo; /* for `pack` or a baseline, through `host->member_of` */
    struct class_memo scan_memo;
    RB_HEAD(member_tree, host) members;
    TAILQ_ENTRY(host_class) by_age;
    UT_hash_handle hh;
};

struct classes {
    struct fleet *fleet;
    TAILQ_HEAD(class_list, host_class) living; /* oldest first */
    struct class_list spare;
    struct host_class *by_key;
    size_t count;
    uint64_t last_born;
    bool has_strays; /* hosts that are in no class (`member_of` is NULL) for lack of memory */
};

/* Becomes the fleet's watcher. */
void classes_init(struct classes *classes, struct fleet *fleet);
void classes_clear(struct classes *classes);

/* Whether every host is in a class, after another try at any strays. */
bool classes_complete(struct classes *classes);

/* False only if no member can take the request. It spares most classes of a busy fleet a look at
 * their cards. */
static inline bool class_may_fit(const struct host_class *class, const struct request *request)
{
    if ((request->cpu_milli && request->cpu_milli > class->cpu_milli_free) ||
        (request->memory_mib && request->memory_mib > class->memory_mib_free))
        return false;
    for (size_t i = 0; i < request->entry_count; i++) {
        const struct entry *entry = &request->entries[i];
        if (entry->count > class->open_devices[entry->sharing] ||
            entry->memory_mib > class->most_share_mib_free ||
            entry->cores_percent > class->most_cores_free)
            return false;
    }
    return true;
}

/* In the order of their names. */
struct host *class_next_member(const struct host *member);

#endif
