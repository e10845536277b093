/* Questions about what is free, which change nothing. */
#include <math.h>

#include "api/advice.h"
#include "api/routes/routes.h"
#include "api/summary.h"
#include "model/card_name.h"
#include "model/limits.h"
#include "wire/report_json.h"

enum {
    ANY_SHARING = -1,
    REMEMBERED_CLASSES = 1024,
    CANDIDATES = 10,
    MOST_CANDIDATES = 10000
};

struct class_count {
    struct digest key;
    int64_t count;
};

struct count_query {
    struct placer *placer;
    struct entry entry; /* but for its mode */
    int sharing;
    const char *model;
    const char *host;
    struct class_count recent[REMEMBERED_CLASSES];
};

static bool read_count_query(struct exchange *exchange, struct count_query *query)
{
    const char *type = exchange_query(exchange, "type");
    *query = (struct count_query){.placer = ledger_placer(exchange->ledger),
                                  .entry.type = type ? type : "gpu",
                                  .entry.vgpu_profile = exchange_query(exchange, "vgpu_profile"),
                                  .sharing = ANY_SHARING,
                                  .model = exchange_query(exchange, "model"),
                                  .host = exchange_query(exchange, "host")};
    query->entry.models = (struct names){&query->model, query->model != NULL};
    return exchange_query_choice(exchange, "sharing", sharing_names, SHARING_COUNT,
                                 &query->sharing) &&
           exchange_query_number(exchange, "min_memory_mib", 0, LIMIT_AMOUNT,
                                 &query->entry.min_memory_mib) &&
           (!query->host || exchange_find_host(exchange, query->host));
}

/* Hosts of one class have the same count, and reading their devices is most of the cost. */
static int64_t count_on(struct count_query *query, const struct host *host)
{
    struct class_count *known = &query->recent[host->class_key.low % REMEMBERED_CLASSES];
    if (digest_equal(known->key, host->class_key))
        return known->count;
    *known = (struct class_count){.key = host->class_key};
    struct entry entry = query->entry;
    for (entry.sharing = 0; entry.sharing < SHARING_COUNT; entry.sharing++) {
        if ((query->sharing != ANY_SHARING && query->sharing != (int)entry.sharing) ||
            (entry.vgpu_profile && entry.sharing != SHARING_VGPU))
            continue;
        struct device_count found = placer_count(query->placer, &entry, host);
        known->count += (int64_t)found.count;
        /* The first count after a change of rules gives the hosts new keys. */
        if (!found.holds_for_class || !digest_equal(known->key, host->class_key))
            known->key = (struct digest){0};
    }
    return known->count;
}

static int64_t write_count(struct json_writer *reply, struct count_query *query,
                           const struct host *host)
{
    int64_t count = count_on(query, host);
    if (count) {
        json_begin_object(reply, NULL);
        json_put_text(reply, "host", host->name);
        json_put_integer(reply, "count", count);
        json_end_object(reply);
    }
    return count;
}

static void route_count_devices(struct exchange *exchange)
{
    struct count_query query;
    if (!read_count_query(exchange, &query)) {
        exchange_fail(exchange);
        return;
    }
    int64_t total = 0;
    json_begin_object(&exchange->json, NULL);
    json_begin_array(&exchange->json, "hosts");
    if (query.host)
        total = write_count(&exchange->json, &query, fleet_find_host(exchange->fleet, query.host));
    else
        for (const struct host *host = fleet_host_after(exchange->fleet, NULL); host;
             host = fleet_next_host(host))
            total += write_count(&exchange->json, &query, host);
    json_end_array(&exchange->json);
    json_put_integer(&exchange->json, "total", total);
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
}

static void route_rank(struct exchange *exchange)
{
    int64_t limit = CANDIDATES;
    bool ok = exchange_query_number(exchange, "limit", 0, MOST_CANDIDATES, &limit) &&
              exchange_read_dry_run(exchange) &&
              placer_rank(ledger_placer(exchange->ledger), exchange->request, (size_t)limit,
                          &exchange->report, &exchange->status);
    if (ok)
        wire_write_report(&exchange->json, NULL, &exchange->report);
    exchange_finish(exchange, ok, 200);
}

static void route_advise(struct exchange *exchange)
{
    struct advice advice = {0};
    bool seeks_plan = false;
    bool ok = exchange_query_flag(exchange, "plan", &seeks_plan) &&
              exchange_read_dry_run(exchange) && advice_find(exchange, seeks_plan, &advice);
    if (ok) {
        json_begin_object(&exchange->json, NULL);
        advice_write(exchange, &advice, NULL, NULL);
        json_end_object(&exchange->json);
    }
    advice_clear(&advice);
    exchange_finish(exchange, ok, 200);
}

static void write_best_host(struct json_writer *reply, const struct fleet_summary *summary)
{
    if (!summary->best_host) {
        json_put_null(reply, "best_host");
        return;
    }
    json_begin_object(reply, "best_host");
    json_put_text(reply, "name", summary->best_host->name);
    json_put_integer(reply, "gpus", (int64_t)summary->best_gpu_count);
    json_put_text(reply, "model", summary->best_card->model);
    json_put_integer(reply, "memory_mib", summary->best_card->memory_mib);
    json_put_text(reply, "system", card_name_system(summary->best_card->model));
    json_end_object(reply);
}

/* To thousandths, past the errors of a long sum. Room is rounded down and what is held up, so that
 * a card with the least share on it does not count as a free one. */
static double round_down(double cards)
{
    return floor(cards * 1000 + 1e-3) / 1000;
}

static double round_up(double cards)
{
    return fabs(round_down(-cards));
}

static void write_model(struct json_writer *reply, const struct model_summary *row)
{
    json_begin_object(reply, NULL);
    json_put_text(reply, "model", row->model);
    json_put_text(reply, "type", row->type);
    json_put_text(reply, "sharing", sharing_names[row->sharing]);
    json_put_text(reply, "system", card_name_system(row->model));
    json_put_integer(reply, "total", (int64_t)row->total);
    json_put_integer(reply, "free", (int64_t)row->free);
    json_put_integer(reply, "unavailable", (int64_t)row->unavailable);
    json_put_number(reply, "held_cards", round_up(row->held_cards));
    json_put_number(reply, "free_cards", round_down(row->free_cards));
    json_put_number(reply, "stranded_cards", round_down(row->stranded_cards));
    json_put_reading(reply, "utilization_percent", mean_reading(row->utilization_percent));
    json_end_object(reply);
}

static void write_fleet(struct json_writer *reply, const struct fleet *fleet,
                        const struct fleet_summary *summary)
{
    json_begin_object(reply, NULL);
    json_put_integer(reply, "hosts", (int64_t)fleet->host_count);
    json_begin_object(reply, "hosts_by_state");
    for (size_t i = 0; i < HOST_STATE_COUNT; i++)
        json_put_integer(reply, host_state_names[i], (int64_t)summary->hosts_by_state[i]);
    json_end_object(reply);
    json_put_integer(
        reply, "allocations",
        (int64_t)(fleet->allocation_count - fleet->allocations_by_state[ALLOCATION_QUEUED]));
    json_put_reading(reply, "utilization_percent", mean_reading(summary->utilization_percent));
    write_best_host(reply, summary);
    json_begin_array(reply, "models");
    for (size_t i = 0; i < summary->model_count; i++)
        write_model(reply, &summary->models[i]);
    json_end_array(reply);
    json_end_object(reply);
}

static void route_get_fleet(struct exchange *exchange)
{
    struct fleet_summary summary = {0};
    bool ok = fleet_summarize(exchange->fleet, &summary, &exchange->status);
    if (ok)
        write_fleet(&exchange->json, exchange->fleet, &summary);
    arena_clear(&summary.arena);
    exchange_finish(exchange, ok, 200);
}

const struct route capacity_routes[] = {
    {"GET", "/v1/device-counts", route_count_devices, ADMIT_READERS,
     .query = "sharing min_memory_mib host model type vgpu_profile"},
    {"POST", "/v1/candidates", route_rank, ADMIT_READERS, BODY_DOCUMENT, .query = "limit"},
    {"POST", "/v1/advice", route_advise, ADMIT_READERS, .body_limit = BODY_DOCUMENT,
     .query = "plan"},
    {"GET", "/v1/fleet", route_get_fleet, .admits = ADMIT_READERS},
    {0},
};
