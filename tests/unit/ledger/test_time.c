/* Heartbeats, health and deadlines. */
#include <stdio.h>
#include <stdlib.h>

#include "verbs.h"

#define WATCHED "{'heartbeat_ttl_seconds':10,'devices':[{'id':'g0'},{'id':'g1'}]}"
#define RESERVATION GPU_AND("'ttl_seconds':10")

static struct device_report busy(const char *id, double percent)
{
    struct telemetry *telemetry = telemetry_new();
    REQUIRE(telemetry);
    telemetry->utilization_percent = reading_of(percent);
    return (struct device_report){id, .has_health = true, .healthy = true, .telemetry = telemetry};
}

static void telemetry_is_never_written(void)
{
    books_open();
    OK(put_cards("a", 2));
    int commits = books.commits;
    books.failing_malloc = 1;
    OK(heartbeat("a", busy("g0", 40)));
    CHECK(!books.malloc_failed);
    OK(heartbeat("a", busy("g1", 4294967295.0)));
    OK(heartbeat("a", busy("not-registered", 90)));
    OK(heartbeat("a", (struct device_report){.id = "g0"}));
    CHECK_INT(host_utilization(books_host("a")).value, 40);
    CHECK_INT(books.commits, commits);
    CHECK_INT(heartbeat("b", busy("g0", 1)), STATUS_NOT_FOUND);
    books_close();
}

static void a_sick_card_returns_by_itself(void)
{
    books_open();
    OK(put_cards("a", 1));
    OK(set_health("a", "g0", false));
    books_restart();
    FAILS(place("vm", ONE_GPU), STATUS_NO_FIT, "unhealthy");
    CHECK_TEXT(books_last_event(NULL, "a"), "|g0|XID 79");
    OK(set_health("a", "g0", true));
    CHECK_TEXT(books_device("a", "g0")->health_reason, NULL);
    OK(place("vm", ONE_GPU));
    books_close();
}

static void flap(int times)
{
    for (int i = 0; i < times; i++) {
        OK(set_health("a", "g0", false));
        OK(set_health("a", "g0", false));
        OK(set_health("a", "g0", true));
    }
}

static void a_card_that_keeps_failing_stays_out_until_cleared(void)
{
    books_open();
    OK(put_cards("a", 1));
    flap(2);
    books_freeze(25 * HOUR);
    flap(1);
    OK(put_host("a", "{'devices':[{'id':'g0','healthy':false}]}"));
    OK(put_cards("a", 1));
    books_restart();
    CHECK_TEXT(books_cards("a"), "g0");
    flap(1);
    CHECK_TEXT(books_cards("a"), "g0(cordoned)");
    CHECK_CONTAINS(books_device("a", "g0")->cordon_reason, "3 times within 24 hours; last: XID 79");
    OK(cordon("a", "g0", false));
    flap(2);
    CHECK_TEXT(books_cards("a"), "g0");
    books_close();
}

static void a_guest_that_the_books_lack_bars_its_card(void)
{
    books_open();
    OK(put_cards("a", 1));
    const char *guest = "vm";
    OK(heartbeat("a", (struct device_report){"g0", .has_guests = true, .guests = {&guest, 1}}));
    OK(heartbeat("a", busy("g0", 1)));
    books_restart();
    CHECK_TEXT(books_cards("a"), "g0(unknown_holder)");
    OK(adopt("vm", "a", "g0"));
    CHECK_TEXT(books_cards("a"), "g0");
    books_close();
}

static void a_silent_host_goes_stale_and_loses_its_readings(void)
{
    books_open();
    OK(put_host("a", WATCHED));
    OK(put_cards("unwatched", 0));
    books_pass(6 * SECOND);
    OK(heartbeat("a", busy("g0", 40)));
    OK(cordon("a", "g1", true));
    books_pass(10 * SECOND);
    CHECK(!books_host("a")->stale);
    books_pass(1);
    CHECK(books_host("a")->stale && !books_host("unwatched")->stale);
    CHECK(!host_utilization(books_host("a")).known);
    CHECK_INT(place("vm", ONE_GPU), STATUS_NO_FIT);
    OK(heartbeat("a", (struct device_report){0}));
    OK(place("vm", ONE_GPU));
    books_pass(11 * SECOND);
    CHECK(books_host("a")->stale);
    books_close();
}

static void a_sweep_reaches_every_host_of_a_large_fleet(void)
{
    enum {
        HOSTS = 9000
    };
    books_open();
    static struct host *hosts[HOSTS];
    for (int i = 0; i < HOSTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "h%04d", i);
        hosts[i] = parse_host(name, "{'heartbeat_ttl_seconds':10}");
    }
    struct registered tally;
    OK(books_end(
        ledger_register(books_begin(), &books.call, hosts, HOSTS, false, &tally, &books.status)));
    books_pass(9 * SECOND);
    OK(heartbeat("h4095", (struct device_report){0}));
    books_pass(3 * SECOND);
    int stale = 0;
    for (const struct host *host = books_host("h0000"); host; host = fleet_next_host(host))
        stale += host->stale;
    CHECK_INT(stale, HOSTS - 1);
    books_pass(9 * SECOND);
    CHECK(books_host("h4095")->stale);
    books_close();
}

static void a_reservation_lapses_unless_confirmed(void)
{
    books_open();
    OK(put_cards("a", 2));
    OK(place("kept", RESERVATION));
    OK(place("lost", RESERVATION));
    CHECK_INT(books_allocation("lost")->expires_ms, books.call.now.wall_ms + 10 * SECOND);
    books_pass(5 * SECOND);
    OK(place("lost", RESERVATION));
    OK(amend("lost", GPU_AND("'cpu_milli':1")));
    books_pass(5 * SECOND - 1);
    OK(confirm("kept"));
    CHECK_TEXT(books_held("lost"), "reserved a:g1");
    books_pass(1);
    CHECK_INT(confirm("lost"), STATUS_NOT_FOUND);
    CHECK_TEXT(books_actions("lost", NULL), "place amend lapse");
    books_pass(20 * SECOND);
    CHECK_TEXT(books_held("kept"), "active a:g0");
    books_close();
}

static void reserve_on_watched(void)
{
    books_open();
    OK(put_host("a", WATCHED));
    OK(place("vm", RESERVATION));
    books_pass(6 * SECOND);
}

static void check_time_left(int64_t ms)
{
    books_tick();
    int64_t told_ms = books_allocation("vm")->expires_ms - books.call.now.wall_ms;
    CHECK(llabs(told_ms - ms) < SECOND);
    books_pass(ms - 1);
    CHECK_TEXT(books_held("vm"), "reserved a:g0");
    CHECK(!books_host("a")->stale);
    books_pass(2);
    CHECK_TEXT(books_held("vm"), "none");
    CHECK(books_host("a")->stale);
    books_close();
}

static void a_restart_gives_everyone_their_full_time(void)
{
    reserve_on_watched();
    books_restart();
    check_time_left(10 * SECOND);
}

static void the_time_of_a_load_counts_against_nobody(void)
{
    reserve_on_watched();
    books.fault = FAULT_NO_LEAD;
    books_tick();
    books.fault = FAULT_NONE;
    REQUIRE(ledger_lead(books.ledger, books.call.now, &books.status));
    books_freeze(900);
    check_time_left(10 * SECOND);
}

static void the_time_of_a_freeze_counts_against_nobody(void)
{
    reserve_on_watched();
    books_freeze(HOUR);
    check_time_left(4 * SECOND);
}

static void a_jump_of_the_wall_clock_moves_no_deadline(void)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        reserve_on_watched();
        books.call.now.wall_ms += sign * (48 * HOUR);
        check_time_left(4 * SECOND);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(telemetry_is_never_written),
        TEST(a_sick_card_returns_by_itself),
        TEST(a_card_that_keeps_failing_stays_out_until_cleared),
        TEST(a_guest_that_the_books_lack_bars_its_card),
        TEST(a_silent_host_goes_stale_and_loses_its_readings),
        TEST(a_sweep_reaches_every_host_of_a_large_fleet),
        TEST(a_reservation_lapses_unless_confirmed),
        TEST(a_restart_gives_everyone_their_full_time),
        TEST(the_time_of_a_load_counts_against_nobody),
        TEST(the_time_of_a_freeze_counts_against_nobody),
        TEST(a_jump_of_the_wall_clock_moves_no_deadline),
    };
    return RUN_SUITE(tests);
}
