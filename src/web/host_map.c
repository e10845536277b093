/* A screenful of the page's map. Filtering here spares the browser the whole inventory, which at
 * 10,000 hosts is tens of megabytes. It names no guest or project, so any reader may have it. */
#include "model/holding.h"
#include "model/limits.h"
#include "web/host_search.h"
#include "web/host_view.h"
#include "web/listing.h"
#include "web/web.h"

enum {
    MAP_HOSTS = 200,
    MAP_DEVICES = 32 /* of one host */
};

static void write_device(struct json_writer *reply, const struct fleet *fleet,
                         const struct device *device, const struct card_use *held)
{
    json_begin_object(reply, NULL);
    json_put_text(reply, "name", device->model ? device->model : device->type);
    json_put_flag(reply, "gpu", device->is_gpu);
    json_put_text(reply, "sharing", sharing_names[device->sharing]);
    write_card_fill(reply, device, held);
    const struct promise *promise = first_promise_on(fleet, device);
    if (promise)
        json_put_text(reply, "kept_for", promise->is_booking ? "booking" : "waiter");
    json_offer_text(reply, "blocked", device->bar == BAR_NONE ? NULL : bar_label(device->bar));
    json_offer_flag(reply, "faulty", device_is_faulty(device));
    /* A stale host's readings are as old as its silence. */
    if (device->telemetry && device->telemetry->utilization_percent.known && !device->host->stale)
        json_put_reading(reply, "load", device->telemetry->utilization_percent);
    json_end_object(reply);
}

static void write_percent(struct json_writer *reply, const char *key, int64_t allocated,
                          int64_t free_amount)
{
    int64_t whole = allocated + free_amount;
    if (whole > 0)
        json_put_integer(reply, key, percent_taken((double)allocated / (double)whole));
}

static void write_host(struct json_writer *reply, const struct fleet *fleet,
                       const struct host *host)
{
    struct card_use held[LIMIT_DEVICES];
    host_held_uses(host, held);
    json_begin_object(reply, NULL);
    json_put_text(reply, "name", host->name);
    json_put_flag(reply, "open", host_is_open(host));
    write_host_badges(reply, host);
    write_percent(reply, "cpu", host->cpu_milli_allocated, host->cpu_milli_free);
    write_percent(reply, "memory", host->memory_mib_allocated, host->memory_mib_free);
    json_put_integer(reply, "device_count", (int64_t)host->device_count);
    json_begin_array(reply, "devices");
    for (size_t i = 0; i < host->device_count && i < MAP_DEVICES; i++)
        write_device(reply, fleet, &host->devices[i], &held[i]);
    json_end_array(reply);
    json_end_object(reply);
}

static void write_map(struct exchange *exchange, const struct host_search *search,
                      struct screenful hosts)
{
    json_begin_object(&exchange->json, NULL);
    json_begin_array(&exchange->json, "hosts");
    for (const struct host *host = fleet_host_after(exchange->fleet, NULL); host;
         host = fleet_next_host(host))
        if (host_search_finds(search, host) && screenful_takes(&hosts))
            write_host(&exchange->json, exchange->fleet, host);
    json_end_array(&exchange->json);
    json_put_integer(&exchange->json, "matched", hosts.matched);
    json_put_integer(&exchange->json, "total", (int64_t)exchange->fleet->host_count);
    json_end_object(&exchange->json);
}

static void route_get_host_map(struct exchange *exchange)
{
    struct host_search search;
    struct screenful hosts = {.limit = MAP_HOSTS};
    bool ok = host_search_read(exchange, &search) && screenful_read(exchange, &hosts);
    if (ok)
        write_map(exchange, &search, hosts);
    exchange_finish(exchange, ok, 200);
}

const struct route host_map_routes[] = {
    {"GET", "/ui/data/map", route_get_host_map, ADMIT_READERS, .query = "search show skip limit"},
    {0},
};
