/* A screenful of the page's timeline: some hosts with their bars, and some bookings. A project's
 * token gets the bars of others without their names. */
#include <stdlib.h>
#include <string.h>

#include "model/booking.h"
#include "model/period.h"
#include "model/text.h"
#include "web/claims.h"
#include "web/host_view.h"
#include "web/listing.h"
#include "web/web.h"
#include "wire/record_json.h"

enum {
    PAGE_HOSTS = 20,
    FEW_BARS = 8,    /* of holders on one of several hosts, and as many of all else */
    PAGE_BARS = 100, /* of a host that is alone */
    MOST_STEPS = 100,
    PAGE_BOOKINGS = 20,
    FEW_DRAWERS = 5
};

struct timeline {
    struct exchange *exchange;
    const char *host; /* a whole name, or else a part of any */
    const char *project;
    const char *name; /* of an allocation or a booking, whose hosts are shown */
    bool only_kept;
    const struct host *alone; /* if set, `skip` counts its bars and not hosts */
    int64_t skip, skip_bookings, end_ms;
};

static const struct request *request_of(const struct claim *claim)
{
    return claim->part ? claim->part->request : NULL;
}

static bool is_asked_for(const struct timeline *view, const char *name,
                         const struct request *request)
{
    return request_is_of(request, view->project) &&
           (!view->name || (text_equal(view->name, name) && web_may_name(view->exchange, request)));
}

static bool is_named(const struct timeline *view, const char *host)
{
    return !view->host ||
           (view->alone ? text_equal(host, view->host) : search_contains(host, view->host));
}

static bool is_holder(const struct claim *claim)
{
    return claim->kind >= CLAIM_RESERVED;
}

static struct claims claims_of(const struct timeline *view, const struct host *host,
                               struct arena *arena)
{
    return claims_on(view->exchange->fleet, host, view->exchange->call.now.wall_ms, arena);
}

static bool passes(const struct timeline *view, const struct host *host)
{
    if (!is_named(view, host->name))
        return false;
    bool has_kept = !view->only_kept, has_asked = !view->project && !view->name;
    if (has_kept && has_asked)
        return true;
    struct arena arena = {0};
    struct claims claims = claims_of(view, host, &arena);
    for (const struct claim *at = claims.items; at < claims.items + claims.count; at++) {
        if (at->span.from_ms >= view->end_ms)
            continue;
        has_kept |= !is_holder(at) && at->kind != CLAIM_CLOSED;
        has_asked |= at->part && is_asked_for(view, at->name, at->part->request);
    }
    view->exchange->arena.failed |= arena.failed;
    arena_clear(&arena);
    return has_kept && has_asked;
}

/* Holders as they leave, and then the rest as it begins. Those of others come after the caller's,
 * so that the order tells nothing of their names. It is 0 for the parts of one bar. */
static int compare_claims(const void *a, const void *b, void *exchange)
{
    const struct claim *x = a, *y = b;
    const int64_t keys[][2] = {
        {!is_holder(x), !is_holder(y)},
        {x->part && !web_may_name(exchange, request_of(x)),
         y->part && !web_may_name(exchange, request_of(y))},
        {x->span.from_ms, y->span.from_ms},
        {x->span.until_ms, y->span.until_ms},
        {x->kind, y->kind},
        {!x->device, !y->device},
        {x->part && x->part->is_destination, y->part && y->part->is_destination},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return strcmp(x->name ? x->name : "", y->name ? y->name : "");
}

/* Leaves one claim for each bar, in their order. */
static void settle_bars(const struct timeline *view, struct claims *claims)
{
    if (claims->count)
        qsort_r(claims->items, claims->count, sizeof *claims->items, compare_claims,
                view->exchange);
    size_t count = 0;
    for (const struct claim *at = claims->items; at < claims->items + claims->count; at++) {
        if (at->span.from_ms >= view->end_ms ||
            (at->part && !request_is_of(at->part->request, view->project)))
            continue;
        if (count && compare_claims(&claims->items[count - 1], at, view->exchange) == 0)
            claims->items[count - 1].cards += at->cards;
        else
            claims->items[count++] = *at;
    }
    claims->count = count;
}

static void write_bar(struct exchange *exchange, const struct claim *bar)
{
    struct json_writer *reply = &exchange->json;
    const struct request *request = request_of(bar);
    const struct allocation *holder = bar->part ? bar->part->allocation : NULL;
    json_begin_object(reply, NULL);
    json_put_text(reply, "kind", claim_kind_names[bar->kind]);
    json_put_number(reply, "cards", bar->cards);
    json_offer_time(reply, "from", bar->span.from_ms);
    json_offer_time(reply, "until", bar->span.until_ms);
    if (holder) {
        json_offer_time(reply, "lapses", holder->expires_ms);
        json_offer_time(reply, "ended", bar->kind == CLAIM_OVERDUE ? holder->lease_ends_ms : 0);
        json_offer_flag(reply, "arrives", bar->part->is_destination);
    }
    if (web_may_name(exchange, request)) {
        json_offer_text(reply, "name", bar->name);
        json_offer_text(reply, "project", request ? request->project : NULL);
        json_offer_text(reply, "booking", request ? request->booking : NULL);
    }
    json_end_object(reply);
}

/* Where the steps are cut short, the last has no number. */
static void write_free(const struct timeline *view, const struct host *host,
                       const struct claims *claims)
{
    struct json_writer *reply = &view->exchange->json;
    struct free_step *steps;
    size_t count = claims_free_steps(claims, host, &view->exchange->arena, &steps);
    json_begin_array(reply, "free");
    for (size_t i = 0; i < count && i <= MOST_STEPS && steps[i].from_ms < view->end_ms; i++) {
        json_begin_object(reply, NULL);
        json_offer_time(reply, "from", steps[i].from_ms);
        if (i < MOST_STEPS)
            json_put_integer(reply, "cards", steps[i].cards);
        json_end_object(reply);
    }
    json_end_array(reply);
}

static void write_host(const struct timeline *view, const struct host *host)
{
    struct json_writer *reply = &view->exchange->json;
    struct claims claims = claims_of(view, host, &view->exchange->arena);
    json_begin_object(reply, NULL);
    json_put_text(reply, "name", host->name);
    write_host_badges(reply, host);
    json_put_integer(reply, "cards", claims_card_count(host));
    write_free(view, host, &claims);
    settle_bars(view, &claims);
    json_put_integer(reply, "bar_count", (int64_t)claims.count);
    json_begin_array(reply, "bars");
    int64_t seen[2] = {0};
    for (int64_t i = 0; i < (int64_t)claims.count; i++) {
        const struct claim *bar = &claims.items[i];
        bool is_sought = view->name && bar->part && is_asked_for(view, bar->name, request_of(bar));
        if (view->alone ? i >= view->skip && i < view->skip + PAGE_BARS
                        : is_sought || seen[is_holder(bar)]++ < FEW_BARS)
            write_bar(view->exchange, bar);
    }
    json_end_array(reply);
    json_end_object(reply);
}

static void write_hosts(const struct timeline *view)
{
    struct json_writer *reply = &view->exchange->json;
    struct screenful hosts = {PAGE_HOSTS, .skip = view->alone ? 0 : view->skip};
    json_begin_array(reply, "hosts");
    for (const struct host *host = fleet_host_after(view->exchange->fleet, NULL); host;
         host = fleet_next_host(host))
        if (passes(view, host) && screenful_takes(&hosts))
            write_host(view, host);
    json_end_array(reply);
    json_put_integer(reply, "matched", hosts.matched);
    json_put_integer(reply, "per_page", view->alone ? PAGE_BARS : PAGE_HOSTS);
    json_put_flag(reply, "alone", view->alone != NULL);
}

static bool write_booking(struct exchange *exchange, const struct booking *booking)
{
    struct json_writer *reply = &exchange->json;
    struct names drawers = {0};
    if (!booking_list_drawers(exchange->fleet, booking, &exchange->arena, &drawers,
                              &exchange->status))
        return false;
    json_begin_object(reply, NULL);
    json_put_text(reply, "name", booking->name);
    json_put_text(reply, "state", booking_state_names[booking->state]);
    json_offer_text(reply, "risk", booking->risk);
    json_put_time(reply, "from", booking->promise.span.from_ms);
    json_put_time(reply, "until", booking->promise.span.until_ms);
    wire_write_request(reply, "request", booking->request);
    json_put_integer(reply, "drawer_count", (int64_t)drawers.count);
    drawers.count = drawers.count < FEW_DRAWERS ? drawers.count : FEW_DRAWERS;
    json_put_names(reply, "drawers", &drawers);
    json_end_object(reply);
    return true;
}

static bool is_listed(const struct timeline *view, const struct booking *booking)
{
    const struct placements *parts = &booking->promise.placements;
    bool is_there = !view->host;
    for (size_t i = 0; !is_there && i < parts->count; i++)
        is_there = is_named(view, parts->items[i].host_name);
    return is_there && web_may_name(view->exchange, booking->request) &&
           is_asked_for(view, booking->name, booking->request);
}

static bool write_bookings(const struct timeline *view)
{
    struct exchange *exchange = view->exchange;
    struct screenful bookings = {PAGE_BOOKINGS, .skip = view->skip_bookings};
    json_begin_object(&exchange->json, "bookings");
    json_begin_array(&exchange->json, "items");
    for (const struct booking *at = fleet_booking_after(exchange->fleet, NULL); at;
         at = fleet_booking_after(exchange->fleet, at->name))
        if (is_listed(view, at) && screenful_takes(&bookings) && !write_booking(exchange, at))
            return false;
    json_end_array(&exchange->json);
    json_put_integer(&exchange->json, "matched", bookings.matched);
    json_put_integer(&exchange->json, "per_page", PAGE_BOOKINGS);
    json_end_object(&exchange->json);
    return true;
}

static void route_get_timeline(struct exchange *exchange)
{
    struct timeline view = {exchange, exchange_query(exchange, "host"),
                            exchange_query(exchange, "project"),
                            .name = exchange_query(exchange, "name")};
    int64_t days = 7;
    bool ok = exchange_query_number(exchange, "days", 1, 366, &days) &&
              exchange_query_number(exchange, "skip", 0, INT32_MAX, &view.skip) &&
              exchange_query_number(exchange, "skip_bookings", 0, INT32_MAX, &view.skip_bookings) &&
              exchange_query_flag(exchange, "kept", &view.only_kept) &&
              (!view.project || exchange_confine_project(exchange, &view.project));
    if (ok) {
        view.end_ms = exchange->call.now.wall_ms + days * MS_PER_DAY;
        view.alone = view.host ? fleet_find_host(exchange->fleet, view.host) : NULL;
        json_begin_object(&exchange->json, NULL);
        json_put_time(&exchange->json, "now", exchange->call.now.wall_ms);
        write_hosts(&view);
        ok = write_bookings(&view) &&
             (!exchange->arena.failed || status_no_memory(&exchange->status));
        json_end_object(&exchange->json);
    }
    exchange_finish(exchange, ok, 200);
}

const struct route timeline_routes[] = {
    {"GET", "/ui/data/timeline", route_get_timeline, ADMIT_READERS,
     .query = "days host project name kept skip skip_bookings"},
    {0},
};
