/* What the steps of one discovery share. */
#ifndef BERTH_DISCOVERY_ROUND_H
#define BERTH_DISCOVERY_ROUND_H

#include "discovery/sysfs.h"
#include "discovery/tool.h"
#include "model/host.h"

struct round {
    struct host *host;
    struct sysfs sysfs; /* empty unless `has_sysfs` */
    bool has_sysfs;
    const struct patience *patience;
    struct names *problems; /* in the host's arena */
};

/* Notes what went wrong, where discovery can go on without it. */
static inline void round_note(struct round *round, const struct status *problem)
{
    names_add(round->problems, &round->host->arena, problem->detail);
}

#endif
