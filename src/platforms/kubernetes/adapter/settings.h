/* The [kubernetes] section of the configuration. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_SETTINGS_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_SETTINGS_H

#include "model/values.h"
#include "platforms/kubernetes/formats/dialect.h"

/* Freed by clearing its arena. */
struct kube_settings {
    const char *api_server; /* with no "/" at its end; NULL: Berth never calls a cluster */
    const char *token_file;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    bool observe_only;
    bool node_lock;
    bool preemption;
    bool hami_lists_init_containers;
    int64_t timeout_ms;
    int64_t lock_wait_ms;
    int64_t gang_wait_ms;
    struct kube_dialect dialect;
    struct arena arena;
};

struct kube_settings kube_settings_default(void);
bool kube_settings_set(struct kube_settings *settings, const char *key, const char *value,
                       struct status *status);
bool kube_settings_check(const struct kube_settings *settings, struct status *status);

#endif
