#include "daemon/daemon.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "api/routes/routes.h"
#include "model/text.h"
#include "platforms/cloudpods/adapter/forecast.h"
#include "platforms/kubernetes/adapter/kube.h"
#include "web/web.h"

/* Everything that is served. A platform has one row: its adapter, or its routes if it keeps no
 * state. */
// clang-format off
static const struct mount mounts[] = {
    {.routes = host_routes},
    {.routes = capacity_routes},
    {.routes = allocation_routes},
    {.routes = queue_routes},
    {.routes = adoption_routes},
    {.routes = books_routes},
    {.routes = plan_routes},
    {.routes = quota_routes},
    {.routes = rule_routes},
    {.routes = resource_routes},
    {.routes = booking_routes},
    {.routes = history_routes},
    {.routes = token_routes},
    {.routes = service_routes},
    {.routes = web_routes},
    {.routes = host_map_routes},
    {.routes = host_view_routes},
    {.routes = queue_summary_routes},
    {.routes = timeline_routes},
    {.routes = project_routes},
    {.routes = card_hours_routes},
    {.routes = fit_routes},
    {.routes = cloudpods_routes},
    {.adapter = &kube_adapter},
};
// clang-format on
_Static_assert(COUNT_OF(mounts) < MOUNT_LIMIT, "there must be room for a test's adapter");

/* The platforms whose guests an agent may report. It has no say in any other's allocations. */
static const char *guest_owners[] = {"libvirt", "proxmox"};

/* With the changelist, a socket's switches between reading and writing in one pass of the loop cost
 * one system call or none. */
static struct event_base *new_event_base(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST | EVENT_BASE_FLAG_NOLOCK);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

const struct mount *daemon_mount(struct daemon *daemon, struct mount mount)
{
    if (mount.adapter) {
        mount.routes = mount.adapter->routes;
        if (!(mount.state = mount.adapter->create()))
            return NULL;
    }
    struct mount *end = daemon->server.mounts;
    while (end->routes)
        end++;
    *end = mount;
    return end;
}

struct daemon *daemon_new(void)
{
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon)
        return NULL;
    daemon->configuration = configuration_default();
    daemon->configuration.ledger.guest_owners =
        (struct names){guest_owners, COUNT_OF(guest_owners)};
    STAILQ_INIT(&daemon->server.replies);
    STAILQ_INIT(&daemon->server.waiters);
    STAILQ_INIT(&daemon->server.deferred);
    STAILQ_INIT(&daemon->server.polls.due);
    bool ok = (daemon->server.base = new_event_base()) &&
              jobs_open(&daemon->server.jobs, daemon->server.base);
    for (size_t i = 0; ok && i < COUNT_OF(mounts); i++)
        ok = daemon_mount(daemon, mounts[i]);
    if (ok)
        return daemon;
    daemon_free(daemon);
    return NULL;
}

void daemon_free(struct daemon *daemon)
{
    if (!daemon)
        return;
    struct server *server = &daemon->server;
    for (const struct mount *mount = server->mounts; mount->routes; mount++)
        if (mount->adapter)
            mount->adapter->destroy(mount->state);
    jobs_close(&server->jobs);
    ledger_close(server->ledger);
    store_close(server->store);
    if (server->base)
        event_base_free(server->base);
    metrics_clear(&server->metrics);
    arena_clear(&daemon->configuration.arena);
    free(daemon);
}

static bool take_entry(void *context, const struct config_entry *entry, struct status *status)
{
    struct daemon *daemon = context;
    for (const struct mount *mount = daemon->server.mounts; mount->routes; mount++) {
        if (mount->adapter && !*entry->argument &&
            strcmp(mount->adapter->section, entry->section) == 0)
            return mount->adapter->configure(mount->state, entry->key, entry->value, status);
    }
    return configuration_set(&daemon->configuration, entry, status);
}

bool daemon_configure(struct daemon *daemon, const char *path, struct status *status)
{
    return config_read(path, take_entry, daemon, status);
}

bool daemon_open(struct daemon *daemon, struct status *status)
{
    struct server *server = &daemon->server;
    server->access.listen = daemon->configuration.listen;
    server->access.host_names = daemon->configuration.host_names;
    server->access.allows_no_tokens = daemon->configuration.allows_no_tokens;
    const char *token_file = daemon->configuration.admin_token_file;
    if (token_file && !secret_hash_file(token_file, &daemon->admin_hash, status)) {
        status_prefix(status, "admin_token_file: ");
        return false;
    }
    for (const struct mount *mount = server->mounts; mount->routes; mount++) {
        if (mount->adapter && !mount->adapter->open(mount->state, server, status))
            return false;
    }
    server->store = store_open(daemon->configuration.db, status);
    if (!server->store)
        return false;
    daemon->configuration.ledger.observer = metrics_observer(&server->metrics);
    daemon->configuration.ledger.observer.wait_ended = long_polls_note_end;
    daemon->configuration.ledger.observer.wait_context = server;
    server->ledger = ledger_open(server->store, &daemon->configuration.ledger, status);
    return server->ledger;
}
