/* The answer to "Would this fit?": what was understood, the advice with its commands, and the
 * ranking and the plan behind it. */
#include <inttypes.h>
#include <string.h>

#include "api/advice.h"
#include "ledger/allocations.h"
#include "model/predicate.h"
#include "placement/plan.h"
#include "system/options.h"
#include "system/request_command.h"
#include "web/fit_form.h"
#include "web/web.h"
#include "wire/record_json.h"
#include "wire/report_json.h"

enum {
    RANKED_HOSTS = 10
};

struct asking {
    struct exchange *exchange;
    struct labels form;
    const char *json;  /* in place of the form */
    const char *name;  /* for the commands */
    const char *stamp; /* of the answer that the page has */
    bool only_reads;
    struct labels faults;
};

/* It differs after any change to the books, though not as time passes. */
static const char *stamp_of(struct exchange *exchange)
{
    return arena_format(&exchange->arena, "%" PRIu64 ".%zu", exchange->fleet->openings,
                        exchange->fleet->allocation_count);
}

static bool read_body(struct asking *asking)
{
    struct exchange *exchange = asking->exchange;
    struct json body = exchange_body(exchange);
    const char *name = json_text(json_get(body, "name"));
    asking->name = options_unpaste(name && *name ? name : "my-workload", &exchange->arena);
    asking->form = json_labels(json_get(body, "form"), &exchange->arena);
    asking->json = json_text(json_get(body, "json"));
    asking->stamp = json_text(json_get(body, "stamp"));
    asking->only_reads = json_flag(json_get(body, "only_read"), false);
    return json_finish(body);
}

/* False with faults at the form's fields, or else with the status. */
static bool read_request(struct asking *asking)
{
    struct exchange *exchange = asking->exchange;
    struct status *status = &exchange->status;
    struct arena *arena = &exchange->arena;
    struct request *asked = asking->json
                                ? wire_parse_request(asking->json, strlen(asking->json), status)
                                : fit_form_read(&asking->form, &asking->faults, arena, status);
    exchange->request = asked ? ledger_confine(&exchange->call, asked, status) : NULL;
    request_free(asked);
    if (exchange->request && request_forbid_gang(exchange->request, status) &&
        fleet_knows_request(exchange->fleet, exchange->request, status)) {
        if (text_require_name(asking->name, "name", status))
            return true;
        labels_set(&asking->faults, arena, "name", status->detail + strlen("name: "));
    } else if (asking->json && status->code != STATUS_NO_MEMORY) {
        labels_set(&asking->faults, arena, "json", status->detail);
    } else if (!asking->faults.count) {
        fit_form_blame(&asking->form, status, &asking->faults, arena);
    }
    return false;
}

/* As the form's fields would say it. */
static void write_flags(struct exchange *exchange, const struct request *request)
{
    const struct flag_list flags = request_spell(request, &exchange->arena);
    json_begin_object(&exchange->json, "flags");
    if (!request->entry_count)
        json_put_text(&exchange->json, "gpus", "0");
    for (size_t i = 0; i < flags.count; i++)
        if (flags.items[i].value)
            json_put_text(&exchange->json, flags.items[i].key, flags.items[i].value);
    json_end_object(&exchange->json);
}

static void add_command(void *context, const struct advice_step *step)
{
    const struct asking *asking = context;
    struct exchange *exchange = asking->exchange;
    struct json_writer request = {0};
    wire_write_request(&request, NULL, step->request);
    const char *json = json_writer_text(&request, &exchange->status);
    exchange->json.failed |= !json;
    json_put_text(&exchange->json, "command",
                  request_command(step->action == ADVICE_PLAN ? "plan" : "place", asking->name,
                                  step->request, json, (struct flag_list){0}, &exchange->arena));
    json_writer_clear(&request);
    if (!asking->json)
        write_flags(exchange, step->request);
}

static void write_ranking(struct json_writer *reply, const struct report *report)
{
    wire_write_report(reply, "ranking", report);
    json_begin_array(reply, "failures");
    for (size_t i = 0; i < report->rejection_count; i++)
        json_put_text(
            reply, NULL,
            predicate_failure(report->rejections[i].predicate, report->rejections[i].hosts));
    json_end_array(reply);
}

/* A search that gives up leaves its part out. */
static bool write_answer(struct asking *asking)
{
    struct exchange *exchange = asking->exchange;
    struct json_writer *reply = &exchange->json;
    struct advice advice = {0};
    bool is_advised = advice_find(exchange, true, &advice);
    if (is_advised)
        advice_write(exchange, &advice, add_command, asking);
    if (is_advised && advice.prospect == PROSPECT_FITS && exchange->request->instances > 1)
        advice.has_plan = plan_request(ledger_placer(exchange->ledger), exchange->request,
                                       &advice.plan, &exchange->status); /* of placements alone */
    if (advice.has_plan)
        wire_write_plan(reply, "plan", &advice.plan);
    advice_clear(&advice);
    if (!is_advised && exchange->status.code != STATUS_SEARCH_LIMIT)
        return false;
    if (!placer_rank(ledger_placer(exchange->ledger), exchange->request, RANKED_HOSTS,
                     &exchange->report, &exchange->status))
        return exchange->status.code == STATUS_SEARCH_LIMIT;
    write_ranking(reply, &exchange->report);
    return true;
}

static bool answer(struct asking *asking)
{
    struct exchange *exchange = asking->exchange;
    const char *stamp = stamp_of(exchange);
    json_put_text(&exchange->json, "stamp", stamp);
    if (text_equal(stamp, asking->stamp))
        return true;
    if (!read_request(asking)) {
        json_put_labels(&exchange->json, "faults", &asking->faults);
        return asking->faults.count > 0;
    }
    wire_write_request(&exchange->json, "request", exchange->request);
    if (!asking->json)
        write_flags(exchange, exchange->request);
    return asking->only_reads || write_answer(asking);
}

static void route_ask_fit(struct exchange *exchange)
{
    struct asking asking = {.exchange = exchange};
    json_begin_object(&exchange->json, NULL);
    bool ok = read_body(&asking) && answer(&asking) &&
              (!exchange->arena.failed || status_no_memory(&exchange->status));
    json_end_object(&exchange->json);
    exchange_finish(exchange, ok, 200);
}

static void route_list_purposes(struct exchange *exchange)
{
    json_begin_object(&exchange->json, NULL);
    for (const struct predicate *predicate = predicates; predicate->name; predicate++)
        json_offer_text(&exchange->json, predicate->name, predicate->purpose);
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
}

const struct route fit_routes[] = {
    {"GET", "/ui/data/built-in", route_list_purposes, .admits = ADMIT_READERS},
    {"POST", "/ui/data/fit", route_ask_fit, ADMIT_READERS, .body_limit = BODY_DOCUMENT},
    {0},
};
