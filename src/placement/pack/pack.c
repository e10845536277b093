/* `pack` takes the smallest card that serves, and among those the choice by which a host loses the
 * least worth to the requests that are likely to follow. docs/packing.md explains the parts. */
#include "placement/pack/pack.h"

#include <math.h>
#include <stdlib.h>

#include "placement/pack/cost.h"

enum {
    POINTS_PER_CARD = 10,
    SURVEYS_PER_FILLING = 8, /* of the whole fleet */
    CLASSES_PER_CARD = 16 /* a survey, and the rescoring after it, wait until they are paid for */
};

/* In cards asked for. */
enum {
    LEAST_SURVEY_GAP = 16,
    WARM_AFTER = 128,
    LEAST_HALF_LIFE = 1000
};

struct pack {
    const struct classes *classes;
    uint64_t last_born; /* the newest class whose kinds of card have been looked at */
    bool has_new_kinds;
    int64_t asked; /* cards, up to the last survey; a request without any counts as one */
    int64_t asked_since;
    struct outlook outlook;
    struct mix mix;
};

struct pack *pack_new(const struct classes *classes)
{
    struct pack *pack = calloc(1, sizeof *pack);
    if (pack)
        pack->classes = classes;
    return pack;
}

void pack_free(struct pack *pack)
{
    if (!pack)
        return;
    kinds_clear(&pack->outlook.kinds);
    mix_clear(&pack->mix);
    free(pack);
}

static bool has_unknown_kind(const struct kinds *kinds, const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++)
        if (!kinds_find(kinds, host->devices[i].kind))
            return true;
    return false;
}

static void look_for_new_kinds(struct pack *pack)
{
    const struct kinds *kinds = &pack->outlook.kinds;
    struct host_class *batch[CLASS_BATCH_SIZE];
    size_t at = classes_born_after(pack->classes, pack->last_born);
    for (size_t count; !pack->has_new_kinds && kinds->count < KIND_LIMIT &&
                       (count = classes_gather(pack->classes, NULL, &at, batch));)
        for (size_t i = 0; i < count; i++)
            pack->has_new_kinds |= has_unknown_kind(kinds, batch[i]->first);
    pack->last_born = pack->classes->last_born;
}

static int64_t survey_gap(const struct pack *pack)
{
    int64_t gap = pack->outlook.cards / SURVEYS_PER_FILLING;
    return gap > LEAST_SURVEY_GAP ? gap : LEAST_SURVEY_GAP;
}

static bool is_survey_due(const struct pack *pack)
{
    if (pack->asked == 0)
        return true;
    if (pack->asked_since * CLASSES_PER_CARD < (int64_t)pack->classes->count)
        return false;
    return pack->has_new_kinds || 2 * pack->asked_since >= pack->asked ||
           pack->asked_since >= survey_gap(pack);
}

bool pack_learn(struct pack *pack, const char *id, const struct request *request)
{
    if (!mix_add(&pack->mix, id, request))
        return false;
    pack->asked_since += request->card_count ? request->card_count * request->instances : 1;
    look_for_new_kinds(pack);
    if (!is_survey_due(pack))
        return false;
    survey_fleet(&pack->outlook, pack->classes, &pack->mix);
    double half_life = fmax((double)pack->outlook.cards, LEAST_HALF_LIFE);
    /* The cap keeps one huge batch from wiping out the mix. */
    mix_forget(&pack->mix, exp2(-fmin((double)pack->asked_since / half_life, 0.5)));
    pack->asked += pack->asked_since;
    pack->asked_since = 0;
    pack->has_new_kinds = false;
    /* Some must still be idle at the next survey, whatever is asked for until then. */
    pack->outlook.can_spare_large_cards =
        pack->asked >= WARM_AFTER && pack->outlook.idle_large_cards > survey_gap(pack);
    return true;
}

static int64_t score(void *context, const struct choice *choice)
{
    const struct pack *pack = context;
    return -(int64_t)(cost_of(&pack->outlook, choice) * (double)(POINTS_PER_CARD * SCORE_POINT));
}

const struct scorer scorer_pack = {.name = "pack", .tier = TIER_POLICY, .score = score};
