#include "berth/berth.h"
#include "support/scarce_memory.h"
#include "support/suite.h"

static berth_result add_shared_host(berth_fleet *fleet, const char *name, const char *sharing)
{
    berth_host *host = berth_host_new(name, 8000, 16384);
    berth_host_set_zone(host, "east");
    berth_host_add_gpu(host, "g0", "Tesla T4", sharing, 16000, 0);
    berth_result result = berth_fleet_add_host(fleet, host);
    berth_host_free(host);
    return result;
}

static berth_request *new_share(int64_t memory_mib)
{
    berth_request *request = berth_request_new(1000, 1024);
    berth_request_set_policy(request, "binpack");
    berth_request_set_zone(request, "east");
    berth_request_add_shares(request, 1, "T4", memory_mib, 0);
    return request;
}

static void what_is_allocated_changes_counts_and_rankings(void)
{
    berth_fleet *fleet = berth_fleet_new();
    berth_request *request = new_share(6000);
    REQUIRE(add_shared_host(fleet, "a", "hami") == BERTH_OK);
    CHECK_INT(berth_fleet_allocate(fleet, "x", request), BERTH_OK);
    CHECK_INT(berth_fleet_allocate(fleet, "x", request), BERTH_INVALID);
    CHECK_INT(berth_fleet_allocate(fleet, "y", request), BERTH_OK);
    CHECK_INT(berth_fleet_allocate(fleet, "z", request), BERTH_NO_FIT);
    CHECK_TEXT(berth_fleet_error(fleet),
               "a: needs 1 card with 6,000 MiB free, has 0; the next has 4,000");
    CHECK_INT(berth_fleet_release(fleet, "y"), BERTH_OK);
    CHECK_INT(berth_fleet_release(fleet, "y"), BERTH_INVALID);

    REQUIRE(add_shared_host(fleet, "b", "hami") == BERTH_OK);
    size_t count = 0;
    CHECK(berth_fleet_count(fleet, NULL, "hami", 10000, &count) == BERTH_OK && count == 2);
    CHECK(berth_fleet_count(fleet, "a", "hami", 10001, &count) == BERTH_OK && count == 0);
    berth_ranking *ranking = NULL;
    REQUIRE(berth_fleet_rank(fleet, request, 5, &ranking) == BERTH_OK);
    berth_request_free(request);
    berth_fleet_free(fleet);
    CHECK_TEXT(berth_ranking_host(ranking, 0), "a");
    CHECK_INT(berth_ranking_score(ranking, 0), 75);
    CHECK_TEXT(berth_ranking_device(ranking, 1, 0), "g0");
    CHECK(!berth_ranking_device(ranking, 1, 1) && !berth_ranking_host(ranking, 2));
    berth_ranking_free(ranking);
}

static bool refuse(void *context, const berth_host *host, char *reason, size_t reason_size)
{
    (void)context, (void)host, (void)reason, (void)reason_size;
    return false;
}

static void an_added_predicate_is_named_in_a_refusal(void)
{
    berth_fleet *fleet = berth_fleet_new();
    berth_request *request = new_share(1);
    berth_ranking *ranking = NULL;
    REQUIRE(add_shared_host(fleet, "a", "hami") == BERTH_OK &&
            berth_fleet_allocate(fleet, "before", request) == BERTH_OK &&
            berth_fleet_add_predicate(fleet, "never", refuse, NULL) == BERTH_OK &&
            berth_fleet_rank(fleet, request, 5, &ranking) == BERTH_OK);
    CHECK_INT(berth_fleet_allocate(fleet, "after", request), BERTH_NO_FIT);
    berth_request_free(request);
    berth_fleet_free(fleet);
    CHECK_TEXT(berth_ranking_rejection(ranking, 0), "never");
    CHECK_INT(berth_ranking_rejected_hosts(ranking, 0), 1);
    CHECK_TEXT(berth_ranking_rejection_example(ranking, 0), "a: is ruled out by never");
    berth_ranking_free(ranking);
}

static void a_setters_fault_is_reported_when_the_object_is_used(void)
{
    berth_fleet *fleet = berth_fleet_new();
    CHECK_INT(add_shared_host(fleet, "a", "shared"), BERTH_INVALID);
    CHECK_CONTAINS(berth_fleet_error(fleet), "sharing: \"shared\" is not one of");
    CHECK_INT(add_shared_host(fleet, NULL, "hami"), BERTH_INVALID);
    CHECK_INT(add_shared_host(fleet, "a", "hami"), BERTH_OK);
    CHECK_INT(add_shared_host(fleet, "a", "hami"), BERTH_INVALID);
    berth_request *request = new_share(-1);
    CHECK_INT(berth_fleet_allocate(fleet, "x", request), BERTH_INVALID);
    CHECK_CONTAINS(berth_fleet_error(fleet), "devices[0].memory_mib");
    berth_request_free(request);
    berth_fleet_free(fleet);
}

static void a_lack_of_memory_is_reported_and_never_a_wrong_answer(void)
{
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        memory_fail_after(successes);
        berth_fleet *fleet = berth_fleet_new();
        berth_request *request = new_share(6000);
        berth_result result = fleet ? add_shared_host(fleet, "a", "hami") : BERTH_NO_MEMORY;
        if (result == BERTH_OK)
            result = berth_fleet_allocate(fleet, "x", request);
        failed = memory_restore();
        CHECK(result == BERTH_OK || (failed && result == BERTH_NO_MEMORY));
        berth_request_free(request);
        berth_fleet_free(fleet);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(what_is_allocated_changes_counts_and_rankings),
        TEST(an_added_predicate_is_named_in_a_refusal),
        TEST(a_setters_fault_is_reported_when_the_object_is_used),
        TEST(a_lack_of_memory_is_reported_and_never_a_wrong_answer),
    };
    return RUN_SUITE(tests);
}
