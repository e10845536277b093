/* Requests whose answer takes long: a check, a dry run of rules, a backup, a large import or
 * reconciliation, a rule's effect, and the page's card-hours. One job runs at a time.
 *
 * A job is a list of steps. A slow one runs on a thread beside the loop, where it may touch only
 * the job, its store and its exchange's own memory. The others run on the loop between two passes,
 * with nothing pending. A job runs to its end even if the client has gone. */
#ifndef BERTH_API_JOB_H
#define BERTH_API_JOB_H

#include <pthread.h>

#include "api/exchange.h"

struct job;

enum job_progress {
    JOB_FAILED, /* the exchange's status says why */
    JOB_NEXT,
    JOB_AGAIN /* the same step; the loop's other work goes on between slices of such calls */
};

struct job_step {
    enum job_progress (*run)(struct job *job);
    bool is_beside;
};

enum {
    JOB_STEP_LIMIT = 4
};

struct job_type {
    size_t size; /* of a struct that begins with the job, and starts zeroed */
    struct job_step steps[JOB_STEP_LIMIT + 1];
    /* On the loop, also after a failure or a cancellation at any step. It replies. */
    void (*end)(struct job *job, bool succeeded);
    /* It only informs, so between two of its steps it lets every job without this go first. */
    bool gives_way;
};

struct job {
    const struct job_type *type;
    struct exchange *exchange;
    /* A second store. If none can be had it is the server's own, and then all steps run at once. */
    struct store *store;

    /* The runner's own. */
    const char *actor;
    const struct job_step *step;
    enum job_progress progress;
    STAILQ_ENTRY(job) next;
};

struct jobs {
    STAILQ_HEAD(, job) queue; /* the first is the one that runs */
    size_t count;
    bool has_thread;
    pthread_t thread;
    struct event *thread_ended;
};

bool jobs_open(struct jobs *jobs, struct event_base *base);
/* None may be left. */
void jobs_close(struct jobs *jobs);

/* For a route's handler, in place of a reply. */
void job_submit(struct exchange *exchange, const struct job_type *type);
/* For a step on the loop: the job's store will read what is committed at this moment. */
enum job_progress job_take_snapshot(struct job *job);

static inline enum job_progress job_next_if(bool succeeded)
{
    return succeeded ? JOB_NEXT : JOB_FAILED;
}

/* Whether jobs_advance has something to do. */
bool jobs_are_due(const struct jobs *jobs);
/* Does a short piece of the first job. The ledger must be ready, with nothing pending. */
void jobs_advance(struct jobs *jobs);
/* Ends them all, and waits for the thread to give up. */
void jobs_cancel(struct jobs *jobs);

#endif
