#include "placement/pack/kinds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void kinds_clear(struct kinds *kinds)
{
    for (size_t i = 0; i < kinds->count; i++)
        free(kinds->items[i]);
    *kinds = (struct kinds){0};
}

static size_t slot_of(const struct kinds *kinds, uint64_t key)
{
    size_t slot = key % KIND_SLOTS;
    while (kinds->slots[slot] && kinds->slots[slot]->key != key)
        slot = (slot + 1) % KIND_SLOTS;
    return slot;
}

struct kind *kinds_find(const struct kinds *kinds, uint64_t key)
{
    return kinds->slots[slot_of(kinds, key)];
}

struct kind *kinds_enter(struct kinds *kinds, uint64_t key)
{
    struct kind **slot = &kinds->slots[slot_of(kinds, key)];
    if (*slot || kinds->count == KIND_LIMIT || !(*slot = calloc(1, sizeof **slot)))
        return *slot;
    (*slot)->key = key;
    prices_init(&(*slot)->prices);
    size_t at = kinds->count++;
    for (; at > 0 && kinds->items[at - 1]->key > key; at--)
        kinds->items[at] = kinds->items[at - 1];
    return kinds->items[at] = *slot;
}

void kinds_prune(struct kinds *kinds)
{
    size_t count = 0;
    memset(kinds->slots, 0, sizeof kinds->slots);
    for (size_t i = 0; i < kinds->count; i++) {
        struct kind *kind = kinds->items[i];
        if (kind->census.sample)
            kinds->slots[slot_of(kinds, kind->key)] = kinds->items[count++] = kind;
        else
            free(kind);
    }
    kinds->count = count;
}

int card_grade(int64_t memory_mib)
{
    return memory_mib > 0 ? (int)lround(4 * log2((double)memory_mib)) : 0;
}

struct stock *stocks_find(struct stocks *stocks, const struct device *device)
{
    for (size_t i = 0; i < stocks->count; i++)
        if (stocks->items[i].sample->kind == device->kind)
            return &stocks->items[i];
    return NULL;
}

void stock_add(struct stock *stock, int level, int32_t cards)
{
    const struct kind *kind = stock->kind;
    stock->whole += level == LEVEL_WHOLE ? cards : 0;
    stock->levels += level * cards;
    stock->price +=
        cards * (kind && kind->is_wanted ? kind->prices.of_level[level] : price_unlearned(level));
}

void stocks_count(struct stocks *stocks, const struct kinds *kinds, const struct host *host)
{
    stocks->count = 0;
    for (size_t i = 0; i < host->device_count;) {
        const struct device *device = &host->devices[host->order[i]];
        i += device->run;
        struct stock *stock = stocks_find(stocks, device);
        if (!stock && stocks->count == STOCK_LIMIT)
            continue;
        if (!stock) {
            stock = &stocks->items[stocks->count++];
            *stock = (struct stock){.sample = device, .kind = kinds_find(kinds, device->kind)};
        }
        stock->cards += device->run;
        if (!device->bar)
            stock_add(stock, level_left(device, &device->use), device->run);
    }
}

struct room stock_room(const struct stock *stock, int64_t cpu_milli, int64_t memory_mib)
{
    return (struct room){.usable = (float)stock->price / PRICE_WHOLE,
                         .whole = (float)stock->whole,
                         .cpu_milli = cpu_milli > 0 ? (float)cpu_milli : 0,
                         .memory_mib = memory_mib > 0 ? (float)memory_mib : 0};
}
