/* Links, NUMA nodes, IOMMU groups, parents and declared sets. */
#include "scene.h"
#include "support/suite.h"

static void nvlink_goes_before_a_switch_and_that_before_a_numa_node(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0'},{'id':'g1','numa_node':1},{'id':'g2'},{'id':'g3'},"
               "{'id':'g4','numa_node':1},{'id':'g5'},{'id':'g6'}],"
               "'links':[{'a':'g2','b':'g5','kind':'pix'},{'a':'g3','b':'g6','kind':'nvlink'}]");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{'count':2}]}"), "a:g3,g6");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{'count':2}]}"), "a:g2,g5");
    CHECK_TEXT(scene_place(scene, "z", "{'devices':[{'count':2}]}"), "a:g1,g4");
    scene_free(scene);
}

static void of_equal_hosts_the_better_connected_is_chosen(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "'links':[{'a':'g0','b':'g1','kind':'phb'}]");
    scene_cards(scene, "b", 2, "", "'links':[{'a':'g0','b':'g1','kind':'nvlink','lanes':4}]");
    scene_cards(scene, "c", 2, "", "");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{'count':2}]}"), "b:g0,g1");
    scene_free(scene);
}

static void a_small_request_leaves_a_linked_pair_whole(void)
{
    struct scene *scene = scene_new();
    scene_cards(
        scene, "a", 4, "",
        "'links':[{'a':'g0','b':'g1','kind':'nvlink'},{'a':'g2','b':'g3','kind':'nvlink'}]");
    scene_place(scene, "x", "{'devices':[{'ids':['g3']}]}");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{}]}"), "a:g2");
    scene_free(scene);
}

static void the_policy_outranks_numa_order(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0','sharing':'hami','memory_mib':9000,'numa_node':0},"
               "{'id':'g1','sharing':'hami','memory_mib':9000,'numa_node':0},"
               "{'id':'g2','sharing':'hami','memory_mib':9000,'numa_node':1}]");
    scene_place(scene, "x",
                "{'devices':[{'sharing':'hami','memory_mib':4000,'count':2,'ids':['g1','g2']}]}");
    CHECK_TEXT(scene_place(
                   scene, "y",
                   "{'policy':'binpack','devices':[{'sharing':'hami','memory_mib':10,'count':2}]}"),
               "a:g1,g2");
    scene_free(scene);
}

static void nvlink_locality_does_not_pass_through_anothers_card(void)
{
    struct scene *scene = scene_new();
    scene_cards(
        scene, "a", 3, "",
        "'links':[{'a':'g0','b':'g1','kind':'nvlink'},{'a':'g1','b':'g2','kind':'nvlink'}]");
    CHECK_TEXT(scene_place(scene, "x", "{'locality':'nvlink','devices':[{'count':3}]}"),
               "a:g0,g1,g2");
    scene_release(scene, "x");
    scene_place(scene, "x", "{'devices':[{'ids':['g1']}]}");
    CHECK_TEXT(scene_place(scene, "y", "{'locality':'nvlink','devices':[{'count':2}]}"),
               "locality: a: has the 2 GPUs free, but not connected by NVLinks");
    scene_free(scene);
}

static void numa_locality_covers_a_nic_and_needs_known_nodes(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'g0'},{'id':'g1','numa_node':1},{'id':'n0','type':'nic'},"
               "{'id':'n1','type':'nic','numa_node':1}]");
    const char *request = "{'locality':'numa','devices':[{},{'type':'nic'}]}";
    CHECK_TEXT(scene_place(scene, "x", request), "a:g1,n1");
    CHECK_CONTAINS(scene_place(scene, "y", request), "not on one known NUMA node");
    scene_free(scene);
}

static void an_iommu_group_is_not_split_even_within_a_batch(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "'iommu_group':7", "");
    CHECK_CONTAINS(scene_place(scene, "x", "{'instances':2,'devices':[{}]}"), "room for 1");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{}]}"), "a:g0");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{}]}"),
               "isolation: a: g1 is in an IOMMU group that another guest holds");
    scene_free(scene);
}

static void a_card_and_what_is_cut_from_it_exclude_each_other(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "a",
               "'devices':[{'id':'pf'},{'id':'vf0','parent':'pf'},{'id':'vf1','parent':'pf'},"
               "{'id':'mdev','parent':'vf1'}]");
    CHECK_CONTAINS(scene_place(scene, "x", "{'devices':[{'count':3}]}"), "isolation: ");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{'ids':['mdev']}]}"), "a:mdev");
    CHECK_CONTAINS(scene_place(scene, "y", "{'devices':[{'ids':['pf','vf1']}]}"), "isolation: ");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{}]}"), "a:vf0");
    scene_free(scene);
}

static void only_declared_sets_are_given_out(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "'card_sets':[['g0','g2'],['g1','g3'],['g0','g1','g2','g3']]");
    CHECK_CONTAINS(scene_place(scene, "x", "{'devices':[{}]}"), "card_sets: a: ");
    CHECK_CONTAINS(scene_place(scene, "x", "{'devices':[{'count':3}]}"), "no suitable set of 3");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{'ids':['g3']},{}]}"), "a:g3,g1");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{'count':2}]}"), "a:g0,g2");
    scene_free(scene);
}

static void a_pinned_card_that_is_busy_is_not_replaced_by_another(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{'count':2,'ids':['g2','g3']}]}"), "a:g2,g3");
    CHECK_CONTAINS(scene_place(scene, "y", "{'devices':[{'count':2,'ids':['g1','g2']}]}"),
                   "needs 2 free cards, has 1");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{'ids':['g1']}]}"), "a:g1");
    scene_free(scene);
}

static void one_uuid_is_never_given_out_under_two_host_names(void)
{
    struct scene *scene = scene_new();
    scene_host(scene, "old", "'devices':[{'id':'GPU-1'}]");
    CHECK_TEXT(scene_place(scene, "x", "{'devices':[{}]}"), "old:GPU-1");
    scene_host(scene, "new", "'devices':[{'id':'GPU-1'}]");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{}]}"),
               "device_state: new: GPU-1 is also registered under another host name");
    scene_release(scene, "x");
    CHECK_CONTAINS(scene_place(scene, "y", "{'instances':2,'devices':[{}]}"), "room for 1");
    CHECK_TEXT(scene_place(scene, "y", "{'devices':[{}]}"), "new:GPU-1");
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(nvlink_goes_before_a_switch_and_that_before_a_numa_node),
        TEST(of_equal_hosts_the_better_connected_is_chosen),
        TEST(a_small_request_leaves_a_linked_pair_whole),
        TEST(the_policy_outranks_numa_order),
        TEST(nvlink_locality_does_not_pass_through_anothers_card),
        TEST(numa_locality_covers_a_nic_and_needs_known_nodes),
        TEST(an_iommu_group_is_not_split_even_within_a_batch),
        TEST(a_card_and_what_is_cut_from_it_exclude_each_other),
        TEST(only_declared_sets_are_given_out),
        TEST(a_pinned_card_that_is_busy_is_not_replaced_by_another),
        TEST(one_uuid_is_never_given_out_under_two_host_names),
    };
    return RUN_SUITE(tests);
}
