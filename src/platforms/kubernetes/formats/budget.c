#include "platforms/kubernetes/formats/budget.h"

#include "model/text.h"

static bool has_text(struct json object, const char *key, const char *text)
{
    return text_equal(json_text(json_get(object, key)), text);
}

static bool meets(struct json expression, const struct labels *labels)
{
    const char *key = json_text(json_get(expression, "key"));
    const char *value = key ? labels_get(labels, key) : NULL;
    if (has_text(expression, "operator", "Exists"))
        return value != NULL;
    if (has_text(expression, "operator", "DoesNotExist"))
        return value == NULL;
    bool is_listed = false;
    for (struct json item = json_items(json_get(expression, "values")); json_step(&item);)
        is_listed |= value && text_equal(json_text(item), value);
    return is_listed == has_text(expression, "operator", "In");
}

/* An empty selector covers every pod, and an absent one none. */
bool kube_budget_covers(struct json budget, const struct labels *labels)
{
    struct json selector = json_get(json_get(budget, "spec"), "selector");
    bool covers = json_present(selector);
    for (struct json label = json_members(json_get(selector, "matchLabels")); json_step(&label);)
        covers = covers && text_equal(labels_get(labels, label.key), json_text(label));
    for (struct json item = json_items(json_get(selector, "matchExpressions")); json_step(&item);)
        covers = covers && meets(item, labels);
    return covers;
}
