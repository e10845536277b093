/* The ledger serves its queue whenever room comes free, and through every fault. */
#include "ledger/queue.h"
#include "verbs.h"

#define BOTH_WAIT "{'devices':[{'count':2}],'queue':true}"

static void begin_to_wait(void)
{
    books_open();
    OK(put_host("a", "{'heartbeat_ttl_seconds':60,'devices':[{'id':'g0'}]}"));
    OK(place("old", ONE_GPU));
    OK(place("new", GPU_AND("'queue':true,'lease_seconds':60")));
    CHECK_TEXT(books_held("new"), "queued");
}

static void check_has_started(const char *held)
{
    CHECK_TEXT(books_held("new"), held);
    CHECK_TEXT(books_actions("new", NULL), "queue grant");
    books_close();
}

static void its_lease_starts_with_its_cards(void)
{
    begin_to_wait();
    books_pass(30 * SECOND);
    books_restart();
    OK(release("old"));
    CHECK_INT(books_allocation("new")->lease_ends_ms, books.call.now.wall_ms + 60 * SECOND);
    check_has_started("active a:g0");
}

/* Not by `place`, which checks that a refusal has changed nothing. */
static void check_a_newcomer_is_too_late(void)
{
    struct request *request = parse_request(ONE_GPU);
    struct report report = {0};
    bool created;
    CHECK(!ledger_allocate(books.ledger, &books.call, "late", request, &created, &report,
                           &books.status));
    arena_clear(&report.arena);
    request_free(request);
    OK(books_commit());
}

static void a_new_host_goes_to_the_waiter_before_the_next_request(void)
{
    begin_to_wait();
    books.holds_commits = true;
    OK(put_cards("b", 1));
    check_a_newcomer_is_too_late();
    check_has_started("active b:g0");
}

static void the_grant_is_in_the_commit_that_makes_the_room(void)
{
    begin_to_wait();
    OK(cordon("a", NULL, true));
    OK(release("old"));
    CHECK_TEXT(books_held("new"), "queued");
    int commits = books.commits;
    OK(cordon("a", NULL, false));
    CHECK_INT(books.commits, commits + 1);
    check_has_started("active a:g0");
}

static void a_host_that_is_heard_again_serves_it_on_a_tick(void)
{
    begin_to_wait();
    books_pass(61 * SECOND);
    OK(release("old"));
    CHECK_TEXT(books_held("new"), "queued");
    OK(set_health("a", "g0", true));
    books_tick();
    OK(books_commit());
    check_has_started("active a:g0");
}

static void hold_one_of_two_cards(void)
{
    books_open();
    OK(put_cards("a", 2));
    OK(place("old", ONE_GPU));
}

static void a_failed_commit_puts_it_back_with_its_earmark(void)
{
    hold_one_of_two_cards();
    OK(place("new", BOTH_WAIT));
    books.fault = FAULT_FAILED;
    CHECK_INT(release("old"), STATUS_UNAVAILABLE);
    books.fault = FAULT_NONE;
    CHECK_TEXT(books_held("new"), "queued");
    FAILS(place("small", ONE_GPU), STATUS_NO_FIT, "new");
    OK(release("old"));
    check_has_started("active a:g0,g1");
}

static void a_waiter_whose_commit_failed_keeps_nothing(void)
{
    hold_one_of_two_cards();
    books.fault = FAULT_FAILED;
    CHECK_INT(place("new", BOTH_WAIT), STATUS_UNAVAILABLE);
    books.fault = FAULT_NONE;
    OK(place("small", ONE_GPU));
    books_close();
}

static void a_sickness_that_was_not_stored_holds_it_back(void)
{
    begin_to_wait();
    books.fault = FAULT_FAILED;
    CHECK_INT(set_health("a", "g0", false), STATUS_UNAVAILABLE);
    books.fault = FAULT_NONE;
    OK(release("old"));
    books_pass(2 * SECOND);
    CHECK_TEXT(books_held("new"), "queued");
    OK(set_health("a", "g0", true));
    check_has_started("active a:g0");
}

static void fail_to_save_the_grant(void)
{
    begin_to_wait();
    books_pass(61 * SECOND);
    OK(release("old"));
    OK(set_health("a", "g0", true));
    books.fault = FAULT_FAILED;
    ledger_catch_up(books.ledger, books.call.now);
    CHECK_INT(books_commit(), STATUS_UNAVAILABLE);
}

static void a_question_writes_nothing_while_commits_fail(void)
{
    fail_to_save_the_grant();
    ledger_catch_up(books.ledger, books.call.now);
    CHECK(!ledger_has_pending(books.ledger));
    books.fault = FAULT_NONE;
    books_pass(2 * SECOND);
    check_has_started("active a:g0");
}

static void a_grant_that_was_put_off_goes_before_the_next_request(void)
{
    fail_to_save_the_grant();
    books.fault = FAULT_NONE;
    ledger_catch_up(books.ledger, books.call.now);
    check_a_newcomer_is_too_late();
    check_has_started("active a:g0");
}

static void it_waits_until_an_import_is_written(void)
{
    begin_to_wait();
    books.holds_commits = true;
    OK(put_cards("b", 1));
    books.holds_commits = false;
    struct batch batch = ledger_set_aside(books.ledger);
    books_pass(2 * SECOND);
    ledger_catch_up(books.ledger, books.call.now);
    CHECK_TEXT(books_held("new"), "queued");
    CHECK_INT(ledger_deferrals(books.ledger), 0);
    CHECK(ledger_settle(books.ledger, store_commit(books.store, &batch, &books.status),
                        &books.status));
    books_pass(SECOND);
    check_has_started("active b:g0");
}

/* Whichever allocation fails, the release holds or fails whole, and the waiter starts later. */
static void a_pass_that_lacks_memory_leaves_the_release_alone(void)
{
    bool has_outlasted_pass = false;
    for (long failing = 1;; failing++) {
        begin_to_wait();
        books.failing_malloc = failing;
        enum status_code code = release("old");
        bool has_failed = books.malloc_failed;
        books.failing_malloc = 0;
        has_outlasted_pass |= has_failed && code == STATUS_OK;
        if (code != STATUS_OK)
            OK(release("old"));
        books_pass(SECOND);
        check_has_started("active a:g0");
        if (!has_failed)
            break;
    }
    CHECK(has_outlasted_pass);
}

static void a_plan_passes_over_a_waiter_that_uses_its_resource(void)
{
    books_open();
    OK(put_cards("a", 1));
    OK(put_site("{'rules':[],'resources':[{'name':'watts','limit':10}]}", false));
    OK(place("old", GPU_AND("'uses':{'watts':1}")));
    OK(place("new", GPU_AND("'queue':true,'uses':{'watts':1},'priority':2")));
    OK(apply((struct short_plan){"new", GPU_AND("'queue':true,'uses':{'watts':1},'priority':2"),
                                 "a:g0", .victims = "old"}));
    OK(place("other", GPU_AND("'queue':true,'uses':{'watts':1}")));
    OK(release("old"));
    CHECK_TEXT(books_held("new"), "active a:g0");
    CHECK_TEXT(books_actions("new", NULL), "queue wait promote");
    CHECK_TEXT(books_held("other"), "queued");
    books_close();
}

static void a_host_can_be_removed_from_under_an_earmark(void)
{
    begin_to_wait();
    OK(cordon("a", NULL, true));
    OK(release("old"));
    OK(remove_host("a"));
    books_restart();
    CHECK_TEXT(books_held("new"), "queued");
    OK(put_cards("b", 1));
    check_has_started("active b:g0");
}

int main(void)
{
    const struct test tests[] = {
        TEST(its_lease_starts_with_its_cards),
        TEST(a_new_host_goes_to_the_waiter_before_the_next_request),
        TEST(the_grant_is_in_the_commit_that_makes_the_room),
        TEST(a_host_that_is_heard_again_serves_it_on_a_tick),
        TEST(a_failed_commit_puts_it_back_with_its_earmark),
        TEST(a_waiter_whose_commit_failed_keeps_nothing),
        TEST(a_sickness_that_was_not_stored_holds_it_back),
        TEST(a_question_writes_nothing_while_commits_fail),
        TEST(a_grant_that_was_put_off_goes_before_the_next_request),
        TEST(it_waits_until_an_import_is_written),
        TEST(a_pass_that_lacks_memory_leaves_the_release_alone),
        TEST(a_plan_passes_over_a_waiter_that_uses_its_resource),
        TEST(a_host_can_be_removed_from_under_an_earmark),
    };
    return RUN_SUITE(tests);
}
