/* What the queue, leases and bookings promise, on random days. */
#include <stdlib.h>

#include "model/resource.h"
#include "placement/calendar.h"
#include "placement/prospect.h"
#include "support/suite.h"
#include "timeline.h"

enum {
    DAYS = 400
};

static struct world world;
static int by_way[WAY_COUNT], by_mode[SHARING_COUNT];

static void run_days(struct onlooker onlooker, uint64_t count)
{
    memset(by_way, 0, sizeof by_way);
    for (uint64_t seed = 1; seed <= count; seed++)
        timeline_free(timeline_run(seed, onlooker));
}

static void check_every_way_was_seen(int least)
{
    for (enum way way = 0; way < WAY_COUNT; way++)
        CHECK(by_way[way] >= least);
}

/* An amendment or a renewal may keep what a newcomer would not get. */
static void count_cards(struct timeline *timeline, enum way way, struct allocation *entered)
{
    world_load(&world, timeline->fleet);
    CHECK_SEED(!world_is_overbooked(&world) && !world_exceeds_resource(&world), timeline->seed);
    by_way[way]++;
    if (way == WAY_AMEND || way == WAY_RENEW)
        return;
    world_remove(&world, entered->id);
    CHECK_SEED(world_enter(&world, entered->request, &entered->placements), timeline->seed);
    const struct span lease = {timeline->fleet->now_ms,
                               tenant_end(timeline->fleet, entered->placements.items)};
    for (const struct placement *held = entered->placements.items;
         held < entered->placements.items + entered->placements.count; held++) {
        const struct guest guest = guest_of(timeline->fleet, entered->request, held);
        CHECK_SEED(!guest_meets_window(&guest, lease), timeline->seed);
        for (size_t i = 0; i < held->grant_count; i++)
            by_mode[held->grants[i].sharing] += way == WAY_QUEUE;
    }
}

static void no_card_is_doubled_or_overbooked(void)
{
    run_days((struct onlooker){.after = count_cards}, DAYS);
    check_every_way_was_seen(50);
    for (enum sharing mode = 0; mode < SHARING_COUNT; mode++)
        CHECK(by_mode[mode] >= 100);
}

static struct forecast binding;
static uint64_t kept_before;

static void note_what_is_kept(struct timeline *timeline, enum way way, const struct allocation *old)
{
    binding = timeline_forecast(timeline, way == WAY_QUEUE ? old : NULL);
    kept_before = forecast_kept(&binding);
}

/* An earmark without a time gives way to those who draw on a booking. */
static void check_what_is_kept(struct timeline *timeline, enum way way, struct allocation *entered)
{
    if (!timeline->is_monotone)
        return;
    const uint64_t lost = kept_before & ~forecast_kept(&binding);
    for (int i = 0; i < binding.count; i++)
        CHECK_SEED(!(lost >> i & 1) || (binding.promises[i]->is_vague && entered->request->booking),
                   timeline->seed);
    by_way[way] += kept_before != 0;
}

static void no_way_to_a_card_takes_the_room_of_a_promise(void)
{
    run_days((struct onlooker){note_what_is_kept, check_what_is_kept, .passed = NULL}, DAYS);
    check_every_way_was_seen(50);
}

/* What each waiter was told after the last pass, by its number. */
static struct word {
    int64_t start_ms; /* of its earmark, or 0 */
    struct digest earmark;
    uint64_t ahead;  /* bit n: waiter n was */
    bool is_excused; /* one who is ahead of it has started since */
} words[TIMELINE_STEPS];
static int times_kept, starts_in_time, bookings_drawn;

static int number_of(const struct allocation *waiter)
{
    return (int)strtol(waiter->id, NULL, 10);
}

static void note_start(struct timeline *timeline, enum way way, const struct allocation *waiter)
{
    if (way != WAY_QUEUE)
        return;
    starts_in_time += words[number_of(waiter)].start_ms == timeline->fleet->now_ms;
    while ((waiter = timeline_next_waiter(timeline, waiter)))
        words[number_of(waiter)].is_excused = true;
}

static struct word word_for(const struct timeline *timeline, const struct allocation *waiter)
{
    const struct promise *earmark = timeline_earmark(timeline, waiter);
    struct word word = {.start_ms = earmark && !earmark->is_vague ? earmark->span.from_ms : 0};
    if (earmark) {
        digest_number(&word.earmark, word.start_ms);
        digest_text(&word.earmark, scene_spell(timeline->scene, &earmark->placements));
    }
    return word;
}

/* Only a waiter that is ahead, and has started, overtaken it or got another earmark, excuses a
 * delay. */
static void check_earmarks(struct timeline *timeline)
{
    bool is_excused = timeline->is_upset || !timeline->is_monotone;
    uint64_t ahead = 0;
    WAITER_FOREACH(waiter, timeline)
    {
        struct word *old = &words[number_of(waiter)], new = word_for(timeline, waiter);
        CHECK_SEED(!new.start_ms || new.start_ms > timeline->fleet->now_ms, timeline->seed);
        if (old->start_ms && !is_excused && !old->is_excused && !(ahead & ~old->ahead)) {
            CHECK_SEED(new.start_ms &&new.start_ms <= old->start_ms, timeline->seed);
            times_kept++;
        }
        is_excused |= !digest_equal(old->earmark, new.earmark) && new.earmark.low;
        new.ahead = ahead;
        *old = new;
        ahead |= (uint64_t)(new.earmark.low != 0) << number_of(waiter);
    }
}

static bool is_drawn_on(const struct fleet *fleet, const struct promise *booking)
{
    const struct allocation *holder = fleet_allocation_after(fleet, NULL);
    while (holder && !(holder->placements.count && promise_serves(booking, holder->request)))
        holder = fleet_next_allocation(holder);
    return holder;
}

/* A booking keeps no quota. */
static void check_bookings(struct timeline *timeline)
{
    for (int i = 0; timeline->is_monotone && i < TIMELINE_BOOKINGS; i++) {
        struct booked *booking = &timeline->bookings[i];
        struct status status;
        if (!booking->request)
            continue;
        CHECK_SEED(calendar_holds(timeline->placer, &booking->promise, &status), timeline->seed);
        if (booking->promise.span.from_ms > timeline->fleet->now_ms ||
            is_drawn_on(timeline->fleet, &booking->promise) ||
            fleet_find_quota(timeline->fleet, booking->request->project))
            continue;
        struct request *request = timeline_draw_all(booking);
        struct arena arena = {0};
        struct placements placements;
        CHECK_SEED(placer_decide(timeline->placer, request, &arena, &placements, &status),
                   timeline->seed);
        bookings_drawn++;
        arena_clear(&arena);
        request_free(request);
    }
}

static int run_days_keeping_words(bool is_short_of_memory, uint64_t count)
{
    int failed_passes = 0;
    times_kept = starts_in_time = bookings_drawn = 0;
    for (uint64_t seed = 1; seed <= count; seed++) {
        memset(words, 0, sizeof words);
        struct timeline *timeline =
            timeline_run(seed, (struct onlooker){note_start, count_cards, check_earmarks,
                                                 check_bookings, is_short_of_memory});
        failed_passes += timeline->failed_passes;
        timeline_free(timeline);
    }
    return failed_passes;
}

static void no_promise_starts_later_for_one_who_ranks_behind_it(void)
{
    run_days_keeping_words(false, DAYS);
    CHECK(times_kept > 5000 && starts_in_time > 200 && bookings_drawn > 500);
}

static void nor_for_a_pass_that_runs_out_of_memory(void)
{
    CHECK(run_days_keeping_words(true, DAYS / 10) > 2000);
    CHECK(times_kept > 500);
}

static void every_waiter_starts_once_the_holders_leave(void)
{
    size_t waiters = 0;
    for (uint64_t seed = 1; seed <= DAYS; seed++) {
        struct timeline *timeline = timeline_run(seed, (struct onlooker){0});
        const size_t *left = &timeline->fleet->allocations_by_state[ALLOCATION_QUEUED];
        waiters += *left;
        size_t before;
        do {
            before = *left;
            timeline_clear(timeline);
        } while (*left && *left < before);
        CHECK_SEED(*left == 0 && TAILQ_EMPTY(&timeline->fleet->promises), seed);
        timeline_free(timeline);
    }
    CHECK(waiters > 500);
}

static struct scene *idle_copy(const struct fleet *fleet)
{
    struct scene *idle = scene_new();
    for (struct host *host = fleet_host_after(fleet, NULL); host; host = fleet_next_host(host))
        scene_put(idle, timeline_mended(host));
    const struct resource *resource = fleet_resource_after(fleet, NULL);
    if (resource)
        scene_resource(idle, resource->name, resource->limit, resource->per);
    if (fleet_first_quota(fleet))
        fleet_put_quota(idle->fleet, record_clone(&quota_record, fleet_first_quota(fleet)));
    return idle;
}

static void it_admits_what_would_fit_an_idle_fleet(void)
{
    int answers[2] = {0};
    for (uint64_t seed = 1; seed <= DAYS; seed++) {
        struct timeline *timeline = timeline_run(seed, (struct onlooker){0});
        struct scene *idle = idle_copy(timeline->fleet);
        for (int i = 0; i < 20; i++) {
            struct request *request = timeline_request(timeline);
            struct arena arena = {0};
            struct placements placements;
            struct status status;
            bool fits = placer_decide(idle->placer, request, &arena, &placements, &status);
            /* What is reserved for free GPUs depends on their present health. */
            bool may_differ = !timeline->is_monotone && !request->gpu_count;
            CHECK_SEED(queue_admits(timeline->queue, request, &status) == fits || may_differ, seed);
            answers[fits]++;
            arena_clear(&arena);
            request_free(request);
        }
        scene_free(idle);
        timeline_free(timeline);
    }
    CHECK(answers[false] > 1000 && answers[true] > 1000);
}

static bool note_grant(void *context, struct allocation *waiter,
                       const struct placements *placements, struct status *status)
{
    (void)placements;
    *(struct allocation **)context = waiter;
    return status_fail(status, STATUS_FAILED, "the first grant ends the pass");
}

static struct digest all_standings(struct timeline *timeline)
{
    struct digest all = {0};
    digest_numbers(&all, (int64_t)timeline->fleet->openings, queue_needs_pass(timeline->queue));
    WAITER_FOREACH(waiter, timeline)
    {
        const struct standing standing = queue_standing(timeline->queue, waiter, false);
        digest_numbers(&all, standing.position, standing.start_ms,
                       standing.earmark && standing.earmark->is_behind);
        digest_text(&all, standing.reason);
    }
    return all;
}

/* One for each day, since the newcomer stays in the queue. */
static void a_newcomer_gets_what_was_foretold(void)
{
    int at_once = 0, timed = 0, untimed = 0, overtaking = 0;
    for (uint64_t seed = 1; seed <= UINT64_C(2) * DAYS; seed++) {
        struct timeline *timeline = timeline_run(seed, (struct onlooker){0});
        struct request *request = NULL;
        enum prospect prospect = PROSPECT_FITS;
        struct status status;
        for (int i = 0; i < 30 && (prospect == PROSPECT_FITS || prospect == PROSPECT_NEVER); i++) {
            request_free(request);
            request = timeline_request(timeline);
            REQUIRE(prospect_of(timeline->placer, request, &prospect, &status));
            CHECK_SEED(prospect == PROSPECT_FITS ||
                           (prospect != PROSPECT_NEVER) ==
                               queue_admits(timeline->queue, request, &status),
                       seed);
        }
        if (prospect == PROSPECT_BUSY || prospect == PROSPECT_CLOSED) {
            const struct digest before = all_standings(timeline);
            struct standing told;
            REQUIRE(queue_foretell(timeline->queue, request, false, &told, &status));
            CHECK_SEED(digest_equal(all_standings(timeline), before), seed);

            struct allocation *waiter = allocation_new("new", request), *started = NULL;
            waiter->state = ALLOCATION_QUEUED;
            waiter->created_ms = timeline->fleet->now_ms;
            waiter->generation = timeline->allocations + 1;
            fleet_add_allocation(timeline->fleet, waiter);
            queue_serve(timeline->queue, note_grant, (void *)&started, &status);
            const struct standing got = queue_standing(timeline->queue, waiter, false);
            CHECK_SEED((told.start_ms == timeline->fleet->now_ms) == (started == waiter), seed);
            CHECK_SEED(started || (got.position == told.position && got.start_ms == told.start_ms),
                       seed);
            at_once += started == waiter;
            timed += !started && told.start_ms;
            untimed += !started && !told.start_ms;
            overtaking += !started && timeline_next_waiter(timeline, waiter);
        }
        request_free(request);
        timeline_free(timeline);
    }
    CHECK(at_once > 2 && timed > 100 && untimed > 100 && overtaking > 100);
}

int main(void)
{
    const struct test tests[] = {
        TEST(no_card_is_doubled_or_overbooked),
        TEST(no_way_to_a_card_takes_the_room_of_a_promise),
        TEST(no_promise_starts_later_for_one_who_ranks_behind_it),
        TEST(nor_for_a_pass_that_runs_out_of_memory),
        TEST(every_waiter_starts_once_the_holders_leave),
        TEST(it_admits_what_would_fit_an_idle_fleet),
        TEST(a_newcomer_gets_what_was_foretold),
    };
    return RUN_SUITE(tests);
}
