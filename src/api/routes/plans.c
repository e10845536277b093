/* Asking how to make room, which changes nothing, and carrying out such a plan. */
#include "api/routes/routes.h"
#include "ledger/allocations.h"
#include "placement/plan.h"
#include "wire/record_json.h"
#include "wire/report_json.h"

static void end_with(struct exchange *exchange, bool succeeded, struct plan *plan)
{
    if (succeeded)
        wire_write_plan(&exchange->json, NULL, plan);
    arena_clear(&plan->arena);
    exchange_finish(exchange, succeeded, 200);
}

static void route_plan(struct exchange *exchange)
{
    struct placer *placer = ledger_placer(exchange->ledger);
    struct plan plan = {0};
    placer_begin_request(placer);
    bool ok = exchange_read_dry_run(exchange) &&
              plan_request(placer, exchange->request, &plan, &exchange->status);
    if (!ok && exchange->status.code == STATUS_NO_FIT) {
        struct status without_a_plan; /* the planner's own detail says more */
        placer_explain(placer, exchange->request, &exchange->report, &without_a_plan);
        plan_blame_pins(placer, exchange->request, &exchange->status);
    }
    placer_end_request(placer);
    end_with(exchange, ok, &plan);
}

static void route_plan_drain(struct exchange *exchange)
{
    struct plan plan = {0};
    const struct host *host =
        exchange_read_nothing(exchange) ? exchange_find_host(exchange, exchange->name) : NULL;
    end_with(exchange,
             host && plan_drain(ledger_placer(exchange->ledger), host, &plan, &exchange->status),
             &plan);
}

static bool read_order(struct exchange *exchange, struct plan *plan, struct plan_order *order)
{
    struct json body = exchange_body(exchange);
    struct json id = json_get(body, "id");
    struct json request = json_get(body, "request");
    *order = (struct plan_order){.plan = plan, .cordon = json_name(json_get(body, "cordon"))};
    wire_read_plan(json_get(body, "plan"), plan);
    if (json_present(id) || json_present(request) || plan->placements.count) {
        order->id = json_name(json_required(id));
        exchange_read_request(exchange, request);
        order->request = exchange->request;
    }
    if (!json_finish(body))
        return false;
    if (order->cordon && exchange->caller != ADMIT_ADMIN)
        return status_fail(&exchange->status, STATUS_FORBIDDEN,
                           "cordon: only an admin may cordon hosts");
    return true;
}

static void write_outcome(struct json_writer *reply, const struct plan *plan,
                          const struct allocation *allocation)
{
    json_begin_object(reply, NULL);
    if (allocation)
        wire_write_allocation(reply, "allocation", allocation);
    else
        json_put_null(reply, "allocation");
    json_begin_array(reply, "moving");
    for (size_t i = 0; i < plan->move_count; i++)
        json_put_text(reply, NULL, plan->moves[i].id);
    json_end_array(reply);
    json_begin_array(reply, "evicting");
    for (size_t i = 0; i < plan->eviction_count; i++)
        json_put_text(reply, NULL, plan->evictions[i].id);
    json_end_array(reply);
    json_end_object(reply);
}

static void route_apply_plan(struct exchange *exchange)
{
    struct plan plan = {0};
    struct plan_order order;
    const struct allocation *allocation = NULL;
    bool ok = read_order(exchange, &plan, &order) &&
              ledger_apply_plan(exchange->ledger, &exchange->call, &order, &allocation,
                                &exchange->status);
    if (ok)
        write_outcome(&exchange->json, &plan, allocation);
    arena_clear(&plan.arena);
    exchange_finish(exchange, ok, 200);
}

const struct route plan_routes[] = {
    {"POST", "/v1/plans", route_plan, ADMIT_UNBOUND | ADMIT_VIEWER, .body_limit = BODY_DOCUMENT},
    {"POST", "/v1/hosts/{name}/drain", route_plan_drain, ADMIT_UNBOUND | ADMIT_VIEWER,
     .body_limit = BODY_SMALL},
    {"POST", "/v1/plans/apply", route_apply_plan, ADMIT_UNBOUND, .body_limit = BODY_DOCUMENT},
    {0},
};
