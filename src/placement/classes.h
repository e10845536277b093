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

/* In the order of their names. */
struct host *class_next_member(const struct host *member);

#endif
