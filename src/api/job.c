#include "api/job.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/server.h"
#include "model/text.h"
#include "system/clock.h"
#include "system/log.h"

enum {
    JOB_LIMIT = 32, /* for each caller, and as many again that give way */
    SLICE_NS = 2000000
};

static enum job_progress connect_store(struct job *job)
{
    return job_next_if(store_connect(job->store, &job->exchange->status));
}

/* It comes before the steps of every job. */
static const struct job_step connecting = {connect_store, .is_beside = true};

static void *run_beside(void *context)
{
    struct job *job = context;
    job->progress = job->step->run(job);
    eventfd_write(event_get_fd(job->exchange->server->jobs.thread_ended), 1);
    return NULL;
}

static void join_thread(struct jobs *jobs)
{
    eventfd_t unused;
    pthread_join(jobs->thread, NULL);
    eventfd_read(event_get_fd(jobs->thread_ended), &unused);
    jobs->has_thread = false;
}

static void on_thread_end(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct jobs *jobs = context;
    if (jobs->has_thread) /* a cancellation in the same pass may have joined it */
        join_thread(jobs);
}

bool jobs_open(struct jobs *jobs, struct event_base *base)
{
    STAILQ_INIT(&jobs->queue);
    int signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (signal < 0)
        return false;
    jobs->thread_ended = event_new(base, signal, EV_READ | EV_PERSIST, on_thread_end, jobs);
    if (!jobs->thread_ended)
        close(signal);
    return jobs->thread_ended && event_add(jobs->thread_ended, NULL) == 0;
}

void jobs_close(struct jobs *jobs)
{
    if (!jobs->thread_ended)
        return;
    int signal = event_get_fd(jobs->thread_ended);
    event_free(jobs->thread_ended);
    close(signal);
}

static size_t count_of_caller(const struct jobs *jobs, const char *actor, bool gives_way)
{
    size_t count = 0;
    const struct job *job;
    STAILQ_FOREACH(job, &jobs->queue, next)
    count += text_equal(job->actor, actor) && job->type->gives_way == gives_way;
    return count;
}

void job_submit(struct exchange *exchange, const struct job_type *type)
{
    struct jobs *jobs = &exchange->server->jobs;
    struct job *job = NULL;
    if (count_of_caller(jobs, exchange->call.actor, type->gives_way) == JOB_LIMIT)
        status_set(&exchange->status, STATUS_UNAVAILABLE, "%d %s are waiting already", JOB_LIMIT,
                   type->gives_way ? "questions about rules and card-hours"
                                   : "checks, dry runs, backups, imports and reconciliations");
    else if (!(job = calloc(1, type->size)))
        (void)status_no_memory(&exchange->status);
    if (!job) {
        exchange_fail(exchange);
        return;
    }
    *job = (struct job){type, .exchange = exchange, .actor = exchange->call.actor};
    STAILQ_INSERT_TAIL(&jobs->queue, job, next);
    jobs->count++;
}

static bool has_second_store(const struct job *job)
{
    return job->store && job->store != job->exchange->server->store;
}

enum job_progress job_take_snapshot(struct job *job)
{
    return job_next_if(!has_second_store(job) ||
                       store_snapshot(job->store, &job->exchange->status));
}

bool jobs_are_due(const struct jobs *jobs)
{
    return jobs->count > 0 && !jobs->has_thread;
}

static void end(struct jobs *jobs, struct job *job, bool succeeded)
{
    STAILQ_REMOVE_HEAD(&jobs->queue, next);
    jobs->count--;
    struct store *second = has_second_store(job) ? job->store : NULL;
    job->type->end(job, succeeded);
    store_close(second);
    free(job);
}

/* Better a pause than no backup. */
static void use_own_store(struct job *job)
{
    log_warning("clients must wait for %s, which has no connection of its own: %s",
                job->exchange->route->path, job->exchange->status.detail);
    job->exchange->status = (struct status){0};
    store_close(job->store);
    job->store = job->exchange->server->store;
}

/* Goes on from the outcome of the last step. Returns false if there is none to follow. */
static bool choose_step(struct job *job)
{
    if (!job->step) {
        job->store = store_open_second(job->exchange->server->store, &job->exchange->status);
        job->step = &connecting;
        if (job->store)
            return true;
    }
    if (job->step == &connecting) {
        if (job->progress == JOB_FAILED)
            use_own_store(job);
        job->step = job->type->steps;
        return true;
    }
    job->step += job->progress == JOB_NEXT;
    return job->progress != JOB_FAILED && job->step->run;
}

/* The caller's token may have been revoked, or expired, while the job waited, or ran beside the
 * loop. */
static enum job_progress run_on_loop(struct job *job)
{
    bool is_admitted = job->step->is_beside || job->progress == JOB_AGAIN ||
                       access_admit(job->exchange, &job->exchange->status);
    return is_admitted ? job->step->run(job) : JOB_FAILED;
}

static struct job *bring_forward(struct jobs *jobs)
{
    struct job *job = STAILQ_FIRST(&jobs->queue);
    while (job && job->type->gives_way)
        job = STAILQ_NEXT(job, next);
    if (job) {
        STAILQ_REMOVE(&jobs->queue, job, job, next);
        STAILQ_INSERT_HEAD(&jobs->queue, job, next);
    }
    return STAILQ_FIRST(&jobs->queue);
}

void jobs_advance(struct jobs *jobs)
{
    struct job *job = bring_forward(jobs);
    int64_t end_ns = clock_monotonic_ns() + SLICE_NS;
    while (choose_step(job)) {
        jobs->has_thread = job->step->is_beside && has_second_store(job) &&
                           pthread_create(&jobs->thread, NULL, run_beside, job) == 0;
        if (jobs->has_thread)
            return;
        job->progress = run_on_loop(job);
        if (has_second_store(job) && clock_monotonic_ns() > end_ns)
            return;
    }
    end(jobs, job, job->progress != JOB_FAILED);
}

void jobs_cancel(struct jobs *jobs)
{
    if (jobs->has_thread) {
        store_cancel(STAILQ_FIRST(&jobs->queue)->store);
        join_thread(jobs);
    }
    struct job *job;
    while ((job = STAILQ_FIRST(&jobs->queue))) {
        status_set(&job->exchange->status, STATUS_UNAVAILABLE,
                   "this server is stopping or has lost the lead");
        end(jobs, job, false);
    }
}
