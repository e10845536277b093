/* Shared cards, batches, groups, quotas and what operators set on a host. */
#include "scene.h"
#include "support/suite.h"

#define SHARE(mib) "{'sharing':'hami','memory_mib':" #mib "}"

static void containers_of_one_workload_are_summed(void)
{
    struct scene *scene = scene_new();
    const char *pod = "{'share_cards':true,'devices':[" SHARE(10240) "," SHARE(10240) "]}";
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':16384", "");
    CHECK_CONTAINS(scene_place(scene, "pod", pod), "not all together");
    scene_cards(scene, "a", 2, "'sharing':'hami','memory_mib':16384", "");
    CHECK_TEXT(scene_place(scene, "pod", pod), "a:g0,g1");
    scene_free(scene);
}

static void two_containers_on_one_card_take_two_slots(void)
{
    struct scene *scene = scene_new();
    const char *pod = "{'share_cards':true,'devices':[" SHARE(1) "," SHARE(1) "]}";
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':16384,'slots':3", "");
    CHECK_TEXT(scene_place(scene, "x", pod), "a:g0,g0");
    CHECK_CONTAINS(scene_place(scene, "y", pod), "assignment: ");
    CHECK_TEXT(scene_place(scene, "z", "{'devices':[" SHARE(1) "]}"), "a:g0");
    scene_free(scene);
}

static void memory_kept_by_the_driver_is_not_handed_out(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':15360,'memory_reserved_mib':448", "");
    CHECK_CONTAINS(scene_place(scene, "x", "{'instances':2,'devices':[" SHARE(7680) "]}"),
                   "room for 1");
    CHECK_TEXT(scene_place(scene, "x", "{'instances':2,'devices':[" SHARE(7456) "]}"), "a:g0 a:g0");
    scene_free(scene);
}

static void a_batch_fits_where_its_first_choices_would_block_the_rest(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 3, "'sharing':'hami','memory_mib':16000", "");
    CHECK_TEXT(scene_place(scene, "x",
                           "{'policy':'binpack','instances':3,"
                           "'devices':[{'sharing':'hami','memory_mib':8000,'count':2}]}"),
               "a:g0,g1 a:g0,g2 a:g1,g2");
    scene_free(scene);
}

static void a_group_stays_where_its_members_are(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "", "'zone':'east'");
    scene_cards(scene, "b", 4, "", "'zone':'west'");
    scene_place(
        scene, "x",
        "{'hosts':['a'],'group':{'name':'g','rule':'together','over':'zone'},'devices':[{}]}");
    CHECK_TEXT(scene_place(scene, "y",
                           "{'exclude_hosts':['a'],'devices':[{}],"
                           "'group':{'name':'g','rule':'together','over':'zone'}}"),
               "group: b: group g is kept together over zone, and is in east");
    CHECK_TEXT(scene_place(scene, "z",
                           "{'project':'other','devices':[{}],"
                           "'group':{'name':'g','rule':'together','over':'zone'}}"),
               "b:g0");
    scene_free(scene);
}

static void a_quota_steers_to_the_models_that_it_allows(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "'model':'NVIDIA A100'", "");
    scene_cards(scene, "b", 1, "'model':'Tesla T4'", "");
    scene_quota(scene, "red", "{'cards':{'a100':1}}");
    CHECK_TEXT(scene_place(scene, "x", "{'project':'red','instances':3,'devices':[{}]}"),
               "quota: needs 3 instances, which would exceed the quota of project red, which holds "
               "0 of 1 a100");
    CHECK_TEXT(scene_place(scene, "x", "{'project':'red','hosts':['a'],'devices':[{}]}"), "a:g0");
    CHECK_TEXT(scene_place(scene, "y", "{'project':'red','devices':[{}]}"), "b:g0");
    CHECK_CONTAINS(scene_place(scene, "z", "{'project':'red','devices':[{}]}"),
                   "holds 1 of 1 a100");
    CHECK_TEXT(scene_place(scene, "z", "{'project':'blue','devices':[{}]}"), "a:g1");
    scene_free(scene);
}

static void a_quota_counts_percentages_and_what_was_held_before_it(void)
{
    struct scene *scene = scene_new();
    const char *share = "{'project':'red','devices':[{'sharing':'hami','memory_percent':40}]}";
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':40000", "");
    scene_place(scene, "x", share);
    scene_quota(scene, "red", "{'share_memory_mib':24000,'cpu_milli':1500}");
    CHECK_CONTAINS(scene_place(scene, "y", share), "holds 16,000 of 24,000 MiB of shares");
    CHECK_TEXT(scene_place(scene, "y", "{'project':'red','cpu_milli':1000,'instances':2}"),
               "quota: project red has a quota of 1.5 CPUs, holds 0 and asks for 2");
    scene_free(scene);
}

static void set(struct scene *scene, const struct host_settings *settings)
{
    struct host *host = host_clone(fleet_find_host(scene->fleet, "a"));
    REQUIRE(host);
    host_set_settings(host, settings);
    scene_put(scene, host);
}

static void overcommit_multiplies_and_free_gpus_keep_their_cpu(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    set(scene, &(struct host_settings){
                   .cpu_overcommit = 2, .memory_overcommit = 1, .cpu_milli_per_free_gpu = 8000});
    CHECK_TEXT(scene_place(scene, "x", "{'cpu_milli':113000}"),
               "cpu: a: needs 113 CPUs, has 112 free beyond the 16 kept for its free GPUs");
    CHECK_TEXT(scene_place(scene, "x", "{'cpu_milli':112000}"), "a:");
    CHECK_TEXT(scene_place(scene, "y", "{'cpu_milli':8000,'instances':2,'devices':[{}]}"),
               "a:g0 a:g1");
    scene_free(scene);
}

static void a_host_serves_only_its_projects_and_its_platform(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a", "'owner':'kubernetes'");
    set(scene, &(struct host_settings){.cpu_overcommit = 1,
                                       .memory_overcommit = 1,
                                       .projects = {(const char *[]){"red"}, 1}});
    CHECK_CONTAINS(scene_place(scene, "x", "{'project':'red'}"), "whose owner is kubernetes");
    CHECK_CONTAINS(scene_place(scene, "x", "{'owner':'kubernetes'}"),
                   "dedicated to other projects");
    CHECK_TEXT(scene_place(scene, "x", "{'owner':'kubernetes','project':'red'}"), "a:");
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(containers_of_one_workload_are_summed),
        TEST(two_containers_on_one_card_take_two_slots),
        TEST(memory_kept_by_the_driver_is_not_handed_out),
        TEST(a_batch_fits_where_its_first_choices_would_block_the_rest),
        TEST(a_group_stays_where_its_members_are),
        TEST(a_quota_steers_to_the_models_that_it_allows),
        TEST(a_quota_counts_percentages_and_what_was_held_before_it),
        TEST(overcommit_multiplies_and_free_gpus_keep_their_cpu),
        TEST(a_host_serves_only_its_projects_and_its_platform),
    };
    return RUN_SUITE(tests);
}
