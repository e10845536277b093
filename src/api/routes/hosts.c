/* Hosts: what they register and report, and their cordons, settings and replaced cards. */
#include <string.h>

#include "api/routes/import.h"
#include "api/routes/page.h"
#include "api/routes/routes.h"
#include "ledger/hosts.h"
#include "model/limits.h"
#include "wire/record_json.h"

enum {
    ADMIT_REGISTRARS = ADMIT_ADMIN | ADMIT_OWN_AGENT
};

static void write_host(struct exchange *exchange, const struct host *host)
{
    enum view view = exchange->call.project                ? VIEW_TENANT
                     : exchange->caller == ADMIT_OWN_AGENT ? VIEW_AGENT
                                                           : VIEW_SERVED;
    json_begin_object(&exchange->json, NULL);
    wire_write_fields(&exchange->json, &host_record, host, view);
    /* `berth import` of 0.1.0 would refuse these in what its own `berth hosts --json` printed. */
    if (text_equal(exchange->http->headers[HEADER_CONDITIONS], "true")) {
        json_offer_flag(&exchange->json, "unreconciled", host->unreconciled);
        json_offer_time(&exchange->json, "silent_since", host->stale ? host->silent_since_ms : 0);
    }
    json_end_object(&exchange->json);
}

static void route_list_hosts(struct exchange *exchange)
{
    struct page page;
    bool ok = page_begin(&page, exchange, "hosts");
    for (const struct host *host = fleet_host_after(exchange->fleet, page.after);
         ok && host && page_offer(&page, host->name, true); host = fleet_next_host(host))
        write_host(exchange, host);
    page_end(&page);
    exchange_finish(exchange, ok, 200);
}

static bool show_host(struct exchange *exchange)
{
    const struct host *host = exchange_find_host(exchange, exchange->name);
    if (host)
        write_host(exchange, host);
    return host != NULL;
}

static void route_get_host(struct exchange *exchange)
{
    exchange_finish(exchange, show_host(exchange), 200);
}

static void route_put_host(struct exchange *exchange)
{
    struct json body = exchange_body(exchange);
    struct host *host = wire_read_host(body, exchange->name);
    struct registered registered = {0};
    bool take_over = false;
    bool ok = json_finish(body) && exchange_query_flag(exchange, "take_over", &take_over) &&
              ledger_register(exchange->ledger, &exchange->call, &host, 1, take_over, &registered,
                              &exchange->status) &&
              show_host(exchange);
    host_free(host);
    exchange_finish(exchange, ok, registered.created ? 201 : 200);
}

static void route_delete_host(struct exchange *exchange)
{
    bool ok =
        ledger_remove_host(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    exchange_finish(exchange, ok, 204);
}

static struct device_report read_report(struct json value, struct arena *arena)
{
    struct device_report report = {.id = json_name(json_required(json_get(value, "id")))};
    struct json healthy = json_get(value, "healthy");
    struct json guests = json_get(value, "guests");
    report.has_health = json_present(healthy);
    report.healthy = json_flag(healthy, true);
    report.health_reason = json_text(json_get(value, "health_reason"));
    report.has_guests = json_present(guests);
    report.guests = json_names(guests, LIMIT_NAMES, arena);
    report.telemetry = wire_read_telemetry(json_get(value, "telemetry"));
    return report;
}

static void route_heartbeat(struct exchange *exchange)
{
    struct json body = exchange_optional_body(exchange);
    struct json devices = json_get(body, "devices");
    struct device_report *reports =
        json_room(devices, LIMIT_DEVICES, sizeof *reports, &exchange->arena);
    size_t count = 0;
    for (struct json item = json_items(devices); json_step(&item);)
        reports[count++] = read_report(item, &exchange->arena);
    bool ok =
        json_finish(body) && ledger_heartbeat(exchange->ledger, &exchange->call, exchange->name,
                                              reports, count, &exchange->status);
    for (size_t i = 0; i < count; i++)
        telemetry_free(reports[i].telemetry);
    exchange_finish(exchange, ok, 204);
}

/* A reply whose one member is a list of names. */
static void write_names(struct exchange *exchange, const char *key, const struct names *names)
{
    json_begin_object(&exchange->json, NULL);
    json_put_names(&exchange->json, key, names);
    json_end_object(&exchange->json);
}

static void read_reason(struct exchange *exchange, struct json body)
{
    const char *reason = json_text(json_get(body, "reason"));
    if (reason && *reason)
        exchange->call.reason = reason;
}

/* The two verbs share their handlers. */
static struct cordon_order read_order(struct exchange *exchange, struct json body)
{
    read_reason(exchange, body);
    if (strstr(exchange->route->path, "/uncordon"))
        return (struct cordon_order){
            .kind = json_flag(json_get(body, "window"), false) ? CORDON_WINDOW : CORDON_LIFT};
    struct json from = json_get(body, "from"), until = json_get(body, "until");
    if (!json_present(from) && !json_present(until))
        return (struct cordon_order){.kind = CORDON_SET};
    /* A span that ends at 0 is none, and so would be a cancellation. */
    return (struct cordon_order){
        CORDON_WINDOW, {json_time_ms(from, 0), amount_max(json_time_ms(until, TIME_NEVER), 1)}};
}

static bool write_obstacles(struct exchange *exchange, const struct names *hosts,
                            const struct names *devices, struct span window)
{
    struct window_obstacles found = {0};
    window.from_ms = amount_max(window.from_ms, exchange->call.now.wall_ms);
    for (size_t i = 0; i < hosts->count; i++)
        ledger_find_obstacles(exchange->ledger, hosts->items[i], devices, window, &exchange->arena,
                              &found);
    static const char *const keys[] = {"allocations", "bookings", "cordoned"};
    struct names *lists[] = {&found.allocations, &found.bookings, &found.cordoned};
    bool ok = !exchange->arena.failed || status_no_memory(&exchange->status);
    json_begin_object(&exchange->json, "in_the_way");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        ok = ok && names_settle(lists[i], SIZE_MAX, keys[i], &exchange->status);
        json_put_names(&exchange->json, keys[i], ok ? lists[i] : &(struct names){0});
    }
    json_end_object(&exchange->json);
    return ok;
}

static bool write_cordoned(struct exchange *exchange, const struct names *hosts,
                           const struct names *devices, struct span window)
{
    json_begin_object(&exchange->json, NULL);
    json_put_names(&exchange->json, "hosts", hosts);
    bool ok = !window.until_ms || write_obstacles(exchange, hosts, devices, window);
    json_end_object(&exchange->json);
    return ok;
}

static void route_cordon(struct exchange *exchange)
{
    struct json body = exchange_optional_body(exchange);
    struct names devices =
        json_some_names(json_get(body, "devices"), LIMIT_DEVICES, &exchange->arena);
    const struct cordon_order order = read_order(exchange, body);
    bool is_timed = order.window.until_ms != 0;
    bool ok = json_finish(body) &&
              ledger_cordon(exchange->ledger, &exchange->call, exchange->name, &devices, order,
                            &exchange->status) &&
              (!is_timed || write_cordoned(exchange, &(struct names){&exchange->name, 1}, &devices,
                                           order.window));
    exchange_finish(exchange, ok, is_timed ? 200 : 204);
}

static void route_cordon_matching(struct exchange *exchange)
{
    struct json body = exchange_body(exchange);
    struct labels selector = json_labels(json_required(json_get(body, "labels")), &exchange->arena);
    const struct cordon_order order = read_order(exchange, body);
    struct names hosts = {0};
    bool ok = json_finish(body) &&
              ledger_cordon_matching(exchange->ledger, &exchange->call, &selector, order,
                                     &exchange->arena, &hosts, &exchange->status) &&
              write_cordoned(exchange, &hosts, &(struct names){0}, order.window);
    exchange_finish(exchange, ok, 200);
}

static void route_put_settings(struct exchange *exchange)
{
    struct host_settings settings;
    bool ok = wire_read_settings(exchange_body(exchange), &exchange->arena, &settings) &&
              ledger_set_settings(exchange->ledger, &exchange->call, exchange->name, &settings,
                                  &exchange->status);
    if (ok)
        wire_write_settings(&exchange->json, NULL,
                            &fleet_find_host(exchange->fleet, exchange->name)->settings);
    exchange_finish(exchange, ok, 200);
}

static void route_replace(struct exchange *exchange)
{
    struct json body = exchange_body(exchange);
    const char *old_id = json_name(json_required(json_get(body, "old")));
    const char *new_id = json_name(json_required(json_get(body, "new")));
    struct names allocations = {0};
    bool ok = json_finish(body) &&
              ledger_replace(exchange->ledger, &exchange->call, exchange->name, old_id, new_id,
                             &exchange->arena, &allocations, &exchange->status);
    write_names(exchange, "allocations", &allocations);
    exchange_finish(exchange, ok, 200);
}

const struct route host_routes[] = {
    {"GET", "/v1/hosts", route_list_hosts, ADMIT_READERS, .query = "limit after"},
    {"POST", "/v1/hosts", import_hosts, ADMIT_ADMIN, BODY_BULK, .query = "take_over"},
    {"GET", "/v1/hosts/{name}", route_get_host, .admits = ADMIT_READERS | ADMIT_OWN_AGENT},
    {"PUT", "/v1/hosts/{name}", route_put_host, ADMIT_REGISTRARS, BODY_DOCUMENT,
     .query = "take_over"},
    {"DELETE", "/v1/hosts/{name}", route_delete_host, .admits = ADMIT_ADMIN},
    {"POST", "/v1/hosts/{name}/heartbeat", route_heartbeat, ADMIT_REGISTRARS,
     .body_limit = BODY_DOCUMENT},
    {"POST", "/v1/hosts/{name}/cordon", route_cordon, ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {"POST", "/v1/hosts/{name}/uncordon", route_cordon, ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {"POST", "/v1/cordon", route_cordon_matching, ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {"POST", "/v1/uncordon", route_cordon_matching, ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {"PUT", "/v1/hosts/{name}/settings", route_put_settings, ADMIT_ADMIN,
     .body_limit = BODY_DOCUMENT},
    {"POST", "/v1/hosts/{name}/replace", route_replace, ADMIT_ADMIN, .body_limit = BODY_SMALL},
    {0},
};
