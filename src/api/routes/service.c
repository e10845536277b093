/* The server itself: health, readiness, metrics and backup. */
#include <stdlib.h>
#include <unistd.h>

#include "api/routes/routes.h"
#include "api/server.h"
#include "model/text.h"
#include "store/transfer.h"
#include "system/log.h"

static void say_ok(struct exchange *exchange, const char *warning)
{
    json_begin_object(&exchange->json, NULL);
    json_put_flag(&exchange->json, "ok", true);
    json_offer_text(&exchange->json, "warning", warning);
    json_end_object(&exchange->json);
    exchange_reply_json(exchange, 200);
    /* It says nothing of the ledger, and a full disk is no reason to restart the process. */
    exchange_promise_nothing(exchange);
}

static void tell_health(struct exchange *exchange)
{
    say_ok(exchange, NULL);
}

/* Clients and load balancers find the leader here, and it serves the other platforms even while one
 * is out of reach. So that fails only those who ask. */
static void tell_readiness(struct exchange *exchange)
{
    struct status *status = &exchange->status;
    bool needs_platforms = false;
    char trouble[STATUS_DETAIL_SIZE] = "";
    for (const struct mount *mount = exchange->server->mounts; mount->routes; mount++)
        if (mount_trouble(mount))
            text_append(trouble, sizeof trouble, "%s%s: %s", *trouble ? "; " : "",
                        mount->adapter->section, mount_trouble(mount));
    if (exchange_query_flag(exchange, "platforms", &needs_platforms) &&
        (!needs_platforms || !*trouble || status_fail(status, STATUS_UNAVAILABLE, "%s", trouble)))
        say_ok(exchange, *trouble ? trouble : NULL);
    else
        exchange_fail(exchange);
}

static void send_metrics(struct exchange *exchange)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    bool ok =
        stream && metrics_write(stream, exchange->server, exchange->ledger) && !ferror(stream);
    if (stream && fclose(stream) == 0 && ok)
        exchange_reply(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
    else
        exchange_finish(exchange, status_no_memory(&exchange->status), 200);
    free(text);
}

struct backup_job {
    struct job job;
    bool has_file;
    int file;
};

static enum job_progress write_backup(struct job *job)
{
    struct backup_job *backup = (struct backup_job *)job;
    backup->file = store_backup(job->store, &job->exchange->status);
    backup->has_file = backup->file >= 0;
    return job_next_if(backup->has_file);
}

/* `file` is -1 after a failure. */
static void reply_with_backup(struct exchange *exchange, int file)
{
    if (file < 0) {
        exchange_fail(exchange);
        return;
    }
    log_info("%s took a backup", exchange->call.actor);
    exchange_set_header(exchange, "Cache-Control", "no-store");
    exchange_reply_file(exchange, "application/vnd.sqlite3", file,
                        (size_t)lseek(file, 0, SEEK_END));
}

static void end_backup(struct job *job, bool succeeded)
{
    const struct backup_job *backup = (struct backup_job *)job;
    (void)succeeded; /* one that was written as the lead was lost is as good as any */
    reply_with_backup(job->exchange, backup->has_file ? backup->file : -1);
}

/* A rescue blocks the loop, which has nothing else to serve. */
static void send_backup(struct exchange *exchange)
{
    static const struct job_type backup = {
        sizeof(struct backup_job),
        {{.run = job_take_snapshot}, {write_backup, .is_beside = true}},
        .end = end_backup};
    struct store *store = exchange->server->store;
    if (store_can_rescue(store))
        reply_with_backup(exchange, store_rescue(store, exchange->fleet, &exchange->status));
    else
        job_submit(exchange, &backup);
}

const struct route service_routes[] = {
    {"GET", "/healthz", tell_health, .admits = ADMIT_ANYONE, .on_standby = true},
    {"GET", "/readyz", tell_readiness, .admits = ADMIT_ANYONE, .query = "platforms"},
    {"GET", "/metrics", send_metrics, .admits = ADMIT_ADMIN | ADMIT_SCHEDULER | ADMIT_VIEWER,
     .on_standby = true},
    {"GET", "/v1/backup", send_backup, .admits = ADMIT_ADMIN, .after_loss = true},
    {0},
};
