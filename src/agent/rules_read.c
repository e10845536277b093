#include <string.h>

#include "agent/rules.h"
#include "model/limits.h"
#include "model/text.h"
#include "system/units.h"

static const char *const sections[RULE_SCOPE_COUNT] = {"cards", "pci", "model", "card", "device"};

static bool is_pci_id(const char *text)
{
    static const char digits[] = "0123456789abcdefABCDEF";
    return strspn(text, digits) == 4 && text[4] == ':' && strspn(text + 5, digits) == 4 && !text[9];
}

static bool check_heading(enum rule_scope scope, const struct config_entry *entry,
                          struct status *status)
{
    static const char *const examples[RULE_SCOPE_COUNT] = {"", " 10de:20b0", " A100",
                                                           " 0000:3b:00.0", " nic0"};
    bool is_right =
        scope == RULE_PCI ? is_pci_id(entry->argument) : (scope == RULE_CARDS) == !*entry->argument;
    if (!is_right)
        return status_fail(status, STATUS_INVALID, "the heading above must be like [%s%s]",
                           sections[scope], examples[scope]);
    return scope == RULE_CARDS || text_check_name(entry->argument, "the heading above", status);
}

static struct rule *rule_for(struct rules *rules, struct arena *arena, enum rule_scope scope,
                             const char *subject)
{
    struct rule *last = rules->count ? &rules->items[rules->count - 1] : NULL;
    if (last && last->scope == scope && text_equal(last->subject, subject))
        return last;
    struct rule *items = arena_grow(arena, rules->items, rules->count, sizeof *items);
    subject = arena_text(arena, subject);
    if (!items || !subject)
        return NULL;
    rules->items = items;
    items[rules->count] = (struct rule){.scope = scope, .subject = subject};
    return &items[rules->count++];
}

static bool is_key(const struct config_entry *entry, const char *key)
{
    return config_is(entry, entry->section, key);
}

static bool read_number(const struct config_entry *entry, struct optional_int *number,
                        struct status *status)
{
    int64_t value = 0;
    bool done = units_parse_integer(entry->value, 0, INT32_MAX, entry->key, &value, status);
    *number = optional_of((int32_t)value);
    return done;
}

static bool read_size(const struct config_entry *entry, struct optional_int *mib,
                      struct status *status)
{
    int64_t value = 0;
    bool done = units_parse_mib(entry->value, NULL, entry->key, &value, status) &&
                number_check(value, 0, INT32_MAX, entry->key, status);
    *mib = optional_of((int32_t)value);
    return done;
}

static bool read_name(const struct config_entry *entry, struct arena *arena, const char **name,
                      struct status *status)
{
    *name = arena_text(arena, entry->value);
    return text_check_name(entry->value, entry->key, status);
}

static bool read_sharing(const struct config_entry *entry, struct rule *rule, struct status *status)
{
    int sharing = 0;
    while (sharing < SHARING_COUNT && !text_equal_nocase(entry->value, sharing_names[sharing]))
        sharing++;
    rule->sharing = optional_of(sharing);
    return sharing < SHARING_COUNT ||
           text_choose(entry->value, sharing_names, SHARING_COUNT, entry->key, &sharing, status);
}

static bool read_exclude(const struct config_entry *entry, struct rule *rule, struct status *status)
{
    bool exclude = false;
    bool done = units_parse_bool(entry->value, entry->key, &exclude, status);
    rule->exclude = optional_of(exclude);
    return done;
}

static bool read_address(const struct config_entry *entry, struct arena *arena, struct rule *rule,
                         struct status *status)
{
    char address[PCI_ADDRESS_SIZE];
    if (!pci_address_normalize(entry->value, address))
        return status_fail(status, STATUS_INVALID, "%s: \"%s\" is not like 0000:0b:00.0",
                           entry->key, entry->value);
    rule->pci_address = arena_text(arena, address);
    return true;
}

static bool read_key(struct rule *rule, struct arena *arena, const struct config_entry *entry,
                     struct status *status)
{
    if (is_key(entry, "sharing"))
        return read_sharing(entry, rule, status);
    if (is_key(entry, "slots"))
        return read_number(entry, &rule->slots, status);
    if (is_key(entry, "memory"))
        return read_size(entry, &rule->memory_mib, status);
    if (is_key(entry, "reserved_memory"))
        return read_size(entry, &rule->memory_reserved_mib, status);
    if (is_key(entry, "exclude"))
        return read_exclude(entry, rule, status);
    if (is_key(entry, "type"))
        return read_name(entry, arena, &rule->type, status);
    if (is_key(entry, "vendor"))
        return read_name(entry, arena, &rule->vendor, status);
    if (is_key(entry, "model"))
        return read_name(entry, arena, &rule->model, status);
    if (is_key(entry, "path") && rule->scope >= RULE_CARD)
        return read_name(entry, arena, &rule->path, status);
    if (is_key(entry, "numa_node") && rule->scope >= RULE_CARD)
        return read_number(entry, &rule->numa_node, status);
    if (is_key(entry, "pci_address") && rule->scope == RULE_DEVICE)
        return read_address(entry, arena, rule, status);
    return config_unknown(entry, status);
}

/* Each line is a set, and its key is only a name for people. */
static bool read_card_set(struct rules *rules, struct arena *arena,
                          const struct config_entry *entry, struct status *status)
{
    struct names set = {0};
    char *list = arena_copy(arena, entry->value, strlen(entry->value) + 1, 1);
    for (char *name; (name = strsep(&list, ", \t"));)
        if (*name)
            names_add(&set, arena, name);
    struct names *sets = arena_grow(arena, rules->card_sets, rules->card_set_count, sizeof *sets);
    if (arena->failed)
        return status_no_memory(status);
    rules->card_sets = sets;
    if (set.count == 0)
        return status_fail(status, STATUS_INVALID, "%s: names no card", entry->key);
    sets[rules->card_set_count++] = set;
    return number_check((int64_t)rules->card_set_count, 0, LIMIT_CARD_SETS, "number of card sets",
                        status);
}

bool rules_read(struct rules *rules, struct arena *arena, const struct config_entry *entry,
                struct status *status)
{
    if (config_is(entry, "card_sets", entry->key))
        return read_card_set(rules, arena, entry, status);
    for (enum rule_scope scope = 0; scope < RULE_SCOPE_COUNT; scope++) {
        if (!text_equal(entry->section, sections[scope]))
            continue;
        if (!check_heading(scope, entry, status))
            return false;
        struct rule *rule = rule_for(rules, arena, scope, entry->argument);
        return rule ? read_key(rule, arena, entry, status) : status_no_memory(status);
    }
    return config_unknown(entry, status);
}
