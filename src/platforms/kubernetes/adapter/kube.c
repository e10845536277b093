#include "platforms/kubernetes/adapter/kube.h"

#include <event2/event.h>
#include <stdlib.h>

#include "platforms/kubernetes/adapter/adoption.h"
#include "platforms/kubernetes/adapter/bind.h"
#include "platforms/kubernetes/adapter/burst.h"
#include "platforms/kubernetes/adapter/dra/dra.h"
#include "platforms/kubernetes/adapter/extender.h"
#include "platforms/kubernetes/adapter/lock.h"
#include "platforms/kubernetes/adapter/pace.h"
#include "platforms/kubernetes/adapter/pending.h"
#include "platforms/kubernetes/adapter/preemption/attempt.h"
#include "platforms/kubernetes/adapter/preferences.h"
#include "platforms/kubernetes/adapter/sync.h"
#include "platforms/kubernetes/adapter/turn.h"
#include "platforms/kubernetes/adapter/waiters.h"
#include "system/log.h"

enum {
    TICK_MS = 250
};

static void *create(void)
{
    struct kube *kube = calloc(1, sizeof *kube);
    if (!kube)
        return NULL;
    kube->settings = kube_settings_default();
    TAILQ_INIT(&kube->waiters);
    return kube;
}

static bool configure(void *state, const char *key, const char *value, struct status *status)
{
    struct kube *kube = state;
    return kube_settings_set(&kube->settings, key, value, status);
}

static void tick(evutil_socket_t socket, short what, void *state)
{
    (void)socket, (void)what;
    struct kube *kube = state;
    kube_contact_tick(kube);
    kube_watch_tick(&kube->nodes);
    kube_watch_tick(&kube->pods);
    kube_locks_tick(kube);
    kube_turns_tick(kube);
    kube_binds_tick(kube);
    kube_burst_tick(kube);
    dra_tick(kube);
    if (kube->is_synced && kube_names_settle(kube, &kube->freed_hosts)) {
        kube_unadopted_tick(kube);
        kube_waiters_tick(kube);
        kube_preemption_tick(kube);
        kube_pending_tick(kube);
    }
    kube_names_clear(&kube->freed_hosts);
}

static bool open_adapter(void *state, struct server *server, struct status *status)
{
    struct kube *kube = state;
    kube->server = server;
    if (!kube_settings_check(&kube->settings, status))
        return false;
    if (!kube->settings.api_server)
        return true;
    kube->api = kube_api_new(server_event_base(server), &kube->settings);
    kube->ticker = event_new(server_event_base(server), -1, EV_PERSIST, tick, kube);
    kube->nodes = kube->pods =
        (struct kube_watch){.kube = kube, .server = server, .api = kube->api};
    kube->nodes.watcher = &kube_node_watcher;
    kube->pods.watcher = &kube_pod_watcher;
    kube->dra = dra_new(kube);
    kube->pace = kube_pace_new(server_event_base(server), kube_serve_filter);
    return (kube->api && kube->ticker && kube->dra && kube->pace) || status_no_memory(status);
}

static void start(void *state)
{
    struct kube *kube = state;
    kube->ledger = server_ledger(kube->server);
    if (!kube->api)
        return;
    log_info("kubernetes: %s %s", kube_writes(kube) ? "scheduling for" : "only observing",
             kube->settings.api_server);
    event_add(kube->ticker, &(struct timeval){.tv_usec = TICK_MS * 1000L});
    dra_start(kube);
    kube_watch_start(&kube->nodes, 0);
    kube_watch_tick(&kube->nodes);
}

static void stop(void *state)
{
    struct kube *kube = state;
    const struct names none = {0};
    if (kube->ticker)
        event_del(kube->ticker);
    kube_pace_clear(kube);
    kube_contact_clear(kube);
    kube_watch_stop(&kube->nodes);
    kube_watch_stop(&kube->pods);
    kube_preemption_clear(kube);
    kube_errands_clear(kube);
    dra_stop(kube);
    kube_binds_clear(kube);
    kube_burst_clear(kube);
    kube_turns_clear(kube);
    kube_locks_keep_only(kube, &none);
    kube_unadopted_keep_only(kube, &none);
    kube_waiters_clear(kube);
    kube_bare_nodes_clear(kube);
    kube_preferences_clear(&kube->shunned_nodes);
    kube_preferences_clear(&kube->swaying_pods);
    kube_names_clear(&kube->listed_nodes);
    kube_names_clear(&kube->listed_pods);
    kube_names_clear(&kube->freed_hosts);
    kube->is_synced = false;
    kube->ledger = NULL;
}

static void destroy(void *state)
{
    struct kube *kube = state;
    if (kube->ticker)
        event_free(kube->ticker);
    free(kube->dra);
    kube_pace_free(kube->pace);
    kube_api_free(kube->api);
    arena_clear(&kube->settings.arena);
    free(kube);
}

static const char *trouble(const void *state)
{
    return kube_contact_trouble(state);
}

const struct adapter kube_adapter = {
    .section = "kubernetes",
    .create = create,
    .configure = configure,
    .open = open_adapter,
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .trouble = trouble,
    .routes = kube_routes,
};
