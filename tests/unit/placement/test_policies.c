/* Which of the hosts and cards that fit is chosen. */
#include "scene.h"
#include "support/suite.h"

static void binpack_fills_one_card_and_spread_takes_another(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "'sharing':'hami','memory_mib':16384", "");
    scene_place(scene, "x", "{'devices':[{'sharing':'hami','memory_mib':3072,'ids':['g1']}]}");
    CHECK_TEXT(scene_place(scene, "y",
                           "{'policy':'binpack','devices':[{'sharing':'hami','memory_mib':5120}]}"),
               "a:g1");
    CHECK_TEXT(scene_place(scene, "z",
                           "{'policy':'spread','devices':[{'sharing':'hami','memory_mib':5120}]}"),
               "a:g0");
    scene_free(scene);
}

static void whole_cards_are_packed_or_spread_over_hosts(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "");
    scene_cards(scene, "b", 4, "", "");
    scene_place(scene, "x", "{'hosts':['b'],'devices':[{}]}");
    CHECK_TEXT(scene_place(scene, "y", "{'policy':'binpack','devices':[{}]}"), "b:g1");
    CHECK_TEXT(scene_place(scene, "z", "{'policy':'spread','devices':[{}]}"), "a:g0");
    scene_free(scene);
}

static void lowload_takes_no_missing_or_absurd_reading_for_idle(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0'},{'id':'g1','telemetry':{'utilization_percent':4294967295}},"
               "{'id':'g2','telemetry':{'utilization_percent':20}},"
               "{'id':'g3','telemetry':{'utilization_percent':100}}]");
    CHECK_TEXT(scene_place(scene, "x", "{'policy':'lowload','devices':[{}]}"), "a:g2");
    scene_free(scene);
}

static void a_large_card_is_kept_for_a_large_request(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0','memory_mib':81920},{'id':'g1','memory_mib':24576}]");
    CHECK_TEXT(scene_place(scene, "x", "{'policy':'binpack','devices':[{}]}"), "a:g1");
    scene_free(scene);
}

static void unknown_memory_is_the_last_resort_even_on_a_preferred_host(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "", "");
    scene_cards(scene, "b", 1, "'memory_mib':81920", "");
    const char *request = "{'prefer_hosts':['a'],'devices':[{'min_memory_mib':40000}]}";
    CHECK_TEXT(scene_place(scene, "x", request), "b:g0");
    CHECK_TEXT(scene_place(scene, "y", request), "a:g0?");
    scene_free(scene);
}

static void a_preference_outranks_the_policy(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "'labels':{'tier':'spot'}");
    scene_cards(scene, "b", 4, "", "'labels':{'tier':'prod'}");
    scene_place(scene, "w", "{'hosts':['a'],'devices':[{}]}");
    CHECK_TEXT(
        scene_place(scene, "x",
                    "{'policy':'binpack','labels':{'avoid':{'tier':'spot'}},'devices':[{}]}"),
        "b:g0");
    scene_place(scene, "y", "{'hosts':['a'],'devices':[{}]}");
    CHECK_TEXT(
        scene_place(scene, "z",
                    "{'policy':'spread','labels':{'prefer':{'tier':'spot'}},'devices':[{}]}"),
        "a:g2");
    scene_free(scene);
}

static void weights_change_a_policy(void)
{
    struct scene *scene = scene_new();
    struct policies policies = policies_default();
    struct status status;
    CHECK(!policies_set_default(&policies, "binpak", &status));
    CHECK_CONTAINS(status.detail, "pack, binpack, spread, lowload");
    CHECK(!policies_set_weight(&policies, "binpack", "sprad", 1, &status));
    REQUIRE(policies_set_default(&policies, "binpack", &status) &&
            policies_set_weight(&policies, "binpack", "spread", 5, &status));
    placer_free(scene->placer);
    scene->placer = placer_new(scene->fleet, &policies);
    scene_cards(scene, "a", 2, "'sharing':'hami','memory_mib':16384", "");
    const char *request = "{'devices':[{'sharing':'hami','memory_mib':4096}]}";
    CHECK_TEXT(scene_place(scene, "x", request), "a:g0");
    CHECK_TEXT(scene_place(scene, "y", request), "a:g1");
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(binpack_fills_one_card_and_spread_takes_another),
        TEST(whole_cards_are_packed_or_spread_over_hosts),
        TEST(lowload_takes_no_missing_or_absurd_reading_for_idle),
        TEST(a_large_card_is_kept_for_a_large_request),
        TEST(unknown_memory_is_the_last_resort_even_on_a_preferred_host),
        TEST(a_preference_outranks_the_policy),
        TEST(weights_change_a_policy),
    };
    return RUN_SUITE(tests);
}
