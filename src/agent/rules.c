#include "agent/rules.h"

#include "discovery/cards.h"
#include "model/card_name.h"
#include "model/text.h"

void rules_declare(const struct rules *rules, struct host *host)
{
    for (const struct rule *rule = rules->items; rule && rule < rules->items + rules->count;
         rule++) {
        if (rule->scope != RULE_DEVICE)
            continue;
        char address[PCI_ADDRESS_SIZE];
        bool is_address = pci_address_normalize(rule->subject, address);
        struct device *device = cards_named(host, rule->subject);
        if (!device)
            device = host_add_device(host, is_address ? address : rule->subject);
        if (!device)
            return;
        if (rule->pci_address || is_address)
            device->pci_address =
                arena_text(&host->arena, is_address ? address : rule->pci_address);
        /* The rules for whole GPUs and for models need these before this rule's turn. */
        if (rule->type)
            device->type = arena_text(&host->arena, rule->type);
        device->model = rule->model ? arena_text(&host->arena, rule->model) : device->model;
    }
}

static bool covers(const struct rule *rule, const struct host *host, const struct device *device)
{
    switch (rule->scope) {
    case RULE_CARDS:
        return text_equal_nocase(device->type, "gpu");
    case RULE_PCI: /* a vGPU may have the id of its card */
        return !device->parent && text_equal_nocase(device->pci_id, rule->subject);
    case RULE_MODEL:
        return card_name_matches(device->model, rule->subject);
    default:
        return cards_named(host, rule->subject) == device;
    }
}

/* A card with MIG on can be used in no other way, and one that is held for guests only whole. */
static bool may_set_sharing(const struct rule *rule, const struct device *device)
{
    if (device->sharing == SHARING_MIG && device->mig)
        return false;
    return rule->scope >= RULE_CARD || !(card_is_passed_through(device) || device->parent);
}

static void set_text(struct host *host, const char **text, const char *value)
{
    if (value)
        *text = arena_text(&host->arena, value);
}

static void apply(const struct rule *rule, struct host *host, struct device *device)
{
    if (rule->sharing.known && may_set_sharing(rule, device))
        device->sharing = (enum sharing)rule->sharing.value;
    if (rule->slots.known)
        device->slots = rule->slots.value;
    if (rule->memory_mib.known)
        device->memory_mib = rule->memory_mib.value;
    if (rule->memory_reserved_mib.known)
        device->memory_reserved_mib = rule->memory_reserved_mib.value;
    if (rule->numa_node.known)
        device->numa_node = rule->numa_node;
    set_text(host, &device->type, rule->type);
    set_text(host, &device->vendor, rule->vendor);
    set_text(host, &device->model, rule->model);
    set_text(host, &device->path, rule->path);
}

/* Returns whether the device is left out. */
static bool apply_all(const struct rules *rules, struct host *host, struct device *device)
{
    bool exclude = false;
    for (enum rule_scope scope = 0; scope < RULE_SCOPE_COUNT; scope++) {
        for (size_t i = 0; i < rules->count; i++) {
            const struct rule *rule = &rules->items[i];
            if (rule->scope == scope && covers(rule, host, device)) {
                apply(rule, host, device);
                exclude = rule->exclude.known ? rule->exclude.value : exclude;
            }
        }
    }
    if (device->sharing != SHARING_UNLIMITED && device->sharing != SHARING_HAMI)
        device->slots = 0;
    return exclude;
}

static void note_absent(struct host *host, struct names *problems, const char *name)
{
    names_add(
        problems, &host->arena,
        arena_format(&host->arena, "the configuration names card %s, which is not here", name));
}

static void add_card_set(struct host *host, const struct names *set, struct names *problems)
{
    struct names ids = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct device *card = cards_named(host, set->items[i]);
        if (card)
            names_add(&ids, &host->arena, card->id);
        else
            note_absent(host, problems, set->items[i]);
    }
    if (ids.count == set->count)
        host_add_card_set(host, &ids);
}

void rules_apply(const struct rules *rules, struct host *host, struct names *problems)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].scope == RULE_CARD && !cards_named(host, rules->items[i].subject))
            note_absent(host, problems, rules->items[i].subject);
    for (size_t i = 0; i < rules->card_set_count; i++)
        add_card_set(host, &rules->card_sets[i], problems);
    for (size_t i = host->device_count; i-- > 0;)
        if (apply_all(rules, host, &host->devices[i]))
            host_remove_device(host, &host->devices[i]);
    /* A host without sets would be given any choice of its cards. */
    for (size_t i = 0; rules->card_set_count && !host->card_set_count && i < host->device_count;
         i++)
        if (text_equal_nocase(host->devices[i].type, "gpu"))
            cards_mark_sick(host, &host->devices[i], "none of the host's card sets is complete");
}
