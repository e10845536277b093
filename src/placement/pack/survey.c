/* 1. Count each kind's cards by the room left on them.
 * 2. Find the kinds that serve each demand, and from that each kind's prices and wants.
 * 3. Count how often each want still fits in the fleet.
 * 4. Weigh each demand by how common it is and how little room is left for it. */
#include "placement/pack/survey.h"

#include <limits.h>
#include <math.h>

#include "model/limits.h"

/* A demand for which no room is left counts this many times one that can use all of it. */
static const double most_urgency = 100;

/* What the hosts of one class have free of one kind. */
struct supply {
    struct kind *kind;
    int64_t hosts;
    struct room room;
};

struct survey {
    struct outlook *outlook;
    const struct mix *mix;
    struct need *needs; /* a row of the mix's demands for each kind */
    uint8_t *levels;    /* likewise: level_asked */
    struct supply *supplies;
    size_t supply_count;
    int64_t idle_gpus; /* on hosts that have several */
    int64_t scattered_gpus;
    struct arena arena;
    double free_cards;
    double mean_shared_mib;
    double serving_cards[MIX_DEMAND_LIMIT]; /* free, of the kinds that serve each demand */
};

static void count_cards(struct outlook *outlook, const struct host *host, int64_t hosts)
{
    for (size_t i = 0; i < host->device_count;) {
        const struct device *device = &host->devices[host->order[i]];
        i += device->run;
        outlook->cards += hosts * device->run;
        struct kind *kind = kinds_enter(&outlook->kinds, device->kind);
        if (!kind)
            continue;
        int level = device->bar || !host_is_open(host) ? 0 : level_left(device, &device->use);
        kind->census.sample = device;
        kind->census.card_count += hosts * device->run;
        kind->census.cards[level] += hosts * device->run;
        kind->census.free_levels += hosts * device->run * level;
    }
}

static void note_capacity(struct census *census, const struct host *host, int32_t cards)
{
    census->most_cards = (int32_t)amount_max(census->most_cards, cards);
    census->most_cpu_milli =
        amount_max(census->most_cpu_milli, host->cpu_milli_free + host->cpu_milli_allocated);
    census->most_memory_mib =
        amount_max(census->most_memory_mib, host->memory_mib_free + host->memory_mib_allocated);
}

static void note_supply(struct survey *survey, const struct host_class *class,
                        const struct stock *stock)
{
    int64_t hosts = (int64_t) class->member_count;
    if (stock->cards > 1 && stock->sample->is_gpu) {
        survey->idle_gpus += hosts * stock->whole;
        survey->scattered_gpus += stock->whole < stock->cards ? hosts * stock->whole : 0;
    }
    struct supply *supplies =
        arena_grow(&survey->arena, survey->supplies, survey->supply_count, sizeof *supplies);
    if (!supplies)
        return;
    survey->supplies = supplies;
    supplies[survey->supply_count++] = (struct supply){
        stock->kind, hosts, stock_room(stock, class->cpu_milli_free, class->memory_mib_free)};
}

static void count_class(struct survey *survey, const struct host_class *class)
{
    count_cards(survey->outlook, class->first, (int64_t) class->member_count);
    struct stocks stocks;
    stocks_count(&stocks, &survey->outlook->kinds, class->first);
    for (struct stock *stock = stocks.items; stock < stocks.items + stocks.count; stock++) {
        if (!stock->kind)
            continue;
        note_capacity(&stock->kind->census, class->first, stock->cards);
        if (stock->price > 0 && host_is_open(class->first))
            note_supply(survey, class, stock);
    }
}

/* The only walk over the fleet, so room is still valued at the previous prices. */
static void take_census(struct survey *survey, const struct classes *classes)
{
    struct outlook *outlook = survey->outlook;
    for (size_t i = 0; i < outlook->kinds.count; i++)
        outlook->kinds.items[i]->census = (struct census){0};
    outlook->cards = 0;
    struct host_class *batch[CLASS_BATCH_SIZE];
    for (size_t at = 0, count; (count = classes_gather(classes, NULL, &at, batch));)
        for (size_t i = 0; i < count; i++)
            count_class(survey, batch[i]);
    outlook->scattered = (double)survey->scattered_gpus / (double)(survey->idle_gpus + 1);
    kinds_prune(&outlook->kinds);
    for (size_t i = 0; i < outlook->kinds.count; i++)
        outlook->kinds.items[i]->is_wanted = false;
}

static void compare_sizes(struct survey *survey)
{
    struct outlook *outlook = survey->outlook;
    int lowest_grade = INT_MAX, highest_grade = 0;
    double cards = 0, memory_mib = 0;
    outlook->idle_large_cards = 0;
    for (size_t i = 0; i < outlook->kinds.count; i++) {
        struct kind *kind = outlook->kinds.items[i];
        const struct device *device = kind->census.sample;
        kind->grade = card_grade(device->memory_mib);
        if (device->sharing != SHARING_HAMI || device->memory_mib == 0)
            continue;
        cards += (double)kind->census.card_count;
        memory_mib += (double)(kind->census.card_count * device->memory_mib);
        if (!device->is_gpu)
            continue;
        if (kind->grade < lowest_grade)
            lowest_grade = kind->grade;
        if (kind->grade > highest_grade) {
            highest_grade = kind->grade;
            outlook->idle_large_cards = 0;
        }
        if (kind->grade == highest_grade)
            outlook->idle_large_cards += kind->census.cards[LEVEL_WHOLE];
    }
    if (lowest_grade == highest_grade)
        outlook->idle_large_cards = 0;
    survey->mean_shared_mib = memory_mib / fmax(cards, 1);
}

/* A demand that not even an idle host could meet must not steer the rest. */
static int level_served(const struct demand *demand, const struct census *census)
{
    if (demand->entry.count > census->most_cards ||
        demand->cpu_milli > (double)census->most_cpu_milli ||
        demand->memory_mib > (double)census->most_memory_mib)
        return 0;
    return level_asked(&demand->entry, census->sample);
}

static void match_demands(struct survey *survey, struct kind *kind, size_t row)
{
    double free_cards = (double)kind->census.free_levels / LEVEL_WHOLE;
    survey->free_cards += free_cards;
    for (size_t i = 0; i < survey->mix->count; i++) {
        const struct demand *demand = survey->mix->demands[i];
        int level = level_served(demand, &kind->census);
        if (level == 0)
            continue;
        kind->is_wanted = true;
        survey->serving_cards[i] += free_cards;
        survey->levels[row + i] = (uint8_t)level;
        /* A share stands for its part of a card that is filled with its like. */
        int sharers = LEVEL_WHOLE / level;
        survey->needs[row + i] = (struct need){.count = demand->count,
                                               .cards = (float)demand->entry.count / (float)sharers,
                                               .cpu_milli = (float)demand->cpu_milli,
                                               .memory_mib = (float)demand->memory_mib};
    }
    wants_gather(&kind->wants, survey->needs + row, survey->mix->count);
}

/* A demand is spread over the kinds that serve it, in proportion to their free cards. */
static void price_levels(const struct survey *survey, struct kind *kind, size_t row)
{
    if (!kind->is_wanted || kind->census.sample->sharing != SHARING_HAMI)
        return;
    double asked[LEVEL_COUNT] = {0};
    for (size_t i = 0; i < survey->mix->count; i++)
        asked[survey->levels[row + i]] += survey->needs[row + i].count *
                                          survey->mix->demands[i]->entry.count *
                                          (survey->free_cards + 1) / (survey->serving_cards[i] + 1);
    prices_solve(&kind->prices, kind->census.cards, asked);
}

static void count_fits(const struct survey *survey)
{
    for (size_t i = 0; i < survey->supply_count; i++) {
        const struct supply *supply = &survey->supplies[i];
        if (supply->kind->is_wanted)
            wants_count_fits(&supply->kind->wants, &supply->room, supply->hosts,
                             supply->kind->census.fits);
    }
}

/* 0 if no kind serves the demand. */
static double weigh_demand(const struct survey *survey, size_t index)
{
    const struct kinds *kinds = &survey->outlook->kinds;
    double count = 0, cards_within_reach = 0;
    for (size_t i = 0; i < kinds->count; i++) {
        const struct need *need = &survey->needs[i * survey->mix->count + index];
        if (need->count == 0)
            continue;
        count = need->count;
        cards_within_reach += (double)kinds->items[i]->census.fits[need->want] *
                              kinds->items[i]->wants.cards[need->want];
    }
    /* A request for several cards is the hardest to make room for later. */
    count *= sqrt(survey->mix->demands[index]->entry.count);
    return count / (cards_within_reach / fmax(survey->free_cards, 1) + 1 / most_urgency);
}

static void weigh_wants(const struct survey *survey)
{
    const struct kinds *kinds = &survey->outlook->kinds;
    size_t count = survey->mix->count;
    double weights[MIX_DEMAND_LIMIT], total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i] = weigh_demand(survey, i);
    for (size_t k = 0; k < kinds->count; k++) {
        struct kind *kind = kinds->items[k];
        const struct need *needs = survey->needs + k * count;
        for (size_t i = 0; i < count; i++) {
            if (needs[i].count == 0)
                continue;
            /* To shares of a fixed size, a card is worth as much as it has memory. */
            double size = survey->mix->demands[i]->entry.memory_mib
                              ? (double)kind->census.sample->memory_mib / survey->mean_shared_mib
                              : 1;
            kind->wants.weight[needs[i].want] += (float)(size * weights[i] / total);
        }
    }
}

void survey_fleet(struct outlook *outlook, const struct classes *classes, const struct mix *mix)
{
    const struct kinds *kinds = &outlook->kinds;
    struct survey survey = {.outlook = outlook, .mix = mix};
    outlook->serial++;
    take_census(&survey, classes);
    compare_sizes(&survey);
    survey.needs = arena_array(&survey.arena, kinds->count * mix->count, sizeof *survey.needs);
    survey.levels = arena_array(&survey.arena, kinds->count * mix->count, sizeof *survey.levels);
    if (mix->count > 0 && kinds->count > 0 && !survey.arena.failed) {
        for (size_t i = 0; i < kinds->count; i++)
            match_demands(&survey, kinds->items[i], i * mix->count);
        for (size_t i = 0; i < kinds->count; i++)
            price_levels(&survey, kinds->items[i], i * mix->count);
        count_fits(&survey);
        weigh_wants(&survey);
    }
    arena_clear(&survey.arena);
}
