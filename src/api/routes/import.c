#include "api/routes/import.h"

#include "api/server.h"
#include "ledger/hosts.h"
#include "model/limits.h"
#include "system/clock.h"
#include "wire/record_json.h"

enum {
    PAUSE_MS_PER_HOST = 1 /* over ten times what registering one of eight cards takes */
};

struct import {
    struct job job;
    struct inventories inventories;
    bool take_over;
    struct registered registered;
    struct batch batch;
    enum commit_outcome outcome;
    int64_t commit_ns;
};

static enum job_progress read_hosts(struct job *job)
{
    struct import *import = (struct import *)job;
    struct exchange *exchange = job->exchange;
    struct json body = exchange_body(exchange);
    struct json documents = json_required(json_get(body, "hosts"));
    struct inventories *all = &import->inventories;
    all->hosts = json_room(documents, LIMIT_HOST_NAMES, sizeof(struct host *), &exchange->arena);
    for (struct json item = json_items(documents); json_step(&item);)
        all->hosts[all->count++] = wire_read_host(item, NULL);
    bool ok = json_finish(body) && exchange_query_flag(exchange, "take_over", &import->take_over);
    json_close(&exchange->document);
    return job_next_if(ok && ledger_check_inventories(exchange->ledger, all, &exchange->status));
}

static bool register_hosts(struct import *import)
{
    struct exchange *exchange = import->job.exchange;
    return ledger_register_checked(exchange->ledger, &exchange->call, &import->inventories,
                                   import->take_over, &import->registered, &exchange->status);
}

static enum job_progress register_aside(struct job *job)
{
    struct import *import = (struct import *)job;
    struct exchange *exchange = job->exchange;
    exchange->call.now = server_now(exchange->server);
    int64_t pause_ms = (int64_t)import->inventories.count * PAUSE_MS_PER_HOST;
    if (!store_expect_pause(exchange->server->store, pause_ms, &exchange->status) ||
        !register_hosts(import))
        return JOB_FAILED;
    import->batch = ledger_set_aside(exchange->ledger);
    import->outcome = COMMIT_FAILED; /* should the job be cancelled before it writes */
    return JOB_NEXT;
}

static enum job_progress write_hosts(struct job *job)
{
    struct import *import = (struct import *)job;
    int64_t start_ns = clock_monotonic_ns();
    if (import->batch.count > 0)
        import->outcome = store_commit(job->store, &import->batch, &job->exchange->status);
    import->commit_ns = clock_monotonic_ns() - start_ns;
    return JOB_NEXT;
}

static void end_import(struct job *job, bool succeeded)
{
    struct import *import = (struct import *)job;
    struct exchange *exchange = job->exchange;
    if (import->batch.count > 0) {
        store_note_commit(exchange->server->store, job->store, import->outcome);
        succeeded = ledger_settle(exchange->ledger, import->outcome, &exchange->status);
        metrics_count_commit(&exchange->server->metrics, import->commit_ns, succeeded);
    }
    inventories_clear(&import->inventories);
    json_begin_object(&exchange->json, NULL);
    json_put_integer(&exchange->json, "created", (int64_t)import->registered.created);
    json_put_integer(&exchange->json, "updated", (int64_t)import->registered.updated);
    json_end_object(&exchange->json);
    exchange_finish(exchange, succeeded, 200);
}

/* A small one is over before a job would have its connection, and joins the pass's commit. */
void import_hosts(struct exchange *exchange)
{
    static const struct job_type large = {sizeof(struct import),
                                          {{read_hosts, .is_beside = true},
                                           {.run = register_aside},
                                           {write_hosts, .is_beside = true}},
                                          .end = end_import};
    if (exchange->body_size > BODY_SMALL) {
        job_submit(exchange, &large);
        return;
    }
    struct import small = {.job.exchange = exchange};
    end_import(&small.job, read_hosts(&small.job) == JOB_NEXT && register_hosts(&small));
}
