/* `pack` takes the smallest card that serves, and among those the choice by which a host loses the
 * least worth to the requests that are likely to follow. docs/packing.md explains the parts. */
#include "placement/pack/pack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "placement/pack/survey.h"

enum {
    POINTS_PER_CARD = 10,
    COST_LIMIT = 3000 /* cards, which with the highest grade keeps a score in range */
};

enum {
    SURVEYS_PER_FILLING = 8,  /* of the whole fleet */
    LEAST_SURVEY_GAP = 16,    /* cards asked for */
    CLASSES_PER_REQUEST = 16, /* a survey is paid for by the requests before it */
    WARM_AFTER = 128,         /* cards asked for */
    LEAST_HALF_LIFE = 1000    /* cards asked for */
};

/* Free cards are worth more on one host, where a large request can use them, and the more so when
 * few idle hosts are left. */
static const double togetherness = 0.022;
static const double togetherness_if_scattered = 0.04;
static const float unwanted_weight = 0.25F;
static const double tightness = 0.001;

/* The cost of a larger card, in cards for each grade. The first outweighs all else. */
static const double strict_grade_cost = 50;
static const double lenient_grade_cost = 0.01;

struct pack {
    const struct classes *classes;
    uint64_t epoch;     /* rises with each survey; never 0, which a new class's memo has */
    uint64_t last_born; /* the newest class whose kinds of card have been looked at */
    bool has_new_kinds;
    bool is_lenient; /* see take_pick */
    int64_t asked;   /* cards, up to the last survey; a request without any counts as one */
    int64_t asked_since;
    struct outlook outlook;
    struct mix mix;
};

struct pack *pack_new(const struct classes *classes)
{
    struct pack *pack = calloc(1, sizeof *pack);
    if (pack) {
        pack->classes = classes;
        pack->epoch = 1;
    }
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

static void look_for_new_kinds(struct pack *pack)
{
    const struct kinds *kinds = &pack->outlook.kinds;
    const struct host_class *class;
    TAILQ_FOREACH_REVERSE(class, &pack->classes->living, class_list, by_age) {
        if (class->born <= pack->last_born || pack->has_new_kinds || kinds->count == KIND_LIMIT)
            break;
        for (size_t i = 0; i < class->first->device_count; i++)
            pack->has_new_kinds |= !kinds_find(kinds, class->first->devices[i].kind);
    }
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
    if (pack->asked_since * CLASSES_PER_REQUEST < (int64_t)pack->classes->count)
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
    mix_forget(&pack->mix, exp2(-fmin((double)pack->asked_since / half_life, 0.5)));
    pack->asked += pack->asked_since;
    pack->asked_since = 0;
    pack->has_new_kinds = false;
    pack->is_lenient =
        pack->asked >= WARM_AFTER && pack->outlook.idle_large_cards > survey_gap(pack);
    pack->epoch++;
    return true;
}

static float part_left(float left, int64_t whole)
{
    return whole > 0 ? left / (float)whole : 1;
}

/* Where no demand is known, each GPU is expected to need an equal part of its host. */
static float unwanted_worth(const struct stock *stock, const struct room *room)
{
    const struct host *host = stock->sample->host;
    float part =
        fminf(part_left(room->cpu_milli, host->cpu_milli_free + host->cpu_milli_allocated),
              part_left(room->memory_mib, host->memory_mib_free + host->memory_mib_allocated));
    float served = stock->sample->is_gpu ? part * (float)stock->cards : room->usable;
    return unwanted_weight * want_worth(room->usable, served);
}

static double worth_of(const struct stocks *stocks, int64_t cpu_milli, int64_t memory_mib)
{
    double worth = 0;
    for (const struct stock *stock = stocks->items; stock < stocks->items + stocks->count;
         stock++) {
        if (stock->price == 0)
            continue;
        struct room room = stock_room(stock, cpu_milli, memory_mib);
        worth += stock->kind && stock->kind->is_wanted ? wants_worth(&stock->kind->wants, &room)
                                                       : unwanted_worth(stock, &room);
    }
    return worth;
}

static double worth_before(const struct pack *pack, const struct host *host,
                           const struct stocks *stocks)
{
    struct class_memo own = {0};
    struct class_memo *memo = host->member_of ? &host->member_of->scorer_memo : &own;
    double worth;
    if (memo->epoch != pack->epoch) {
        worth = worth_of(stocks, host->cpu_milli_free, host->memory_mib_free);
        memo->epoch = pack->epoch;
        memcpy(&memo->value, &worth, sizeof worth);
    }
    memcpy(&worth, &memo->value, sizeof worth);
    return worth;
}

/* What a choice takes besides worth, in whole numbers that do not depend on the picks' order. */
struct taking {
    int64_t strict_grades;
    int64_t lenient_grades;
    int64_t levels_before;
    int64_t breakup;  /* the fall in the square of the free levels */
    int64_t crowding; /* holders of cards that never fill */
};

static void change_level(struct stocks *stocks, const struct device *device, int before, int after,
                         struct taking *taking)
{
    struct stock *stock = stocks_find(stocks, device);
    if (!stock)
        return;
    taking->breakup += (int64_t)stock->levels * stock->levels;
    stock_add(stock, before, -1);
    stock_add(stock, after, +1);
    taking->breakup -= (int64_t)stock->levels * stock->levels;
}

/* Taking a function of an idle card costs the use of that card as a whole. */
static void bar_parent(const struct choice *choice, size_t index, struct stocks *stocks,
                       struct taking *taking)
{
    const struct device *devices = choice->host->devices;
    uint16_t device = choice->picks[index].device;
    uint16_t parent = devices[device].parent_index;
    if (parent == device || devices[parent].bar)
        return;
    for (size_t i = 0; i < index; i++)
        if (devices[choice->picks[i].device].parent_index == parent)
            return;
    change_level(stocks, &devices[parent], LEVEL_WHOLE, 0, taking);
}

/* A share in MiB takes as much of any card, and may waste less of a larger one. It is free to go
 * there once the mix is known, and while more of the largest cards are idle than can be taken
 * before the next survey. */
static void take_pick(const struct choice *choice, size_t index, bool is_lenient,
                      struct stocks *stocks, struct taking *taking)
{
    const struct pick *pick = &choice->picks[index];
    const struct device *device = &choice->host->devices[pick->device];
    const struct stock *stock = stocks_find(stocks, device);
    struct card_use use = device->use;
    int level = level_left(device, &use);
    int grade = stock && stock->kind ? stock->kind->grade : card_grade(device->memory_mib);
    if (is_lenient && choice->request->entries[pick->entry].memory_mib)
        taking->lenient_grades += grade;
    else
        taking->strict_grades += grade;
    taking->levels_before += level;
    if (device->sharing == SHARING_UNLIMITED && !device->slots)
        taking->crowding += use.holders;
    /* A barred card, which only an amendment keeps, was not counted as room. A MIG instance that
     * is already cut serves nobody better. */
    if (device->bar || (pick->place && pick->place->instance))
        return;
    for (size_t i = 0; choice->request->share_cards && i < index; i++)
        if (choice->picks[i].device == pick->device)
            card_use_add(&use, &choice->picks[i].share);
    int before = use.holders == device->use.holders ? level : level_left(device, &use);
    card_use_add(&use, &pick->share);
    change_level(stocks, device, before, level_left(device, &use), taking);
    if (choice->host->has_kin)
        bar_parent(choice, index, stocks, taking);
}

/* A request without cards keeps away from free GPUs, as if it took one. */
static int64_t breakup_without_cards(const struct stocks *stocks)
{
    int64_t levels = 0;
    for (size_t i = 0; i < stocks->count; i++)
        levels += stocks->items[i].sample->is_gpu ? stocks->items[i].levels : 0;
    return 2 * levels * LEVEL_WHOLE;
}

static int64_t score(void *context, const struct choice *choice)
{
    const struct pack *pack = context;
    const struct host *host = choice->host;
    struct stocks stocks;
    stocks_count(&stocks, &pack->outlook.kinds, host);
    double cost = worth_before(pack, host, &stocks);

    struct taking taking = {.breakup = choice->pick_count ? 0 : breakup_without_cards(&stocks)};
    for (size_t i = 0; i < choice->pick_count; i++)
        take_pick(choice, i, pack->is_lenient, &stocks, &taking);
    cost -= worth_of(&stocks, host->cpu_milli_free - choice->request->cpu_milli,
                     host->memory_mib_free - choice->request->memory_mib);
    cost += (togetherness + togetherness_if_scattered * pack->outlook.scattered) *
            (double)taking.breakup * (0.5 / (LEVEL_WHOLE * LEVEL_WHOLE));
    cost += (double)taking.levels_before * (tightness / LEVEL_WHOLE) + (double)taking.crowding;
    cost += (double)taking.lenient_grades * lenient_grade_cost;
    if (fabs(cost) > COST_LIMIT)
        cost = copysign(COST_LIMIT, cost);
    if (choice->pick_count)
        cost += (double)taking.strict_grades * strict_grade_cost / (double)choice->pick_count;
    return -(int64_t)(cost * (double)(POINTS_PER_CARD * SCORE_POINT));
}

const struct scorer scorer_pack = {.name = "pack", .tier = TIER_POLICY, .score = score};
