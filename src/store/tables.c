#include "store/tables.h"

#include <assert.h>
#include <string.h>

#include "model/text.h"
#include "store/nested.h"

/* A column's kind follows from its field's type, so the two cannot disagree. */
// clang-format off
#define KIND_OF(field) _Generic((field), const char *: COLUMN_TEXT, int64_t: COLUMN_INT64,         \
    int32_t: COLUMN_INT32, double: COLUMN_REAL, bool: COLUMN_FLAG,                                 \
    struct optional_int: COLUMN_OPTIONAL, struct allowance: COLUMN_ALLOWANCE)
#define NAMED(label, type, field)                                                                  \
    {.name = #label, .kind = KIND_OF(((struct type *)0)->field), .offset = offsetof(struct type, field)}
#define FIELD(type, field) NAMED(field, type, field)
#define CONTEXT(label, field)                                                                      \
    {.name = #label, .kind = KIND_OF(((struct row_context *)0)->field), .in_context = true,           \
     .offset = offsetof(struct row_context, field)}
#define WORD(type, field, list)                                                                    \
    {.name = #field, .kind = COLUMN_WORD, .offset = offsetof(struct type, field), .words = (list), \
     .word_count = COUNT_OF(list)}
#define NESTED(label, at, how)                                                                     \
    {.name = #label, .kind = COLUMN_NESTED, .offset = (at), .nesting = &(how)}
#define TABLE(columns, key_count) {#columns, columns, COUNT_OF(columns), key_count}
// clang-format on

static const struct column hosts[] = {
    FIELD(host, name),
    FIELD(host, zone),
    FIELD(host, source),
    FIELD(host, owner),
    FIELD(host, cpu_milli),
    FIELD(host, memory_mib),
    FIELD(host, heartbeat_ttl_seconds),
    FIELD(host, registration),
    FIELD(host, discovering),
    FIELD(host, unreconciled),
    FIELD(host, cordoned),
    FIELD(host, cordon_reason),
    NAMED(cpu_overcommit, host, settings.cpu_overcommit),
    NAMED(memory_overcommit, host, settings.memory_overcommit),
    NAMED(cpu_milli_per_free_gpu, host, settings.cpu_milli_per_free_gpu),
    NAMED(memory_mib_per_free_gpu, host, settings.memory_mib_per_free_gpu),
    NESTED(projects, offsetof(struct host, settings.projects), nested_names),
    NESTED(operator_labels, offsetof(struct host, settings.labels), nested_labels),
    NESTED(labels, offsetof(struct host, labels), nested_labels),
    NESTED(card_sets, 0, nested_card_sets),
    CONTEXT(links, document),
};

static const struct column devices[] = {
    CONTEXT(host, host),
    FIELD(device, id),
    CONTEXT(position, position),
    FIELD(device, type),
    FIELD(device, vendor),
    FIELD(device, model),
    WORD(device, sharing, sharing_names),
    FIELD(device, memory_mib),
    FIELD(device, memory_reserved_mib),
    FIELD(device, slots),
    FIELD(device, healthy),
    FIELD(device, health_reason),
    FIELD(device, missing),
    FIELD(device, cordoned),
    FIELD(device, cordon_reason),
    FIELD(device, failures),
    FIELD(device, failed_at_ms),
    FIELD(device, numa_node),
    FIELD(device, iommu_group),
    FIELD(device, pci_address),
    FIELD(device, pci_id),
    FIELD(device, driver),
    FIELD(device, path),
    FIELD(device, parent),
    FIELD(device, mdev_type),
    NESTED(companions, offsetof(struct device, companions), nested_names),
    NESTED(guests, offsetof(struct device, guests), nested_names),
    NESTED(mig, offsetof(struct device, mig), nested_mig),
};
static_assert(COUNT_OF(devices) <= ROW_VALUES, "the widest table must fit a row");

static const struct column mig_sizes[] = {
    CONTEXT(host, host),
    CONTEXT(device, device),
    NAMED(profile, mig_profile, name),
    NAMED(slices, mig_profile, size),
};

static const struct column allocations[] = {
    FIELD(allocation, id),
    FIELD(allocation, generation),
    WORD(allocation, state, allocation_state_names),
    CONTEXT(project, project),
    CONTEXT(owner, owner),
    FIELD(allocation, evicted_by),
    FIELD(allocation, created_ms),
    FIELD(allocation, held_since_ms),
    CONTEXT(request, document),
};

static const struct column placements[] = {
    CONTEXT(allocation, allocation),
    CONTEXT(is_destination, is_destination),
    FIELD(placement, instance),
    NAMED(host, placement, host_name),
};

static const struct column grants[] = {
    CONTEXT(allocation, allocation),
    CONTEXT(is_destination, is_destination),
    CONTEXT(instance, instance),
    CONTEXT(position, position),
    CONTEXT(host, host),
    NAMED(device, grant, device_id),
    FIELD(grant, entry),
    WORD(grant, sharing, sharing_names),
    FIELD(grant, memory_mib),
    FIELD(grant, cores_percent),
    FIELD(grant, memory_unverified),
    FIELD(grant, mig_profile),
    FIELD(grant, mig_start),
    FIELD(grant, mig_id),
    CONTEXT(waiting, waiting),
    CONTEXT(carried_over, carried_over),
};

static const struct column quotas[] = {
    FIELD(quota, project),
    FIELD(quota, cpu_milli),
    FIELD(quota, memory_mib),
    FIELD(quota, share_memory_mib),
    NESTED(cards, 0, nested_card_limits),
};

static const struct column tokens[] = {
    FIELD(token, name),  FIELD(token, hash),       WORD(token, role, role_names),
    FIELD(token, scope), FIELD(token, created_ms),
};

static const struct column events[] = {
    FIELD(log_event, serial),  FIELD(log_event, time_ms),    FIELD(log_event, actor),
    FIELD(log_event, action),  FIELD(log_event, allocation), FIELD(log_event, host),
    FIELD(log_event, project), FIELD(log_event, detail),     FIELD(log_event, reason),
};

static const struct column usage[] = {
    FIELD(usage, day),
    FIELD(usage, project),
    FIELD(usage, model),
    FIELD(usage, card_seconds),
};

const struct table tables[TABLE_COUNT] = {
    [TABLE_HOSTS] = TABLE(hosts, 1),           [TABLE_DEVICES] = TABLE(devices, 2),
    [TABLE_MIG_SIZES] = TABLE(mig_sizes, 3),   [TABLE_ALLOCATIONS] = TABLE(allocations, 1),
    [TABLE_PLACEMENTS] = TABLE(placements, 3), [TABLE_GRANTS] = TABLE(grants, 4),
    [TABLE_QUOTAS] = TABLE(quotas, 1),         [TABLE_TOKENS] = TABLE(tokens, 1),
    [TABLE_EVENTS] = TABLE(events, 1),         [TABLE_USAGE] = TABLE(usage, 3),
};

struct sql_list {
    char text[1024];
};

enum list_item {
    ITEM_NAME,
    ITEM_PARAMETER,
    ITEM_ASSIGNMENT
};

static struct sql_list list_of(const struct table *table, size_t first, size_t end,
                               enum list_item item)
{
    struct sql_list list = {""};
    for (size_t i = first; i < end; i++) {
        const char *comma = i > first ? ", " : "";
        const char *name = table->columns[i].name;
        if (item == ITEM_NAME)
            text_append(list.text, sizeof list.text, "%s%s", comma, name);
        else if (item == ITEM_PARAMETER)
            text_append(list.text, sizeof list.text, "%s$%zu", comma, i + 1);
        else
            text_append(list.text, sizeof list.text, "%s%s = $%zu", comma, name, i + 1);
    }
    assert(strlen(list.text) + 1 < sizeof list.text);
    return list;
}

const char *table_sql(const struct table *table, enum sql_form form, struct arena *arena)
{
    size_t count = table->column_count;
    const char *key = table->columns[0].name;
    struct sql_list all = list_of(table, 0, count, ITEM_NAME);
    struct sql_list keys = list_of(table, 0, table->key_count, ITEM_NAME);
    struct sql_list parameters = list_of(table, 0, count, ITEM_PARAMETER);
    switch (form) {
    case SQL_INSERT:
        return arena_format(arena, "INSERT INTO %s (%s) VALUES (%s)", table->name, all.text,
                            parameters.text);
    case SQL_UPSERT:
        return arena_format(arena,
                            "INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET %s",
                            table->name, all.text, parameters.text, keys.text,
                            list_of(table, table->key_count, count, ITEM_ASSIGNMENT).text);
    case SQL_DELETE:
        return arena_format(arena, "DELETE FROM %s WHERE %s = $1", table->name, key);
    case SQL_DELETE_ROW:
        return arena_format(arena, "DELETE FROM %s WHERE (%s) = (%s)", table->name, keys.text,
                            list_of(table, 0, table->key_count, ITEM_PARAMETER).text);
    case SQL_SELECT_ALL:
        return arena_format(arena, "SELECT %s FROM %s ORDER BY %s", all.text, table->name,
                            keys.text);
    case SQL_SELECT_PAGE:
        return arena_format(arena, "SELECT %s FROM %s WHERE %s > $1 ORDER BY %s LIMIT %d", all.text,
                            table->name, key, keys.text, PAGE_ROWS);
    case SQL_SELECT_RANGE:
        return arena_format(arena, "SELECT %s FROM %s WHERE %s > $1 AND %s <= $2 ORDER BY %s",
                            all.text, table->name, key, key, keys.text);
    default:
        return arena_format(arena, "SELECT %s FROM %s WHERE %s > $1 ORDER BY %s", all.text,
                            table->name, key, keys.text);
    }
}
