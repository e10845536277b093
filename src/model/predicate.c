#include "model/predicate.h"

#include "model/text.h"

const struct predicate predicates[] = {
    {"quota", "quota forbids it", "the project stays within its quota and its budget"},
    {"booking", "no room in the booking", "a booking that it draws on has begun, and has room"},
    {"hosts", "host is excluded", "the request allows the host"},
    {"labels", "labels do not match", "the host has the labels needed, and none excluded"},
    {"group", "would break its group", "a group is kept together or apart, as it asks"},
    {"zone", "wrong zone", "the host is in the zone asked for"},
    {"tenancy", "host is for others", "the host is not set aside for other projects or platforms"},
    {"resource", "a resource is short", "enough of each counted resource is left"},
    {"host_state", "host is closed", "the host takes new work"},
    {"devices", "too few such cards", "the host has enough cards of that kind, free or not"},
    {"cpu", "too little CPU", "enough CPU is free"},
    {"memory", "too little host memory", "enough host memory is free"},
    {"device_count", "too few cards with room",
     "enough of those cards are large enough and have room"},
    {"assignment", "not all cards at once", "all the cards asked for fit at once"},
    {"vgpu_guest", "vGPUs do not combine", "the vendor lets one guest have these vGPUs together"},
    {"isolation", "cards are inseparable",
     "devices that the hardware cannot separate go to one holder"},
    {"locality", "cards too far apart", "the cards are as close together as asked"},
    {"card_sets", "no free set of cards", "the cards form a set that the host declares"},
    {"device_state", "a card is closed",
     "no card is cordoned, listed twice or used without an allocation"},
    {"unhealthy", "a card is faulty", "no card is unhealthy or missing"},
    {"timed_cordon", "maintenance is due", "no maintenance begins before the lease ends"},
    {"kept", "kept for others", "nothing is taken that is kept for a waiter or a booking"},
    {"instances", "not all instances fit", NULL},
    {"search_limit", "not examined", NULL},
    {"amend", "does not fit in place", NULL},
    {"queue", "cannot wait", NULL},
    {0},
};

const struct predicate *predicate_find(const char *name)
{
    for (const struct predicate *predicate = predicates; predicate->name; predicate++)
        if (text_equal(predicate->name, name))
            return predicate;
    return NULL;
}

const char *predicate_failure(const char *name, size_t hosts)
{
    const struct predicate *predicate = predicate_find(name);
    if (!hosts && text_equal(name, "hosts"))
        return "no hosts";
    return predicate ? predicate->failure : NULL;
}
