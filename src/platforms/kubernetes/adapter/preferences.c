#include "platforms/kubernetes/adapter/preferences.h"

#include <stdlib.h>
#include <string.h>

#include "model/text.h"

static const char preferred[] = "preferredDuringSchedulingIgnoredDuringExecution";
static const char required[] = "requiredDuringSchedulingIgnoredDuringExecution";

struct mark {
    struct kube_entry entry;
    char key[];
};

static void set_mark(struct kube *kube, struct kube_table *table, const char *key, bool is_set)
{
    struct mark *mark = kube_table_find(table, key);
    if (mark && !is_set) {
        kube_table_remove(table, &mark->entry);
        free(mark);
    } else if (!mark && is_set && (mark = malloc(sizeof *mark + strlen(key) + 1))) {
        mark->entry.key = memcpy(mark->key, key, strlen(key) + 1);
        kube_table_add(table, &mark->entry);
    } else if (!mark && is_set) {
        kube_note_change(kube, &(struct status){STATUS_NO_MEMORY, "out of memory"});
    }
}

void kube_preferences_clear(struct kube_table *table)
{
    for (struct mark *mark; (mark = kube_table_from(table, ""));) {
        kube_table_remove(table, &mark->entry);
        free(mark);
    }
}

static bool has_items(struct json list)
{
    return json_count(list, SIZE_MAX) > 0;
}

static struct json terms_of(struct json pod, const char *affinity, const char *strength)
{
    return json_get(json_get(json_get(json_get(pod, "spec"), "affinity"), affinity), strength);
}

void kube_preferences_note_node(struct kube *kube, const char *name, struct json node, bool is_gone)
{
    bool is_shunned = false;
    for (struct json taint = json_items(json_get(json_get(node, "spec"), "taints"));
         json_step(&taint);)
        is_shunned |= text_equal(json_text(json_get(taint, "effect")), "PreferNoSchedule");
    set_mark(kube, &kube->shunned_nodes, name, is_shunned && !is_gone);
}

/* A pod's affinity also draws later pods to it, or keeps them off. Its mark is under its namespace,
 * or under "" if a term names others. */
void kube_preferences_note_pod(struct kube *kube, const struct kube_pod *pod, struct json object,
                               bool is_gone)
{
    const struct json lists[] = {terms_of(object, "podAffinity", required),
                                 terms_of(object, "podAffinity", preferred),
                                 terms_of(object, "podAntiAffinity", preferred)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (struct json item = json_items(lists[i]); json_step(&item);) {
            struct json term = i ? json_get(item, "podAffinityTerm") : item;
            bool is_wide = has_items(json_get(term, "namespaces")) ||
                           json_present(json_get(term, "namespaceSelector"));
            set_mark(kube, &kube->swaying_pods,
                     kube_node_key(is_wide ? "" : pod->namespace_name, pod->uid).text, !is_gone);
        }
}

static bool is_swayed(struct kube *kube, const char *namespace_name)
{
    const struct kube_node_key start = kube_node_key(namespace_name, "");
    const struct mark *mark = kube_table_from(&kube->swaying_pods, start.text);
    return mark && text_begins(mark->key, start.text);
}

static bool is_current(const struct kube_watch *watch)
{
    return watch->phase == WATCH_FOLLOWING && !watch->is_failing;
}

bool kube_scheduler_may_prefer(struct kube *kube, const struct kube_pod *pod, struct json object)
{
    return !kube->is_synced || !is_current(&kube->nodes) || !is_current(&kube->pods) ||
           !RB_EMPTY(&kube->shunned_nodes) || is_swayed(kube, "") ||
           is_swayed(kube, pod->namespace_name) ||
           has_items(terms_of(object, "nodeAffinity", preferred)) ||
           has_items(terms_of(object, "podAffinity", preferred)) ||
           has_items(terms_of(object, "podAntiAffinity", preferred)) ||
           has_items(json_get(json_get(object, "spec"), "topologySpreadConstraints"));
}
