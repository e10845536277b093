/* Where and when a request could start soonest.
 *
 * Hosts are taken in the order of the earliest time that the outlook allows, and each is judged as
 * it will be then, and again at each later end of a lease, until those seen can take all instances.
 * If no time will do, the nearest hosts are judged with everybody gone. The holders that cannot be
 * put back beside the request are then the ones in its way. */
#ifndef BERTH_PLACEMENT_TIME_SOONEST_H
#define BERTH_PLACEMENT_TIME_SOONEST_H

#include "placement/engine.h"

struct seeking {
    struct placer *placer;
    const struct request *request;
    struct terms terms; /* what it overlooks */
    int64_t from_ms;
    int64_t length_ms; /* 0: the request's lease. TIME_NEVER: no end. */
    int64_t loan_ms;
    int64_t before_ms; /* if not 0, only a time before this is of interest */
    /* Its place until now, which it leaves only for a better one. It must be suspended. */
    const struct promise *old;
    bool only_changed; /* no host but the changed and the old ones can have anything to offer */
    int64_t visits;    /* to hosts, which it counts down. Once they run out it settles for less. */
    struct arena *arena;
    struct status *status;
};

/* Fills in all of the promise but its name. Fails with STATUS_NO_FIT and no reason if it finds no
 * place, and otherwise as placer_decide does. */
bool soonest_find(struct seeking *seeking, struct promise *found);

/* Whether it would fit if nobody held anything. If not, STATUS_NO_FIT has the reason. */
bool soonest_ever(struct placer *placer, const struct request *request, struct status *status);

/* The same without what is cordoned, faulty or due for maintenance, and without a reason. */
bool soonest_on_open_hosts(struct placer *placer, const struct request *request,
                           struct status *status);
/* soonest_ever, after that has said no. With a yes, the status tells what is closed. */
bool soonest_on_closed_hosts(struct placer *placer, const struct request *request,
                             struct status *status);

/* Whether a promise that has a time can be kept where it is. Fails as placer_check does. */
bool soonest_holds(struct placer *placer, struct promise *promise, struct terms terms,
                   struct status *status);

/* Appends "a, b and 3 more, which have no lease". While the placer is discreet it names only those
 * of the project. */
void say_blockers(char *reason, const struct placer *placer, const struct names *blockers,
                  const char *project);

#endif
