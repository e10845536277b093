#include "model/values.h"

#include <stdlib.h>
#include <string.h>

#include "model/limits.h"
#include "model/text.h"

static bool check_count(size_t count, size_t limit, const char *field, struct status *status)
{
    if (count <= limit)
        return true;
    return status_fail(status, STATUS_INVALID, "%s: has %zu items; the limit is %zu", field, count,
                       limit);
}

void names_add(struct names *names, struct arena *arena, const char *name)
{
    const char *copy = arena_text(arena, name);
    const char **items = arena_grow(arena, names->items, names->count, sizeof *items);
    if (!copy || !items)
        return;
    names->items = items;
    items[names->count++] = copy;
}

bool names_settle(struct names *names, size_t limit, const char *field, struct status *status)
{
    if (names->count == 0)
        return true;
    if (!check_count(names->count, limit, field, status))
        return false;
    for (size_t i = 0; i < names->count; i++)
        if (!text_check_name(names->items[i], field, status))
            return false;
    qsort(names->items, names->count, sizeof *names->items, text_compare_items);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (strcmp(names->items[i], names->items[kept - 1]) != 0)
            names->items[kept++] = names->items[i];
    names->count = kept;
    return true;
}

bool names_contain(const struct names *names, const char *name)
{
    return name && names->count &&
           bsearch(&name, names->items, names->count, sizeof *names->items, text_compare_items);
}

bool names_contain_unsettled(const struct names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (text_equal(names->items[i], name))
            return true;
    return false;
}

struct names names_copy(struct arena *arena, const struct names *names)
{
    struct names copy = {0};
    for (size_t i = 0; i < names->count; i++)
        names_add(&copy, arena, names->items[i]);
    return copy;
}

bool names_equal(const struct names *a, const struct names *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = strcmp(a->items[i], b->items[i]) == 0;
    return equal;
}

static struct label *find_label(const struct labels *labels, const char *key)
{
    if (labels->count == 0)
        return NULL;
    return bsearch(&key, labels->items, labels->count, sizeof *labels->items, text_compare_items);
}

void labels_set(struct labels *labels, struct arena *arena, const char *key, const char *value)
{
    value = arena_text(arena, value);
    if (!value)
        return;
    struct label *present = find_label(labels, key);
    if (present) {
        present->value = value;
        return;
    }
    key = arena_text(arena, key);
    struct label *items = arena_grow(arena, labels->items, labels->count, sizeof *items);
    if (!key || !items)
        return;
    size_t at = labels->count++;
    for (; at > 0 && strcmp(items[at - 1].key, key) > 0; at--)
        items[at] = items[at - 1];
    items[at] = (struct label){key, value};
    labels->items = items;
}

const char *labels_get(const struct labels *labels, const char *key)
{
    const struct label *label = find_label(labels, key);
    return label ? label->value : NULL;
}

bool labels_check(const struct labels *labels, const char *field, struct status *status)
{
    for (size_t i = 0; i < labels->count; i++) {
        const struct label *label = &labels->items[i];
        if (!text_check_name(label->key, field, status) ||
            (*label->value && !text_check_name(label->value, field, status)))
            return false;
    }
    return check_count(labels->count, LIMIT_LABELS, field, status);
}

struct labels labels_copy(struct arena *arena, const struct labels *labels)
{
    struct labels copy = {0};
    for (size_t i = 0; i < labels->count; i++)
        labels_set(&copy, arena, labels->items[i].key, labels->items[i].value);
    return copy;
}
