#include "placement/prospect.h"

#include "placement/time/soonest.h"

const char *const prospect_names[PROSPECT_COUNT] = {"fits", "busy", "closed", "never"};

bool prospect_of(struct placer *placer, const struct request *request, enum prospect *prospect,
                 struct status *status)
{
    struct arena arena = {0};
    struct placements placements;
    bool fits = placer_decide(placer, request, &arena, &placements, status);
    arena_clear(&arena);
    if (fits)
        *prospect = PROSPECT_FITS;
    else if (status->code == STATUS_NO_FIT && soonest_on_open_hosts(placer, request, status))
        *prospect = PROSPECT_BUSY;
    else if (status->code == STATUS_NO_FIT && soonest_on_closed_hosts(placer, request, status))
        *prospect = PROSPECT_CLOSED;
    else if (status->code == STATUS_NO_FIT)
        *prospect = PROSPECT_NEVER;
    else
        return false;
    return true;
}
