/* What a refusal says. */
#include "scene.h"
#include "support/suite.h"

static void the_nearest_miss_is_in_the_users_units(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "gpu-02", 2, "'memory_mib':24576", "");
    scene_host(scene, "gpu-17",
               "'devices':[{'id':'g0','memory_mib':38912},{'id':'g1','memory_mib':40960}]");
    scene_host(scene, "gpu-18",
               "'devices':[{'id':'g0','memory_mib':16384},{'id':'g1','memory_mib':40960}]");
    CHECK_TEXT(
        scene_place(scene, "vm", "{'devices':[{'count':2,'min_memory_mib':40000}]}"),
        "device_count: gpu-17: needs 2 cards with 40,000 MiB free, has 1; the next has 38,912");
    scene_free(scene);
}

static void each_predicate_counts_the_hosts_that_it_removed(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "", "'zone':'west'");
    scene_cards(scene, "b", 1, "", "'zone':'west'");
    scene_cards(scene, "c", 0, "", "'zone':'east'");
    scene_cards(scene, "d", 1, "", "'zone':'east'");
    struct request *request = request_from("{'zone':'east','cpu_milli':64500,'devices':[{}]}");
    struct report report = {0};
    struct status status;
    placer_explain(scene->placer, request, &report, &status);
    const struct rejection expected[] = {{"zone", 2, "a: needs zone east, is in west"},
                                         {"devices", 1, "c: needs 1 exclusive card, has 0"},
                                         {"cpu", 1, "d: needs 64.5 CPUs, has 64 free"}};
    REQUIRE(report.rejection_count == 3);
    for (size_t i = 0; i < 3; i++) {
        CHECK_TEXT(report.rejections[i].predicate, expected[i].predicate);
        CHECK_INT(report.rejections[i].hosts, expected[i].hosts);
        CHECK_TEXT(report.rejections[i].example, expected[i].example);
    }
    arena_clear(&report.arena);
    request_free(request);
    scene_free(scene);
}

static void an_empty_fleet_says_so(void)
{
    struct scene *scene = scene_new();
    CHECK_TEXT(scene_place(scene, "vm", "{}"), "hosts: no hosts are registered");
    scene_free(scene);
}

static void a_wrong_model_or_mode_is_told_what_there_is(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'model':'A100-SXM4-40GB'", "");
    CHECK_TEXT(scene_place(scene, "vm", "{'devices':[{'models':['H20','L4','A10']}]}"),
               "devices: a: needs 1 exclusive card of model A10, H20 or L4, has 0; it has "
               "A100-SXM4-40GB (exclusive)");
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{'sharing':'unlimited'}]}"),
                   "needs 1 unlimited card, has 0; it has A100-SXM4-40GB (exclusive)");
    CHECK_TEXT(scene_place(scene, "vm", "{'devices':[{'models':['A100']}]}"), "a:g0");
    scene_free(scene);
}

static void a_share_is_told_which_amount_ran_out(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':16384,'slots':2", "");
    scene_place(scene, "x",
                "{'devices':[{'sharing':'hami','memory_mib':4096,'cores_percent':60}]}");
    CHECK_CONTAINS(scene_place(scene, "y", "{'devices':[{'sharing':'hami','memory_percent':80}]}"),
                   "with 80% of the memory free, has 0; the next has 12,288 MiB");
    CHECK_CONTAINS(
        scene_place(scene, "y",
                    "{'devices':[{'sharing':'hami','memory_mib':1,'cores_percent':50}]}"),
        "the next has 40% of its cores free");
    scene_place(scene, "y", "{'devices':[{'sharing':'hami','memory_mib':1}]}");
    CHECK_CONTAINS(scene_place(scene, "z", "{'devices':[{'sharing':'hami','memory_mib':1}]}"),
                   "the next has all of its 2 slots taken");
    scene_free(scene);
}

static void a_share_of_a_card_of_unknown_size_is_told_why(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'sharing':'hami'", "");
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{'sharing':'hami','memory_percent':10}]}"),
                   "unknown amount of memory");
    scene_free(scene);
}

static void a_sick_card_is_named_however_it_is_missed(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0'},{'id':'g1','healthy':false,'health_reason':'Xid 79'},"
               "{'id':'g2','sharing':'hami','healthy':false}]");
    CHECK_TEXT(scene_place(scene, "vm", "{'devices':[{'count':2}]}"),
               "unhealthy: a: g1 is unhealthy (Xid 79)");
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{},{}]}"), "g1 is unhealthy");
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{'sharing':'hami','memory_mib':1}]}"),
                   "g2 is unhealthy");
    scene_free(scene);
}

static void entries_that_compete_are_told_so(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a", "'devices':[{'id':'g0','model':'T4'},{'id':'g1','model':'L4'}]");
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{'models':['T4']},{'ids':['g0']}]}"),
                   "assignment: a: needs 2 distinct cards");
    scene_free(scene);
}

static void a_batch_is_told_how_many_would_fit(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 3, "", "");
    CHECK_TEXT(scene_place(scene, "vm", "{'instances':4,'devices':[{}]}"),
               "instances: needs 4 instances, and the hosts that fit have room for 3");
    scene_free(scene);
}

static void hosts_of_one_class_each_get_their_own_answer(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a", "'devices':[{'id':'x','healthy':false}]");
    scene_host(scene, "b", "'devices':[{'id':'y','healthy':false}]");
    scene_cards(scene, "c", 1, "", "");
    scene_cards(scene, "d", 1, "", "");
    scene_cards(scene, "e", 1, "", "");
    scene_cards(scene, "f", 1, "", "");
    struct request *request =
        request_from("{'prefer_hosts':['e'],'exclude_hosts':['f'],'devices':[{}]}");
    struct host_answer answers[6] = {{.host = fleet_host_after(scene->fleet, NULL)}};
    for (size_t i = 1; i < 6; i++)
        answers[i].host = fleet_next_host(answers[i - 1].host);
    struct arena arena = {0};
    struct status status;
    REQUIRE(placer_ask_hosts(scene->placer, request, answers, 6, &arena, &status));
    CHECK_TEXT(answers[0].rejection.example, "x is unhealthy");
    CHECK_TEXT(answers[1].rejection.example, "y is unhealthy");
    CHECK(answers[2].fits && answers[2].rank == 1 && answers[3].rank == 1);
    CHECK(answers[4].fits && answers[4].rank == 0);
    CHECK(!answers[5].fits && answers[5].is_hopeless && !answers[0].is_hopeless);
    arena_clear(&arena);
    request_free(request);
    scene_free(scene);
}

static void a_search_that_runs_out_is_not_a_refusal(void)
{
    /* Sizes that are all even cannot fill cards that are all odd, which no bound notices. */
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 8, "'sharing':'hami','memory_mib':8129", "");
    struct request *request = request_from("{'share_cards':true}");
    for (int i = 0; i < 63; i++) {
        struct entry *entry = request_add_entry(request);
        REQUIRE(entry);
        entry->sharing = SHARING_HAMI;
        entry->memory_mib = 970 + 2 * i + (i == 62 ? 14 : 0);
    }
    struct arena arena = {0};
    struct placements placements;
    struct status status;
    REQUIRE(request_prepare(request, &status));
    CHECK(!placer_decide(scene->placer, request, &arena, &placements, &status));
    CHECK_TEXT(status_code_name(status.code), "search_limit");
    arena_clear(&arena);
    request_free(request);
    scene_free(scene);
}

static void a_batch_that_lacks_a_sick_card_says_so(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a", "'devices':[{'id':'g0'},{'id':'g1','healthy':false}]");
    CHECK_CONTAINS(scene_place(scene, "job", "{'instances':2,'devices':[{}]}"),
                   "have room for 1; on a, g1 is unhealthy");
    scene_free(scene);
}

static void the_right_card_in_another_mode_is_the_nearest_miss(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'model':'A100'", "");
    scene_host(
        scene, "b",
        "'devices':[{'id':'g0','model':'L4'},{'id':'g1','model':'T4','sharing':'unlimited'}]");
    CHECK_TEXT(scene_place(scene, "vm", "{'devices':[{'models':['T4']}]}"),
               "devices: b: needs 1 exclusive card of model T4, has 0; it has T4 (unlimited)");
    scene_free(scene);
}

static void a_misspelt_host_is_named(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "", "");
    CHECK_TEXT(scene_place(scene, "vm", "{'hosts':['nope']}"), "hosts: there is no host nope");
    scene_free(scene);
}

static void a_long_list_of_models_means_what_a_short_one_does(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'model':'NVIDIA RTX 4090'", "");
#define OTHERS "'RTX40','090','b','c','d','e','f','g','h'"
    CHECK_CONTAINS(scene_place(scene, "vm", "{'devices':[{'models':[" OTHERS "]}]}"), "has 0");
    CHECK_CONTAINS(
        scene_place(scene, "vm", "{'devices':[{'exclude_models':['rtx_4090'," OTHERS "]}]}"),
        "has 0");
    CHECK_TEXT(scene_place(scene, "vm", "{'devices':[{'models':['rtx4090'," OTHERS "]}]}"), "a:g0");
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_batch_that_lacks_a_sick_card_says_so),
        TEST(the_right_card_in_another_mode_is_the_nearest_miss),
        TEST(a_misspelt_host_is_named),
        TEST(a_long_list_of_models_means_what_a_short_one_does),
        TEST(the_nearest_miss_is_in_the_users_units),
        TEST(each_predicate_counts_the_hosts_that_it_removed),
        TEST(an_empty_fleet_says_so),
        TEST(a_wrong_model_or_mode_is_told_what_there_is),
        TEST(a_share_is_told_which_amount_ran_out),
        TEST(a_share_of_a_card_of_unknown_size_is_told_why),
        TEST(a_sick_card_is_named_however_it_is_missed),
        TEST(entries_that_compete_are_told_so),
        TEST(a_batch_is_told_how_many_would_fit),
        TEST(hosts_of_one_class_each_get_their_own_answer),
        TEST(a_search_that_runs_out_is_not_a_refusal),
    };
    return RUN_SUITE(tests);
}
