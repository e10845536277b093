/* Plans that make room, and drains. */
#include "model/text.h"
#include "placement/plan.h"
#include "scene.h"
#include "support/suite.h"

/* "x>b:g0 -y = a:g0,g1", with "?" at the end unless it is proven minimal. */
static const char *spell(struct scene *scene, struct plan *plan)
{
    static char text[2048];
    text[0] = '\0';
    for (size_t i = 0; i < plan->move_count; i++)
        text_append(text, sizeof text, "%s>%s ", plan->moves[i].id,
                    scene_spell(scene, &plan->moves[i].to));
    for (size_t i = 0; i < plan->eviction_count; i++)
        text_append(text, sizeof text, "-%s ", plan->evictions[i].id);
    for (size_t i = 0; i < plan->obstacle_count; i++)
        text_append(text, sizeof text, "[%s: %s] ", plan->obstacles[i].id,
                    plan->obstacles[i].reason);
    text_append(text, sizeof text, "= %s%s", scene_spell(scene, &plan->placements),
                plan->minimal ? "" : "?");
    arena_clear(&plan->arena);
    return text;
}

static const char *plan_for(struct scene *scene, const char *document)
{
    struct request *request = request_from(document);
    struct plan plan = {0};
    struct status status;
    bool found = plan_request(scene->placer, request, &plan, &status);
    const char *text = spell(scene, &plan);
    request_free(request);
    return found ? text : status_code_name(status.code);
}

static void a_request_that_fits_needs_no_move(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "", "");
    CHECK_TEXT(plan_for(scene, "{'devices':[{}]}"), "= a:g0");
    CHECK_TEXT(plan_for(scene, "{'devices':[{'count':2}]}"), "no_fit");
    scene_free(scene);
}

static void any_number_of_moves_goes_before_one_victim(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    scene_place(scene, "x", "{'movable':true,'devices':[{}]}");
    scene_place(scene, "y", "{'movable':true,'devices':[{}]}");
    scene_cards(scene, "b", 2, "", "");
    scene_place(scene, "z", "{'devices':[{'count':2}]}");
    scene_cards(scene, "c", 1, "", "");
    const char *request = "{'priority':5,'devices':[{'count':2}]}";
    CHECK_CONTAINS(plan_for(scene, request), ">c:g0 -");
    scene_cards(scene, "d", 1, "", "");
    CHECK_TEXT(plan_for(scene, request), "x>c:g0 y>d:g0 = a:g0,g1");
    scene_free(scene);
}

static void the_lowest_priority_is_evicted_and_an_equal_one_never(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    scene_place(scene, "high", "{'priority':3,'devices':[{}]}");
    scene_place(scene, "low", "{'priority':1,'devices':[{}]}");
    CHECK_TEXT(plan_for(scene, "{'priority':9,'devices':[{}]}"), "-low = a:g1");
    CHECK_TEXT(plan_for(scene, "{'priority':3,'devices':[{'count':2}]}"), "no_fit");
    scene_free(scene);
}

static void movers_find_destinations_that_their_first_choices_would_spoil(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "'model':'T4','memory_mib':16000", "");
    scene_place(scene, "any", "{'movable':true,'cpu_milli':1,'prefer_hosts':['b'],'devices':[{}]}");
    scene_place(scene, "fussy", "{'movable':true,'devices':[{'models':['T4']}]}");
    scene_cards(scene, "b", 1, "'model':'T4','memory_mib':16000", "");
    scene_cards(scene, "c", 1, "'model':'L4','memory_mib':24000", "");
    CHECK_TEXT(plan_for(scene, "{'devices':[{'count':2}]}"), "fussy>b:g0 any>c:g0 = a:g0,g1");
    scene_free(scene);
}

static void room_is_made_for_every_instance(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    scene_place(scene, "x", "{'movable':true,'devices':[{}]}");
    scene_cards(scene, "b", 2, "", "");
    scene_place(scene, "y", "{'movable':true,'prefer_hosts':['b'],'devices':[{}]}");
    scene_cards(scene, "c", 1, "", "");
    scene_cards(scene, "d", 1, "", "");
    CHECK_TEXT(plan_for(scene, "{'instances':2,'devices':[{'count':2}]}"),
               "x>c:g0 y>d:g0 = a:g0,g1 b:g0,g1?");
    CHECK_TEXT(plan_for(scene, "{'instances':3,'devices':[{'count':2}]}"), "no_fit");
    scene_free(scene);
}

static void a_mover_left_with_nowhere_to_go_is_evicted(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    scene_cards(scene, "b", 2, "", "");
    scene_place(scene, "x", "{'movable':true,'prefer_hosts':['a'],'devices':[{}]}");
    scene_place(scene, "y", "{'movable':true,'prefer_hosts':['b'],'devices':[{}]}");
    CHECK_TEXT(plan_for(scene, "{'instances':2,'priority':1,'devices':[{'count':2}]}"),
               "-x -y = a:g0,g1 b:g0,g1?");
    scene_free(scene);
}

static void moves_do_not_make_cards_that_the_fleet_lacks(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 2, "", "");
    scene_cards(scene, "b", 2, "", "");
    scene_place(scene, "x", "{'movable':true,'devices':[{}]}");
    CHECK_TEXT(plan_for(scene, "{'instances':4,'devices':[{}]}"), "no_fit");
    scene_free(scene);
}

static void a_mover_with_a_minimum_is_listed_before_those_that_would_undercut_it(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 1, "'sharing':'hami','memory_mib':24000", "");
    scene_place(
        scene, "fussy",
        "{'movable':true,'devices':[{'sharing':'hami','memory_mib':1,'min_memory_mib':24000}]}");
    scene_place(scene, "large",
                "{'movable':true,'devices':[{'sharing':'hami','memory_mib':9000}]}");
    scene_cards(scene, "b", 1, "'sharing':'hami','memory_mib':24000", "");
    CHECK_TEXT(
        plan_for(scene, "{'hosts':['a'],'devices':[{'sharing':'hami','memory_percent':100}]}"),
        "fussy>b:g0 large>b:g0 = a:g0");
    scene_free(scene);
}

static void a_drain_lists_what_cannot_move(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "");
    scene_place(scene, "big", "{'movable':true,'devices':[{'count':2}]}");
    scene_place(scene, "fixed", "{'devices':[{}]}");
    scene_place(scene, "small", "{'movable':true,'devices':[{}]}");
    scene_cards(scene, "b", 1, "", "");
    struct plan plan = {0};
    struct status status;
    REQUIRE(plan_drain(scene->placer, fleet_find_host(scene->fleet, "a"), &plan, &status));
    CHECK_TEXT(
        spell(scene, &plan),
        "small>b:g0 [big: no other host has room; nearest is b: needs 2 exclusive cards, has "
        "1] [fixed: it is pinned here, since it is not movable; to free it, run `berth amend fixed "
        "--movable`] = ");
    scene_free(scene);
}

/* The request could take either model, and must leave the one of host b to the mover. */
static void a_choice_of_cards_that_spends_the_movers_quota_proves_nothing(void)
{
    for (int i = 0; i < 2; i++) {
        struct scene *scene = scene_new();
        scene_host(scene, "a", "'devices':[{'id':'g0','model':'A100'},{'id':'g1','model':'T4'}]");
        scene_quota(scene, "red", "{'cards':{'A100':1,'T4':1}}");
        scene_place(scene, "x",
                    "{'project':'red','movable':true,'cpu_milli':40000,'devices':[{}]}");
        scene_cards(scene, "b", 1, i ? "'model':'T4'" : "'model':'A100'", "");
        const char *plan =
            plan_for(scene, "{'project':'red','hosts':['a'],'cpu_milli':40000,'devices':[{}]}");
        CHECK(text_begins(plan, "x>b:g0") || text_equal(plan, "search_limit"));
        scene_free(scene);
    }
}

static int64_t rank_by_id(const void *context, const struct allocation *holder)
{
    (void)context;
    if (text_begins(holder->id, "vm"))
        return RANK_IMMUNE;
    return text_begins(holder->id, "leaving") ? RANK_LEAVING : holder->request->priority;
}

static const char *evictions_for(struct scene *scene, const char *document, const char *certain)
{
    struct request *request = request_from(document);
    struct eviction_terms terms = {rank_by_id, NULL, {.items = &certain, .count = certain != NULL}};
    struct plan plan = {0};
    struct status status;
    bool found = plan_evictions(scene->placer, request, &terms, &plan, &status);
    static char text[256];
    *text = '\0';
    for (size_t i = 0; i < plan.eviction_count; i++)
        text_append(text, sizeof text, "%s;", plan.evictions[i].id);
    CHECK(plan.move_count == 0);
    arena_clear(&plan.arena);
    request_free(request);
    return found ? text : status_code_name(status.code);
}

static void a_platform_says_who_may_be_evicted_and_nothing_moves(void)
{
    struct scene *scene = scene_new();
    scene_cards(scene, "a", 4, "", "");
    scene_place(scene, "vm", "{'movable':true,'priority':-9,'devices':[{}]}");
    scene_place(scene, "low", "{'priority':1,'devices':[{}]}");
    scene_place(scene, "middle", "{'priority':2,'devices':[{}]}");
    scene_place(scene, "leaving", "{'priority':99,'devices':[{}]}");
    scene_cards(scene, "b", 1, "", "");
    const char *one = "{'priority':5,'hosts':['a'],'devices':[{}]}";
    const char *two = "{'priority':5,'devices':[{'count':2}]}";
    CHECK_TEXT(evictions_for(scene, one, NULL), "leaving;");
    CHECK_TEXT(evictions_for(scene, two, NULL), "leaving;low;");
    CHECK_TEXT(evictions_for(scene, "{'priority':5,'devices':[{'count':4}]}", NULL), "no_fit");
    CHECK_TEXT(evictions_for(scene, one, "middle"), "middle;");
    CHECK_TEXT(evictions_for(scene, two, "middle"), "middle;leaving;");
    CHECK_TEXT(evictions_for(scene, one, "vm"), "no_fit");
    CHECK_TEXT(plan_for(scene, one), "vm>b:g0 = a:g0");
    scene_free(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_request_that_fits_needs_no_move),
        TEST(any_number_of_moves_goes_before_one_victim),
        TEST(the_lowest_priority_is_evicted_and_an_equal_one_never),
        TEST(movers_find_destinations_that_their_first_choices_would_spoil),
        TEST(room_is_made_for_every_instance),
        TEST(a_mover_left_with_nowhere_to_go_is_evicted),
        TEST(moves_do_not_make_cards_that_the_fleet_lacks),
        TEST(a_mover_with_a_minimum_is_listed_before_those_that_would_undercut_it),
        TEST(a_choice_of_cards_that_spends_the_movers_quota_proves_nothing),
        TEST(a_platform_says_who_may_be_evicted_and_nothing_moves),
        TEST(a_drain_lists_what_cannot_move),
    };
    return RUN_SUITE(tests);
}
