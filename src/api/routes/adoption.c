/* Bringing the ledger in line with what really runs. */
#include "ledger/adoption.h"
#include "api/routes/routes.h"
#include "api/server.h"
#include "model/limits.h"
#include "system/clock.h"
#include "wire/field_json.h"

enum {
    MOST_ADOPTIONS = 10000,
    MOST_WORKLOADS = 1000000,
    LONG_LIST_BYTES = 256 << 10
};

static struct adopted_device read_device(struct json value)
{
    struct adopted_device device = {.id = json_name(json_get(value, "id"))};
    device.pci_address = json_name(json_get(value, "pci_address"));
    device.vgpu_type = json_name(json_get(value, "vgpu_type"));
    device.memory_mib = json_amount(json_get(value, "memory_mib"));
    device.cores_percent =
        (int32_t)json_integer(json_get(value, "cores_percent"), 0, CARD_CORES, 0);
    return device;
}

static void read_uses(struct json object, struct arena *arena, struct adoption *adoption)
{
    struct request asked = {0};
    struct field field;
    if (json_present(object) && record_find(&request_record, "uses", &field))
        wire_read_field(object, &field, &asked, arena);
    adoption->uses = asked.uses;
    adoption->use_count = asked.use_count;
}

static struct adoption read_adoption(struct json value, struct arena *arena)
{
    struct adoption adoption = {.id = json_name(json_required(json_get(value, "id")))};
    adoption.host = json_name(json_required(json_get(value, "host")));
    adoption.project = json_name(json_get(value, "project"));
    adoption.owner = json_name(json_get(value, "owner"));
    adoption.cpu_milli = json_amount(json_get(value, "cpu_milli"));
    adoption.memory_mib = json_amount(json_get(value, "memory_mib"));
    adoption.movable = json_flag(json_get(value, "movable"), false);
    read_uses(json_get(value, "uses"), arena, &adoption);
    struct json array = json_get(value, "devices");
    struct adopted_device *devices = json_room(array, LIMIT_DEVICES, sizeof *devices, arena);
    for (struct json item = json_items(array); json_step(&item);)
        devices[adoption.device_count++] = read_device(item);
    adoption.devices = devices;
    return adoption;
}

static void write_result(struct json_writer *reply, const struct adoption_result *result)
{
    json_begin_object(reply, NULL);
    json_put_names(reply, "adopted", &result->adopted);
    json_put_names(reply, "unchanged", &result->unchanged);
    json_begin_array(reply, "conflicts");
    for (size_t i = 0; i < result->conflict_count; i++) {
        json_begin_object(reply, NULL);
        json_put_text(reply, "id", result->conflicts[i].id);
        json_put_text(reply, "detail", result->conflicts[i].detail);
        json_end_object(reply);
    }
    json_end_array(reply);
    json_end_object(reply);
}

static void route_adopt(struct exchange *exchange)
{
    struct json body = exchange_body(exchange);
    struct json array = json_required(json_get(body, "allocations"));
    struct adoption *adoptions =
        json_room(array, MOST_ADOPTIONS, sizeof *adoptions, &exchange->arena);
    size_t count = 0;
    for (struct json item = json_items(array); json_step(&item);)
        adoptions[count++] = read_adoption(item, &exchange->arena);
    struct adoption_result result = {0};
    bool dry_run = false;
    bool ok = json_finish(body) && exchange_query_flag(exchange, "dry_run", &dry_run) &&
              ledger_adopt(exchange->ledger, &exchange->call, adoptions, count, dry_run, &result,
                           &exchange->status);
    if (ok)
        write_result(&exchange->json, &result);
    arena_clear(&result.arena);
    exchange_finish(exchange, ok, 200);
}

static bool read_census(struct json body, struct arena *arena, struct census *census)
{
    census->owner = json_name(json_required(json_get(body, "owner")));
    census->workloads =
        json_borrowed_names(json_required(json_get(body, "workloads")), MOST_WORKLOADS, arena);
    census->hosts = json_names(json_get(body, "hosts"), LIMIT_HOST_NAMES, arena);
    census->listed_at_ms = json_time_ms(json_get(body, "listed_at"), 0);
    struct json mark = json_get(body, "mark");
    census->mark = json_present(mark) ? json_amount(mark) : 0;
    census->by_other_clock = !census->mark;
    census->release = json_flag(json_get(body, "release"), false);
    census->allow_empty = json_flag(json_get(body, "allow_empty"), false);
    return json_finish(body);
}

struct reconcile_job {
    struct job job;
    struct census census;
    struct reconciliation result;
    int64_t mark;
};

static enum job_progress read_list(struct job *job)
{
    struct census *census = &((struct reconcile_job *)job)->census;
    struct exchange *exchange = job->exchange;
    bool ok = read_census(exchange_body(exchange), &exchange->arena, census);
    json_drop_values(&exchange->document);
    return job_next_if(ok && census_settle(census, &exchange->status));
}

static bool compare(struct reconcile_job *own)
{
    struct exchange *exchange = own->job.exchange;
    bool ok = ledger_reconcile(exchange->ledger, &exchange->call, &own->census, &own->result,
                               &exchange->status);
    own->mark = ledger_mark(exchange->ledger);
    return ok;
}

/* The reply leaves in a later pass, and so would not learn that this one's commit had failed. */
static enum job_progress compare_and_commit(struct job *job)
{
    struct exchange *exchange = job->exchange;
    exchange->call.now = server_now(exchange->server);
    bool ok = compare((struct reconcile_job *)job);
    if (!ok || !ledger_has_pending(exchange->ledger))
        return job_next_if(ok);
    int64_t start_ns = clock_monotonic_ns();
    ok = ledger_commit(exchange->ledger, &exchange->status);
    metrics_count_commit(&exchange->server->metrics, clock_monotonic_ns() - start_ns, ok);
    if (!ok)
        exchange->status.code = STATUS_UNAVAILABLE;
    return job_next_if(ok);
}

static enum job_progress write_differences(struct job *job)
{
    const struct reconcile_job *own = (struct reconcile_job *)job;
    struct json_writer *reply = &job->exchange->json;
    json_begin_object(reply, NULL);
    json_put_names(reply, "orphaned", &own->result.orphaned);
    json_put_names(reply, "unknown", &own->result.unknown);
    json_put_names(reply, "too_new", &own->result.too_new);
    json_put_names(reply, "released", &own->result.released);
    json_put_integer(reply, "mark", own->mark);
    json_put_time(reply, "time", job->exchange->call.now.wall_ms);
    json_end_object(reply);
    json_close(&job->exchange->document);
    return JOB_NEXT;
}

static void end_reconcile(struct job *job, bool succeeded)
{
    arena_clear(&((struct reconcile_job *)job)->result.arena);
    exchange_finish(job->exchange, succeeded, 200);
}

static void route_reconcile(struct exchange *exchange)
{
    static const struct job_type large = {sizeof(struct reconcile_job),
                                          {{read_list, .is_beside = true},
                                           {.run = compare_and_commit},
                                           {write_differences, .is_beside = true}},
                                          .end = end_reconcile};
    if (exchange->body_size > LONG_LIST_BYTES) {
        job_submit(exchange, &large);
        return;
    }
    struct reconcile_job small = {.job.exchange = exchange};
    end_reconcile(&small.job, read_list(&small.job) == JOB_NEXT && compare(&small) &&
                                  write_differences(&small.job) == JOB_NEXT);
}

const struct route adoption_routes[] = {
    {"POST", "/v1/adoptions", route_adopt, ADMIT_UNBOUND, BODY_BULK, .query = "dry_run"},
    {"POST", "/v1/reconcile", route_reconcile, ADMIT_SCHEDULERS, .body_limit = BODY_BULK},
    {0},
};
