#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/inventory.h"
#include "agent/reporter.h"
#include "system/log.h"
#include "wire/host_json.h"

static struct host *discover(const struct settings *settings, const struct sources *sources,
                             struct status *status)
{
    struct discovery *discovery = discovery_new(sources);
    if (!discovery) {
        (void)status_no_memory(status);
        return NULL;
    }
    struct patience patience = {.limit_ms = settings->timeout_ms};
    struct names problems;
    struct host *host =
        inventory_take(settings, settings->ttl_ms, discovery, &patience, &problems, status);
    for (size_t i = 0; i < problems.count; i++)
        log_warning("%s", problems.items[i]);
    discovery_free(discovery);
    return host;
}

bool agent_print(const struct settings *settings, struct status *status)
{
    struct sources sources = settings->sources;
    sources.keeps_state_file = true;
    struct host *host = discover(settings, &sources, status);
    if (!host)
        return false;
    struct json_writer writer = {.indents = true};
    wire_write_host(&writer, NULL, host, HOST_INVENTORY);
    const char *text = json_writer_text(&writer, status);
    bool done =
        text && ((puts(text) >= 0 && fflush(stdout) == 0) ||
                 status_fail(status, STATUS_FAILED, "standard output: %s", strerror(errno)));
    json_writer_clear(&writer);
    host_free(host);
    return done;
}

bool agent_once(const struct settings *settings, bool take_over, struct status *status)
{
    struct client_config config = reporter_client_config(settings);
    struct reporter reporter = {.client = client_new(&config, status), .takes_over = take_over};
    struct host *host = reporter.client ? discover(settings, &settings->sources, status) : NULL;
    bool done = host && reporter_send(&reporter, host, status);
    host_free(host);
    client_free(reporter.client);
    return done;
}
