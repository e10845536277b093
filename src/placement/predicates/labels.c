/* Required and excluded labels. */
#include "placement/predicates/predicates.h"

static const struct label *first_where(const struct labels *labels, const struct host *host,
                                       bool present)
{
    for (size_t i = 0; i < labels->count; i++)
        if (host_has_label(host, &labels->items[i]) == present)
            return &labels->items[i];
    return NULL;
}

static int64_t shortfall(const struct query *query, const struct host *host)
{
    return (first_where(&query->request->require_labels, host, false) != NULL) +
           (first_where(&query->request->exclude_labels, host, true) != NULL);
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    const struct label *label = first_where(&query->request->exclude_labels, host, true);
    if (label) {
        say(reason, "has the excluded label %s=%s", label->key, label->value);
        return;
    }
    label = first_where(&query->request->require_labels, host, false);
    const char *value = host_label(host, label->key);
    say(reason, "needs the label %s=%s, has ", label->key, label->value);
    if (value)
        say(reason, "%s=%s", label->key, value);
    else
        say(reason, "no %s", label->key);
}

const struct predicate predicate_labels = {"labels", SCOPE_HOST, true, shortfall, describe};
