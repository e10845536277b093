/* Seeded numbers that are the same on every machine (SplitMix64). */
#ifndef BERTH_REPLAY_RANDOM_H
#define BERTH_REPLAY_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* From 0 to `bound` - 1. */
static inline size_t random_below(uint64_t *state, size_t bound)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % bound;
}

static inline void random_shuffle(uint64_t *state, uint32_t *items, size_t count)
{
    for (; count > 1; count--) {
        size_t drawn = random_below(state, count);
        uint32_t item = items[drawn];
        items[drawn] = items[count - 1];
        items[count - 1] = item;
    }
}

#endif
