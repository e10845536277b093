#include "placement/classes.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const struct host *a, const struct host *b)
{
    return strcmp(a->name, b->name);
}

RB_PROTOTYPE(member_tree, host, by_class, compare_names)
// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot know the tree's invariants
RB_GENERATE(member_tree, host, by_class, compare_names)

struct host *class_next_member(const struct host *member)
{
    return RB_NEXT(member_tree, NULL, (struct host *)member);
}

static void sum_up_room(struct host_class *class, const struct host *host)
{
    const struct share smallest = {.memory_mib = 1};
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        if (device->bar || !device_has_room(device, &device->use, &smallest))
            continue;
        class->open_devices[device->sharing]++;
        if (device->sharing != SHARING_HAMI)
            continue;
        int64_t free_mib = device_share_mib(device) - device->use.memory_mib;
        int32_t free_cores = CARD_CORES - device->use.cores_percent;
        if (free_mib > class->most_share_mib_free)
            class->most_share_mib_free = free_mib;
        if (free_cores > class->most_cores_free)
            class->most_cores_free = free_cores;
    }
}

static struct host_class *new_class(struct classes *classes, const struct host *host)
{
    struct host_class *class = TAILQ_FIRST(&classes->spare);
    if (class)
        TAILQ_REMOVE(&classes->spare, class, by_age);
    else if (!(class = malloc(sizeof *class)))
        return NULL;
    *class = (struct host_class){.key = host->class_key,
                                 .cpu_milli_free = host->cpu_milli_free,
                                 .memory_mib_free = host->memory_mib_free};
    HASH_ADD_BYHASHVALUE(hh, classes->by_key, key, sizeof class->key, (unsigned)class->key.low,
                         class);
    if (!class->hh.tbl) {
        TAILQ_INSERT_HEAD(&classes->spare, class, by_age);
        return NULL;
    }
    sum_up_room(class, host);
    class->born = ++classes->last_born;
    TAILQ_INSERT_TAIL(&classes->living, class, by_age);
    classes->count++;
    return class;
}

static void leave(void *context, struct host *host)
{
    struct classes *classes = context;
    struct host_class *class = host->member_of;
    if (!class)
        return;
    host->member_of = NULL;
    if (class->first == host)
        class->first = class_next_member(host);
    RB_REMOVE(member_tree, &class->members, host);
    if (--class->member_count > 0)
        return;
    class->born = 0;
    HASH_DEL(classes->by_key, class);
    TAILQ_REMOVE(&classes->living, class, by_age);
    TAILQ_INSERT_HEAD(&classes->spare, class, by_age);
    classes->count--;
}

static void join(void *context, struct host *host)
{
    struct classes *classes = context;
    if (host->member_of && digest_equal(host->member_of->key, host->class_key))
        return;
    leave(classes, host);
    struct host_class *class;
    HASH_FIND_BYHASHVALUE(hh, classes->by_key, &host->class_key, sizeof host->class_key,
                          (unsigned)host->class_key.low, class);
    if (!class && !(class = new_class(classes, host))) {
        classes->has_strays = true;
        return;
    }
    host->member_of = class;
    class->member_count++;
    RB_INSERT(member_tree, &class->members, host);
    if (!class->first || compare_names(host, class->first) < 0)
        class->first = host;
}

bool classes_complete(struct classes *classes)
{
    if (!classes->has_strays)
        return true;
    classes->has_strays = false;
    for (struct host *host = fleet_host_after(classes->fleet, NULL); host;
         host = fleet_next_host(host))
        join(classes, host);
    return !classes->has_strays;
}

void classes_init(struct classes *classes, struct fleet *fleet)
{
    *classes = (struct classes){.fleet = fleet, .has_strays = true};
    TAILQ_INIT(&classes->living);
    TAILQ_INIT(&classes->spare);
    fleet->watcher = (struct fleet_watcher){join, leave, classes};
    classes_complete(classes);
}

void classes_clear(struct classes *classes)
{
    classes->fleet->watcher = (struct fleet_watcher){0};
    for (struct host *host = fleet_host_after(classes->fleet, NULL); host;
         host = fleet_next_host(host))
        host->member_of = NULL;
    HASH_CLEAR(hh, classes->by_key);
    TAILQ_CONCAT(&classes->spare, &classes->living, by_age);
    for (struct host_class *class = TAILQ_FIRST(&classes->spare), *next; class; class = next) {
        next = TAILQ_NEXT(class, by_age);
        free(class);
    }
}
