/* Calls to the API server that never block the loop. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_API_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_API_H

#include <sys/queue.h>

#include "platforms/kubernetes/adapter/settings.h"
#include "platforms/kubernetes/formats/protobuf.h"
#include "wire/json_writer.h"

struct event_base;
struct kube_api;

enum {
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_TIMEOUT = 408,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_INVALID = 422,
    HTTP_TOO_MANY = 429
};

/* It holds until the callback returns. */
struct kube_reply {
    long http_status;    /* 0 if no whole answer came, so a write may or may not have happened */
    const char *problem; /* NULL for a 2xx answer that could be read */
    struct json body;    /* absent if there is a problem, and at the end of a stream */
    struct kube_bytes bytes; /* in its place, where protobuf was asked for */
};

/* The caller's memory, zeroed at first. The callbacks are called from the loop, never from within
 * the function that starts a call. They may cancel or free the call, and `done` may start it anew.
 */
struct kube_call {
    void (*done)(void *context, const struct kube_reply *reply);
    /* If set, it gets each line of a 200 answer as it comes. */
    void (*line)(void *context, const char *text, size_t size);
    void *context;
    /* For a request that is safe to repeat. If the API server is busy or hangs up, it is sent up to
     * three times within one timeout. */
    bool insists;

    struct kube_api *api; /* NULL unless it is under way */
    struct kube_transfer *transfer;
    bool is_ready;
    TAILQ_ENTRY(kube_call) next;
};

/* How long the API server is asked to keep a stream open. */
enum {
    KUBE_STREAM_SECONDS = 300
};

/* The settings must outlive it. NULL when memory runs out. */
struct kube_api *kube_api_new(struct event_base *base, const struct kube_settings *settings);
/* No call may be under way. */
void kube_api_free(struct kube_api *api);

/* Starts a call. `body` is NULL or is cleared, and that of a PATCH is a merge patch. */
void kube_api_call(struct kube_api *api, struct kube_call *call, const char *method,
                   struct json_writer *body, const char *path_format, ...)
    __attribute__((format(printf, 5, 6)));

/* Gets an object as protobuf if `body` is NULL, and otherwise puts that in its place. */
void kube_api_call_protobuf(struct kube_api *api, struct kube_call *call,
                            const struct kube_bytes *body, const char *path_format, ...)
    __attribute__((format(printf, 4, 5)));

/* Whether a call that is under way has begun to get a 200 answer. */
bool kube_call_is_accepted(const struct kube_call *call);

/* No callback follows. A call that is not under way is left alone. */
void kube_call_cancel(struct kube_call *call);

#endif
