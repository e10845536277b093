/* The bounds on what `pack` keeps, its prices, and its promises to the index. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "crowd.h"
#include "placement/engine.h"
#include "placement/pack/kinds.h"
#include "placement/pack/mix.h"
#include "placement/pack/pack.h"
#include "support/scarce_memory.h"
#include "support/suite.h"

static struct request *share_request(int64_t cpu_milli, int64_t memory_mib)
{
    struct request *request = request_from("{'devices':[{'sharing':'hami','memory_mib':1}]}");
    struct status status;
    request->cpu_milli = cpu_milli;
    request->entries->memory_mib = memory_mib;
    REQUIRE(request_prepare(request, &status));
    return request;
}

static void a_flood_of_new_shapes_does_not_displace_a_common_one(void)
{
    struct mix *mix = calloc(1, sizeof *mix);
    REQUIRE(mix);
    uint64_t seed = 1;
    for (int i = 0; i < 5 * MIX_DEMAND_LIMIT; i++) {
        struct request *request = i < 50
                                      ? share_request(1, 123456)
                                      : share_request(draw(&seed, 64000), 1 + draw(&seed, 80000));
        CHECK(mix_add(mix, NULL, request));
        request_free(request);
    }
    CHECK_INT(mix->count, MIX_DEMAND_LIMIT);
    mix_forget(mix, 0.002);
    REQUIRE(mix->count == 1);
    CHECK_INT(mix->demands[0]->entry.memory_mib, 123456);
    mix_clear(mix);
    free(mix);
}

static void a_repeat_needs_the_same_id_and_request(void)
{
    struct mix *mix = calloc(1, sizeof *mix);
    REQUIRE(mix);
    struct request *one = share_request(0, 1000), *other = share_request(0, 2000);
    CHECK(mix_add(mix, "a", one));
    CHECK(mix_add(mix, "b", one));
    CHECK(mix_add(mix, "a", other));
    CHECK(!mix_add(mix, "a", one));
    request_free(one);
    request_free(other);
    mix_clear(mix);
    free(mix);
}

static void remainders_are_priced_by_what_fills_them(void)
{
    struct prices prices;
    prices_init(&prices);
    prices_solve(&prices, (int64_t[LEVEL_COUNT]){[100] = 1000}, (double[LEVEL_COUNT]){[33] = 500});
    CHECK_INT(prices.of_level[32], 0);
    CHECK_INT(prices.of_level[65], prices.of_level[33]);
    CHECK(prices.of_level[66] > 1.5 * prices.of_level[33]);
    CHECK(prices.of_level[99] > 0.99 * PRICE_WHOLE);
}

static void prices_rise_with_room_whatever_the_mix(void)
{
    struct prices prices;
    prices_init(&prices);
    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t seed = round;
        int64_t cards[LEVEL_COUNT] = {0};
        double asked[LEVEL_COUNT] = {0};
        for (int i = draw(&seed, 20); i > 0; i--)
            cards[draw(&seed, LEVEL_COUNT)] = INT64_C(1) << draw(&seed, 24);
        for (int i = draw(&seed, 20); i > 0; i--)
            asked[1 + draw(&seed, LEVEL_WHOLE)] = ldexp(1, draw(&seed, 40) - 5);
        prices_solve(&prices, cards, asked);
        bool rises = prices.of_level[0] == 0 && prices.of_level[LEVEL_WHOLE] == PRICE_WHOLE;
        for (int level = 1; level < LEVEL_COUNT; level++)
            rises &= prices.of_level[level] >= prices.of_level[level - 1];
        CHECK_SEED(rises, round);
    }
}

static int64_t best_score(struct scene *scene, const struct request *request)
{
    struct report report = {0};
    struct status status;
    REQUIRE(placer_rank(scene->placer, request, 1, &report, &status));
    double score = report.candidate_count ? report.candidates->score : 0;
    CHECK(fabs(score) <= 100000);
    arena_clear(&report.arena);
    return llround(score * SCORE_POINT);
}

/* The index keeps scores until it is told otherwise. */
static void scores_change_only_when_learning_says_so(void)
{
    int changes = 0;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct chance chance = chance_from(seed);
        struct scene *scene = crowd_new(&chance, 6, 10);
        struct request *probe = chance_request(&chance, 1);
        for (int i = 0; i < 30; i++) {
            struct request *request = chance_request(&chance, 3);
            int64_t before = best_score(scene, probe);
            bool is_told = pack_learn(scene->placer->pack, NULL, request);
            bool has_changed = best_score(scene, probe) != before;
            CHECK_SEED(is_told || !has_changed, seed);
            changes += has_changed;
            request_free(request);
        }
        request_free(probe);
        scene_free(scene);
    }
    CHECK(changes > 20);
}

static void learning_without_memory_leaves_a_working_policy(void)
{
    bool failed = true;
    long successes = 0;
    for (; failed; successes++) {
        struct scene *scene = scene_new();
        scene_cards(scene, "a", 2, "'model':'T4','sharing':'hami','memory_mib':16000", "");
        struct request *request =
            request_from("{'devices':[{'sharing':'hami','memory_mib':8000,'models':['T4']}]}");
        memory_fail_after(successes);
        placer_learn(scene->placer, "lesson", request);
        failed = memory_restore();
        CHECK(scene_book(scene, "vm", request) != NULL);
        request_free(request);
        scene_free(scene);
    }
    CHECK(successes > 4);
}

static void more_kinds_of_card_than_are_kept_are_all_used(void)
{
    struct scene *scene = scene_new();
    for (int i = 0; i < KIND_LIMIT + 20; i++) {
        char name[16], card[64];
        snprintf(name, sizeof name, "h%d", i);
        snprintf(card, sizeof card, "'model':'M%d'", i);
        scene_cards(scene, name, 1, card, "");
    }
    struct request *request = request_from("{'devices':[{}]}");
    for (struct host *host = fleet_host_after(scene->fleet, NULL); host;
         host = fleet_next_host(host))
        CHECK(scene_book(scene, host->name, request) != NULL);
    request_free(request);
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_flood_of_new_shapes_does_not_displace_a_common_one),
        TEST(a_repeat_needs_the_same_id_and_request),
        TEST(remainders_are_priced_by_what_fills_them),
        TEST(prices_rise_with_room_whatever_the_mix),
        TEST(scores_change_only_when_learning_says_so),
        TEST(learning_without_memory_leaves_a_working_policy),
        TEST(more_kinds_of_card_than_are_kept_are_all_used),
    };
    return RUN_SUITE(tests);
}
