#include "platforms/kubernetes/adapter/pace.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/text.h"

enum {
    PATIENCE_MS = 100 /* a bind may come much later, as when a volume must be made first */
};

struct kube_pace {
    struct kube_pod_id awaited; /* "" if no bind is */
    struct exchange *filter;
    struct event *timer;
    void (*serve)(struct exchange *exchange);
};

static struct exchange *end_wait(struct kube_pace *pace)
{
    struct exchange *filter = pace->filter;
    pace->filter = NULL;
    *pace->awaited.text = '\0';
    event_del(pace->timer);
    return filter;
}

static void resume(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct kube_pace *pace = context;
    server_serve_kept(end_wait(pace), pace->serve);
}

struct kube_pace *kube_pace_new(struct event_base *base, void (*serve)(struct exchange *exchange))
{
    struct kube_pace *pace = calloc(1, sizeof *pace);
    if (pace && (pace->timer = evtimer_new(base, resume, pace))) {
        pace->serve = serve;
        return pace;
    }
    free(pace);
    return NULL;
}

void kube_pace_free(struct kube_pace *pace)
{
    if (pace)
        event_free(pace->timer);
    free(pace);
}

void kube_pace_expect_bind(struct kube *kube, const struct kube_pod *pod)
{
    if (kube_writes(kube) && (pod->wants_gpus || pod->claim_count))
        snprintf(kube->pace->awaited.text, sizeof kube->pace->awaited.text, "%s", pod->id);
}

void kube_pace_note_bind(struct kube *kube, const char *id)
{
    struct kube_pace *pace = kube->pace;
    if (!pace || !text_equal(pace->awaited.text, id))
        return;
    *pace->awaited.text = '\0';
    if (pace->filter)
        event_active(pace->timer, EV_TIMEOUT, 0);
}

bool kube_pace_keeps(struct kube *kube, struct exchange *exchange)
{
    struct kube_pace *pace = kube->pace;
    if (!pace || !*pace->awaited.text || pace->filter ||
        evtimer_add(pace->timer, &(struct timeval){.tv_usec = PATIENCE_MS * 1000L}) != 0)
        return false;
    pace->filter = exchange;
    return true;
}

void kube_pace_clear(struct kube *kube)
{
    struct exchange *filter = kube->pace ? end_wait(kube->pace) : NULL;
    if (filter)
        kube_reply_outcome(filter, "berthd has stopped leading");
}
