/* One host as the API gives it, with what is the matter with it and its cards in plain words. */
#include "web/host_view.h"

#include <math.h>

#include "api/exchange.h"
#include "model/condition.h"
#include "model/holding.h"
#include "model/limits.h"
#include "model/text.h"
#include "web/web.h"
#include "wire/record_json.h"

static bool bar_is_fault(enum bar bar)
{
    return bar_is_own(bar) && bar != BAR_CORDONED;
}

/* A device's `bar` is only the first of these. */
static bool device_has_bar(const struct device *device, enum bar bar)
{
    return device->bar == bar || (bar == BAR_CORDONED && device->cordoned) ||
           (bar == BAR_DUPLICATE && device->doubled) ||
           (bar == BAR_UNKNOWN_HOLDER && device_has_unknown_holder(device)) ||
           (bar == BAR_CHANGED && device->illegal_holders);
}

bool device_is_faulty(const struct device *device)
{
    for (enum bar bar = device->bar; bar != BAR_NONE && bar < BAR_COUNT; bar++)
        if (bar_is_fault(bar) && device_has_bar(device, bar))
            return true;
    return false;
}

int64_t percent_taken(double part)
{
    const double noise = 1e-9; /* 0.07 * 100 is a little over 7 */
    return part >= 1 ? 100 : (int64_t)fmin(99, ceil(part * 100 - noise));
}

void write_card_fill(struct json_writer *reply, const struct device *device,
                     const struct card_use *held)
{
    json_put_integer(reply, "fill",
                     amount_max(percent_taken(device_part_taken(device, held)), held->holders > 0));
    json_offer_integer(reply, "waiting", device->use.holders - held->holders);
}

static void write_badge(struct json_writer *reply, const char *label, bool is_fault)
{
    json_begin_object(reply, NULL);
    json_put_text(reply, "label", label);
    json_put_flag(reply, "fault", is_fault);
    json_end_object(reply);
}

void write_host_badges(struct json_writer *reply, const struct host *host)
{
    json_begin_array(reply, "conditions");
    for (enum condition condition = 0; condition < CONDITION_COUNT; condition++)
        if (host_has_condition(host, condition))
            write_badge(reply, condition_kinds[condition].label,
                        condition_kinds[condition].is_fault);
    bool is_card_due = false;
    for (size_t i = 0; host->has_card_windows && i < host->device_count; i++)
        is_card_due |= window_is_ahead(&host->devices[i].maintenance);
    if (is_card_due)
        write_badge(reply, "a card is due for maintenance", false);
    json_end_array(reply);
}

const struct promise *first_promise_on(const struct fleet *fleet, const struct device *device)
{
    const struct promise *first = NULL;
    for (const struct placement *part = device->host->promised; part; part = part->next_promised)
        if (placement_is_on(part, device) && (!first || promise_span(fleet, part->promise).from_ms <
                                                            promise_span(fleet, first).from_ms))
            first = part->promise;
    return first;
}

static void write_kept(struct exchange *exchange, const struct device *device)
{
    const struct promise *promise = first_promise_on(exchange->fleet, device);
    if (!promise)
        return;
    struct json_writer *reply = &exchange->json;
    json_put_text(reply, "kept_for", promise->is_booking ? "booking" : "waiter");
    if (web_may_name(exchange, promise->request))
        json_put_text(reply, "kept_name", promise->name);
    if (!promise->is_vague)
        json_put_time(reply, "kept_from", promise->span.from_ms);
}

/* In the order of the host's devices. */
static void write_cards(struct exchange *exchange, const struct host *host)
{
    struct json_writer *reply = &exchange->json;
    struct card_use held[LIMIT_DEVICES];
    host_held_uses(host, held);
    json_begin_array(reply, "cards");
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        json_begin_object(reply, NULL);
        write_card_fill(reply, device, &held[i]);
        write_kept(exchange, device);
        json_put_integer(reply, "holders", held[i].holders);
        json_put_integer(reply, "held_mib", held[i].memory_mib);
        json_put_integer(reply, "held_cores_percent", held[i].cores_percent);
        json_begin_array(reply, "bars");
        for (enum bar bar = BAR_NONE + 1; bar < BAR_COUNT; bar++) {
            if (!device_has_bar(device, bar))
                continue;
            json_begin_object(reply, NULL);
            json_put_text(reply, "name", bar_name(bar));
            json_put_text(reply, "label", bar_label(bar));
            json_put_text(reply, "advice", bar_advice(bar));
            json_put_flag(reply, "fault", bar_is_fault(bar));
            json_end_object(reply);
        }
        json_end_array(reply);
        json_end_object(reply);
    }
    json_end_array(reply);
}

static bool follow_cordon(void *since_ms, const struct log_event *event)
{
    *(int64_t *)since_ms = cordon_since(*(int64_t *)since_ms, event);
    return true;
}

/* When a condition began or begins, when it ends, and the operator's reason. Zero if unknown. */
struct particulars {
    struct span times;
    const char *reason;
};

static bool write_conditions(struct exchange *exchange, const struct host *host)
{
    const struct window *window = &host->maintenance;
    struct particulars all[CONDITION_COUNT] = {
        [CONDITION_CORDONED] = {{0, window->has_begun ? window->span.until_ms : 0},
                                host->cordon_reason},
        [CONDITION_STALE] = {{host->silent_since_ms, 0}, NULL},
        [CONDITION_MAINTENANCE] = {window->span, window->reason},
    };
    const struct event_filter newest = {
        .limit = CORDON_SINCE_EVENTS, .newest = true, .host = host->name};
    /* A project's token reads neither a host's own events nor operators' reasons. */
    bool is_tenant = exchange->call.project != NULL;
    if (host->cordoned && !is_tenant &&
        !ledger_read_events(exchange->ledger, &newest, follow_cordon,
                            &all[CONDITION_CORDONED].times.from_ms, &exchange->status))
        return false;
    struct json_writer *reply = &exchange->json;
    json_begin_array(reply, "conditions");
    for (enum condition condition = 0; condition < CONDITION_COUNT; condition++) {
        if (!host_has_condition(host, condition))
            continue;
        const struct span times = all[condition].times;
        json_begin_object(reply, NULL);
        json_put_text(reply, "label", condition_kinds[condition].label);
        json_put_text(reply, "advice", condition_kinds[condition].advice);
        json_put_flag(reply, "fault", condition_kinds[condition].is_fault);
        json_offer_time(reply, condition == CONDITION_MAINTENANCE ? "from" : "since",
                        times.from_ms);
        json_offer_time(reply, "until", times.until_ms);
        json_offer_text(reply, "reason", is_tenant ? NULL : all[condition].reason);
        json_end_object(reply);
    }
    json_end_array(reply);
    return true;
}

static bool write_view(struct exchange *exchange, const struct host *host)
{
    json_begin_object(&exchange->json, NULL);
    wire_write_host(&exchange->json, "host", host,
                    exchange->call.project ? VIEW_TENANT : VIEW_SERVED);
    write_cards(exchange, host);
    bool ok = write_conditions(exchange, host);
    json_end_object(&exchange->json);
    return ok;
}

static void route_get_host_view(struct exchange *exchange)
{
    const char *name = exchange_query(exchange, "name");
    const struct host *host = text_require_name(name, "name", &exchange->status)
                                  ? exchange_find_host(exchange, name)
                                  : NULL;
    exchange_finish(exchange, host && write_view(exchange, host), 200);
}

static int64_t count_free_but_kept(const struct fleet *fleet, const struct host *host)
{
    int64_t count = 0;
    for (size_t i = 0; host->promised && host_is_open(host) && i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        count += device->is_gpu && device->bar == BAR_NONE && device->use.holders == 0 &&
                 first_promise_on(fleet, device);
    }
    return count;
}

/* What the totals hide: the further conditions of the hosts in each state, and who wants the free
 * cards. */
static void route_count_conditions(struct exchange *exchange)
{
    const struct fleet *fleet = exchange->fleet;
    int64_t counts[HOST_STATE_COUNT][CONDITION_COUNT] = {0}, kept = 0;
    for (const struct host *host = fleet_host_after(fleet, NULL); host;
         host = fleet_next_host(host)) {
        kept += count_free_but_kept(fleet, host);
        for (enum condition condition = 0; condition < CONDITION_COUNT; condition++)
            counts[host_state_of(host)][condition] += host_has_condition(host, condition);
    }
    struct json_writer *reply = &exchange->json;
    json_begin_object(reply, NULL);
    json_put_integer(reply, "free_but_kept", kept);
    json_put_integer(reply, "waiters", web_count_waiters(fleet));
    json_begin_object(reply, "conditions");
    for (enum host_state state = 0; state < HOST_STATE_COUNT; state++) {
        json_begin_object(reply, host_state_names[state]);
        for (enum condition condition = 0; condition < CONDITION_COUNT; condition++)
            if (!text_equal(condition_kinds[condition].label, host_state_names[state]))
                json_offer_integer(reply, condition_kinds[condition].label,
                                   counts[state][condition]);
        json_end_object(reply);
    }
    json_end_object(reply);
    json_end_object(reply);
    exchange_reply_json(exchange, 200);
}

const struct route host_view_routes[] = {
    {"GET", "/ui/data/host", route_get_host_view, ADMIT_READERS, .query = "name"},
    {"GET", "/ui/data/conditions", route_count_conditions, .admits = ADMIT_READERS},
    {0},
};
