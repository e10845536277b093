/* Reading a ranking. */
#include <stdlib.h>

#include "library/objects.h"

static const struct candidate *candidate_at(const berth_ranking *ranking, size_t place)
{
    static const struct candidate none;
    return place < ranking->report.candidate_count ? &ranking->report.candidates[place] : &none;
}

static const struct rejection *rejection_at(const berth_ranking *ranking, size_t index)
{
    static const struct rejection none;
    return index < ranking->report.rejection_count ? &ranking->report.rejections[index] : &none;
}

void berth_ranking_free(berth_ranking *ranking)
{
    if (ranking)
        arena_clear(&ranking->report.arena);
    free(ranking);
}

const char *berth_ranking_host(const berth_ranking *ranking, size_t place)
{
    return candidate_at(ranking, place)->placement.host_name;
}

double berth_ranking_score(const berth_ranking *ranking, size_t place)
{
    return candidate_at(ranking, place)->score;
}

const char *berth_ranking_device(const berth_ranking *ranking, size_t place, size_t index)
{
    const struct placement *placement = &candidate_at(ranking, place)->placement;
    return index < placement->grant_count ? placement->grants[index].device_id : NULL;
}

const char *berth_ranking_rejection(const berth_ranking *ranking, size_t index)
{
    return rejection_at(ranking, index)->predicate;
}

size_t berth_ranking_rejected_hosts(const berth_ranking *ranking, size_t index)
{
    return rejection_at(ranking, index)->hosts;
}

const char *berth_ranking_rejection_example(const berth_ranking *ranking, size_t index)
{
    return rejection_at(ranking, index)->example;
}
