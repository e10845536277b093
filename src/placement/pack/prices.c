/* Each way to fill a card is a sequence of sizes, and is taken with a likelihood in proportion to
 * the product of their appeals. A round sums over all sequences by dynamic programming, and moves
 * each size's appeal so that as many are placed as are asked for. A level's price is then the
 * logarithm of its sum. */
#include "placement/pack/prices.h"

#include <math.h>

enum {
    ROUNDS = 10,
    USEFUL_LEVEL = 30 /* lesser remainders are not counted as supply */
};

/* Logarithms of the appeal for each level of a size. The cap is the reward for placing it. */
static const double first_appeal = 8.0 / 15;
static const double most_appeal = 10.0 / 15;
/* Prices matter when the fleet is full, so the demand is scaled to just over the supply. */
static const double overload = 1.1;
static const double damping = 0.4;
static const double step_limit = 20;

struct problem {
    double cards[LEVEL_COUNT];
    double asked[LEVEL_COUNT];
    int sizes[LEVEL_COUNT]; /* those asked for, rising, and then LEVEL_COUNT */
};

void prices_init(struct prices *prices)
{
    for (int level = 0; level < LEVEL_COUNT; level++) {
        prices->of_level[level] = PRICE_WHOLE * level / LEVEL_WHOLE;
        prices->appeal[level] = exp(first_appeal * level);
    }
}

/* One more idle card, and one request for it, keep every quotient finite. */
static void pose(struct problem *problem, const int64_t *cards, const double *asked)
{
    double supply = 0, demand = 0;
    int size_count = 0;
    for (int level = 0; level < LEVEL_COUNT; level++) {
        problem->cards[level] = (double)cards[level] + (level == LEVEL_WHOLE);
        problem->asked[level] = asked[level] + (level == LEVEL_WHOLE);
        supply += level >= USEFUL_LEVEL ? level * problem->cards[level] : 0;
        demand += level * problem->asked[level];
        if (level > 0 && problem->asked[level] > 0)
            problem->sizes[size_count++] = level;
    }
    problem->sizes[size_count] = LEVEL_COUNT;
    for (int level = 0; level < LEVEL_COUNT; level++)
        problem->asked[level] *= overload * supply / demand;
}

static void sum_fillings(const struct problem *problem, const double *appeal, double *fillings)
{
    for (int level = 0; level < LEVEL_COUNT; level++) {
        double sum = 1;
        for (const int *size = problem->sizes; *size <= level; size++)
            sum += appeal[*size] * fillings[level - *size];
        fillings[level] = sum;
    }
}

static void adjust_appeals(const struct problem *problem, const double *fillings, double *appeal)
{
    double reaching[LEVEL_COUNT]; /* the weight of the cards that pass through each level */
    for (int level = LEVEL_WHOLE; level >= 0; level--) {
        double sum = problem->cards[level] / fillings[level];
        for (const int *size = problem->sizes; *size <= LEVEL_WHOLE - level; size++)
            sum += appeal[*size] * reaching[level + *size];
        reaching[level] = sum;
    }
    for (const int *size = problem->sizes; *size < LEVEL_COUNT; size++) {
        double placed = 0;
        for (int level = *size; level < LEVEL_COUNT; level++)
            placed += reaching[level] * fillings[level - *size];
        double step = problem->asked[*size] / (placed * appeal[*size]);
        step = fmin(fmax(step, 1 / step_limit), step_limit);
        appeal[*size] = fmin(appeal[*size] * pow(step, damping), exp(most_appeal * *size));
    }
}

void prices_solve(struct prices *prices, const int64_t cards[LEVEL_COUNT],
                  const double asked[LEVEL_COUNT])
{
    struct problem problem;
    double fillings[LEVEL_COUNT];
    pose(&problem, cards, asked);
    sum_fillings(&problem, prices->appeal, fillings);
    for (int round = 0; round < ROUNDS; round++) {
        adjust_appeals(&problem, fillings, prices->appeal);
        sum_fillings(&problem, prices->appeal, fillings);
    }
    double scale = PRICE_WHOLE / log(fillings[LEVEL_WHOLE]);
    for (int level = 0; level < LEVEL_COUNT; level++)
        prices->of_level[level] = (int32_t)lround(scale * log(fillings[level]));
}
