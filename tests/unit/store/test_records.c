/* What is committed comes back, on both engines. */
#include <stdio.h>
#include <string.h>

#include "model/text.h"
#include "samples.h"
#include "store/tables.h"
#include "store/transfer.h"
#include "support/scarce_memory.h"

static void every_field_survives_a_restart(void)
{
    struct site site = site_start();
    sample_store_everything(&site);
    site_open(&site);
    CHECK_TEXT(sample_contents(&site), sample_everything());
    site_close(&site);
}

static void records_are_replaced_and_removed_with_their_rows(void)
{
    struct site site = site_start();
    const char *nothing = sample_contents(&site);
    struct host *host = sample_host("h", "{'zone': 'a', 'devices': [{'id': 'g0'}, {'id': 'g1'}]}");
    struct host *smaller = sample_host("h", "{'devices': [{'id': 'g1'}]}");
    struct allocation *holder = HOLDER("a", "h", {.device_id = "g1"});
    struct token token = {.name = "t", .hash = "00", .role = ROLE_ADMIN};
    struct token viewer = {.name = "t", .hash = "01", .role = ROLE_VIEWER};
    struct quota open = {.project = "p"};
    struct quota tight = {.project = "p", .cpu_milli = {.limit = 5, .limited = true}};
    STORED(&site, HOST(NULL, host), ALLOCATION(NULL, holder), TOKEN(NULL, &token),
           QUOTA(NULL, &open));
    STORED(&site, HOST(host, smaller), TOKEN(&token, &viewer), QUOTA(&open, &tight));
    CHECK_TEXT(site_sql(&site, "SELECT count(*) || min(id) FROM devices"), "1g1");
    CHECK_TEXT(site_sql(&site, "SELECT count(zone) FROM hosts"), "0");
    CHECK_TEXT(site_sql(&site, "SELECT role FROM tokens"), "viewer");
    CHECK_TEXT(site_sql(&site, "SELECT cpu_milli FROM quotas"), "5");
    STORED(&site, ALLOCATION(holder, NULL), HOST(smaller, NULL), TOKEN(&viewer, NULL),
           QUOTA(&tight, NULL));
    CHECK_TEXT(sample_contents(&site), nothing);
    site_close(&site);
}

static void a_batch_that_fails_leaves_nothing(void)
{
    struct site site = site_start();
    sample_store_everything(&site);
    struct host *host = sample_host("new", "{}");
    site.serial++;
    REFUSED(&site, HOST(NULL, host), EVENT(.serial = 8),
            ALLOCATION(NULL, HOLDER("a", "plain", {.device_id = "g0"})), EVENT(.serial = 9));
    CHECK_INT(site.status.code, STATUS_UNAVAILABLE);
    CHECK_TEXT(sample_contents(&site), sample_everything());
    STORED(&site, HOST(NULL, host));
    site_close(&site);
}

/* Sizes around a page's, and names whose order depends on the collation. */
static void a_fleet_of_many_pages_loads_whole(void)
{
    static const char *const stems[] = {"a", "B", "a-", "\xc3\xa9"};
    struct site site = site_start();
    size_t count = 0;
    for (size_t size = PAGE_ROWS - 1; size <= PAGE_ROWS + 1; size++) {
        static struct change changes[2 * PAGE_ROWS];
        size_t change_count = 0;
        for (; count < size; count++) {
            char name[32];
            snprintf(name, sizeof name, "%s%zu", stems[count % COUNT_OF(stems)], count);
            changes[change_count++] =
                (struct change)HOST(NULL, sample_host(name, "{'devices': [{'id': 'g0'}]}"));
            changes[change_count++] =
                (struct change)ALLOCATION(NULL, HOLDER(name, name, {.device_id = "g0"}));
        }
        CHECK_INT(site_commit(&site, changes, change_count), COMMIT_DONE);
        struct store_contents contents = {.fleet = fleet_new()};
        CHECK(store_load(site.store, &contents, &site.status));
        size_t held = 0;
        for (const struct host *host = fleet_host_after(contents.fleet, NULL); host;
             host = fleet_next_host(host))
            held += (size_t)host->devices[0].use.holders;
        CHECK_INT(held, size);
        CHECK(fleet_find_allocation(contents.fleet, "a0")->request ==
              fleet_find_allocation(contents.fleet, "B1")->request);
        fleet_free(contents.fleet);
    }
    site_close(&site);
}

static void hosts_with_like_links_keep_their_own_cards(void)
{
    struct site site = site_start();
    STORED(&site,
           HOST(NULL, sample_host("a", "{'devices': [{'id': 'p'}, {'id': 'q'}], "
                                       "'links': [{'a': 'q', 'b': 'p', 'kind': 'pix'}]}")),
           HOST(NULL, sample_host("b", "{'devices': [{'id': 'y'}, {'id': 'x'}], "
                                       "'links': [{'a': 'x', 'b': 'y', 'kind': 'pix'}]}")));
    CHECK_CONTAINS(sample_contents(&site), "{\"a\":\"x\",\"b\":\"y\",\"kind\":\"pix\"");
    site_close(&site);
}

static bool list_serial(void *context, const struct log_event *event)
{
    text_append(context, sizeof(struct number_text), "%d ", (int)event->serial);
    return true;
}

static struct number_text serials(struct site *site, struct event_filter filter)
{
    struct number_text list = {""};
    CHECK(store_read_events(site->store, &filter, list_serial, list.text, &site->status));
    return list;
}

#define SERIALS(site, ...) serials(site, (struct event_filter){__VA_ARGS__}).text

static void events_are_filtered(void)
{
    struct site site = site_start();
    STORED(&site, EVENT(.serial = 2, .host = "h"),
           EVENT(.serial = 3, .allocation = "a", .host = "h", .project = "p"),
           EVENT(.serial = 5, .project = "p"), EVENT(.serial = 9, .host = "h"));
    CHECK_TEXT(SERIALS(&site, 0), "2 3 5 9 ");
    CHECK_TEXT(SERIALS(&site, .after = 2, .limit = 2), "3 5 ");
    CHECK_TEXT(SERIALS(&site, .newest = true, .limit = 2, .host = "h"), "3 9 ");
    CHECK_TEXT(SERIALS(&site, .project = "p"), "3 5 ");
    CHECK_TEXT(SERIALS(&site, .allocation = "a"), "3 ");
    CHECK_TEXT(SERIALS(&site, .host = "h' OR '1'='1"), "");
    site_close(&site);
}

static void only_the_newest_events_stay(void)
{
    struct site site = site_start();
    site.events_kept = 3;
    STORED(&site, EVENT(.serial = 10), EVENT(.serial = 20));
    REFUSED(&site, EVENT(.serial = 30), EVENT(.serial = 20));
    STORED(&site, EVENT(.serial = 30));
    CHECK_TEXT(SERIALS(&site, 0), "10 20 30 ");
    site_open(&site);
    STORED(&site, EVENT(.serial = 40), EVENT(.serial = 50));
    CHECK_TEXT(SERIALS(&site, 0), "30 40 50 ");
    site.events_kept = 1;
    STORED(&site, EVENT(.serial = 60));
    CHECK_TEXT(SERIALS(&site, 0), "60 ");
    site_close(&site);
}

static bool list_usage(void *context, const struct usage *usage)
{
    text_append(context, sizeof(struct number_text), "%d%s=%g ", (int)usage->day, usage->project,
                usage->card_seconds);
    return true;
}

static void usage_is_summed_by_day(void)
{
    struct site site = site_start();
    STORED(&site, USAGE("p", "", 1, 1), USAGE("p", "", 2, 1.5), USAGE("", "", 3, 4),
           USAGE("p", "", 2, 2), USAGE("p", "", 4, 1));
    struct number_text list = {""};
    CHECK(store_read_usage(site.store, NULL, 2, 3, list_usage, list.text, &site.status));
    CHECK_TEXT(list.text, "2p=3.5 3=4 ");
    site_close(&site);
}

static void a_batch_adds_to_any_number_of_usage_rows(void)
{
    enum {
        DAYS = 20,
        COUNT = 6 * DAYS
    };
    struct usage usages[COUNT];
    struct change changes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        usages[i] = (struct usage){"p", i % 3 ? "A100" : "T4", i / 3 % DAYS, 1, "vm"};
        changes[i] = (struct change){&usage_record, .after = &usages[i]};
    }
    struct site site = site_start();
    CHECK_INT(site_commit(&site, changes, COUNT), COMMIT_DONE);
    CHECK_TEXT(site_sql(&site, "SELECT count(*) FROM usage WHERE card_seconds = "
                               "CASE model WHEN 'T4' THEN 2 ELSE 4 END"),
               "40");
    site_close(&site);
}

static void impossible_rows_are_reported_as_damage(void)
{
    static const char *const cases[][2] = {
        {"UPDATE allocations SET request = '{\"zone\": 1}'", "allocation cpu: request: zone"},
        {"UPDATE allocations SET state = 'act!ve'", "allocation cpu: state"},
        {"UPDATE allocations SET state = 'active'", "allocation waiter: its grants"},
        {"DELETE FROM grants WHERE device = 'g0'", "allocation mover: its grants"},
        {"DELETE FROM placements WHERE allocation = 'cpu'", "cpu: it has no placement"},
        {"UPDATE devices SET position = 0", "host plain: two devices"},
        {"UPDATE devices SET position = position + 1", "host plain: devices[0].id"},
        {"UPDATE devices SET failures = 4000000000", "host plain: failures"},
        {"UPDATE devices SET mig = '[' WHERE id = 'm'", "host rich: mig"},
        {"UPDATE hosts SET links = '[[0, 9, \"sys\", 0]]' WHERE name = 'rich'", "host rich: links"},
        {"UPDATE hosts SET links = '[[0]]' WHERE name = 'rich'", "host rich: links"},
        {"UPDATE hosts SET cpu_milli = -1", "host bare: cpu_milli"},
        {"UPDATE quotas SET cards = '{\"A100\": -1}'", "quotas: cards"},
        {"UPDATE tokens SET role = ''", "tokens: role"},
        {"INSERT INTO tokens (name, hash, role, scope, created_ms) SELECT 'twin', hash, role, "
         "scope, 0 FROM tokens",
         "same secret"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = site_start();
        sample_store_everything(&site);
        CHECK_TEXT(site_sql(&site, cases[i][0]), "");
        CHECK_CONTAINS(sample_contents(&site), cases[i][1]);
        CHECK_CONTAINS(site.status.detail, "the database is damaged");
        site_close(&site);
    }
}

static void check_is_newer(const struct site *site, const char *where)
{
    CHECK_CONTAINS(site->status.detail, where);
    CHECK_CONTAINS(site->status.detail, "written by a newer Berth");
    CHECK_CONTAINS(site->status.detail, "upgrade the program");
    CHECK(!strstr(site->status.detail, "damaged"));
    CHECK_INT(site->status.code, STATUS_INVALID);
}

static void what_this_build_does_not_know_is_refused_as_newer(void)
{
    static const char *const cases[][2] = {
        {"UPDATE allocations SET request = '{\"gpus\": 1}'", "allocation cpu: request: gpus"},
        {"UPDATE allocations SET request = '{\"devices\": [{\"watts\": 1}]}'", "devices[0].watts"},
        {"UPDATE allocations SET request = '{\"policy\": \"fair\"}'", "request: policy"},
        {"UPDATE allocations SET state = 'gone'", "allocation cpu: state"},
        {"UPDATE devices SET sharing = 'leased'", "host plain: sharing"},
        {"UPDATE devices SET mig = '{\"profiles\": [{\"engines\": 1}]}' WHERE id = 'm'",
         "mig: profiles[0].engines"},
        {"UPDATE hosts SET links = '[[0, 1, \"xgmi\", 0]]' WHERE name = 'rich'",
         "host rich: links"},
        {"UPDATE tokens SET role = 'root'", "tokens: role"},
        {"ALTER TABLE devices ADD watts INTEGER", "devices: watts"},
        {"ALTER TABLE events ADD trace TEXT", "events: trace"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site sites[] = {site_new(), site_new_file()};
        for (size_t j = 0; j < COUNT_OF(sites); j++) {
            site_open(&sites[j]);
            sample_store_everything(&sites[j]);
            CHECK_TEXT(site_sql(&sites[j], cases[i][0]), "");
            site_open(&sites[j]);
            sample_contents(&sites[j]);
            check_is_newer(&sites[j], cases[i][1]);
            site_close(&sites[j]);
        }
        struct site to = site_new();
        CHECK(!store_restore(to.location, sites[1].location, 0, &to.status));
        check_is_newer(&to, cases[i][1]);
        to.status = (struct status){0};
        CHECK(!store_copy(to.location, sites[1].location, &to.status));
        check_is_newer(&to, cases[i][1]);
    }
}

static void a_newer_schema_is_neither_restored_nor_copied(void)
{
    struct site file = site_new_file(), to = site_new();
    site_open(&file);
    site_close(&file);
    site_sql(&file, "UPDATE berth SET schema_version = 999");
    CHECK(!store_restore(to.location, file.location, 0, &to.status));
    check_is_newer(&to, "version 999");
    to.status = (struct status){0};
    CHECK(!store_copy(to.location, file.location, &to.status));
    check_is_newer(&to, "version 999");
}

static void a_newer_or_foreign_database_is_refused(void)
{
    struct site site = site_start();
    site_close(&site);
    site_sql(&site, "UPDATE berth SET schema_version = 999");
    CHECK(!store_open(site.location, &site.status));
    CHECK_CONTAINS(site.status.detail, "newer Berth");

    site = site_new();
    site_sql(&site, "CREATE TABLE customers (name TEXT)");
    CHECK(!store_open(site.location, &site.status));
    CHECK_CONTAINS(site.status.detail, "not Berth's");
    CHECK_CONTAINS(site_sql(&site, "SELECT * FROM hosts"), "hosts");
}

static void a_lack_of_memory_fails_a_load_cleanly(void)
{
    struct site site = site_start();
    sample_store_everything(&site);
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        struct store_contents contents = {.fleet = fleet_new()};
        memory_fail_after(successes);
        bool loaded = store_load(site.store, &contents, &site.status);
        failed = memory_restore();
        CHECK_INT(loaded ? STATUS_OK : site.status.code, failed ? STATUS_NO_MEMORY : STATUS_OK);
        fleet_free(contents.fleet);
    }
    CHECK_TEXT(sample_contents(&site), sample_everything());
    site_close(&site);
}

static void a_lack_of_memory_fails_a_commit_whole(void)
{
    struct site site = site_start();
    const char *nothing = sample_contents(&site);
    struct host *host =
        sample_host("h", "{'labels': {'a': 'b'}, 'devices': [{'id': 'g0'}, "
                         "{'id': 'g1'}], 'links': [{'a': 'g0', 'b': 'g1', 'kind': 'pix'}]}");
    struct allocation *holder = HOLDER("a", "h", {.device_id = "g0"});
    long successes = 0;
    for (;; successes++) {
        site_open(&site);
        memory_fail_after(successes);
        enum commit_outcome outcome = COMMIT(&site, HOST(NULL, host), ALLOCATION(NULL, holder));
        bool failed = memory_restore();
        CHECK_INT(outcome, failed ? COMMIT_FAILED : COMMIT_DONE);
        if (!failed)
            break;
        CHECK_TEXT(sample_contents(&site), nothing);
    }
    CHECK(successes > 0);
    site_close(&site);
}

int main(void)
{
    const struct test tests[] = {
        TEST(every_field_survives_a_restart),
        TEST(records_are_replaced_and_removed_with_their_rows),
        TEST(a_batch_that_fails_leaves_nothing),
        TEST(a_fleet_of_many_pages_loads_whole),
        TEST(hosts_with_like_links_keep_their_own_cards),
        TEST(events_are_filtered),
        TEST(only_the_newest_events_stay),
        TEST(usage_is_summed_by_day),
        TEST(a_batch_adds_to_any_number_of_usage_rows),
        TEST(impossible_rows_are_reported_as_damage),
        TEST(what_this_build_does_not_know_is_refused_as_newer),
        TEST(a_newer_schema_is_neither_restored_nor_copied),
        TEST(a_newer_or_foreign_database_is_refused),
        TEST(a_lack_of_memory_fails_a_load_cleanly),
        TEST(a_lack_of_memory_fails_a_commit_whole),
    };
    return site_run_on_both(tests, COUNT_OF(tests));
}
