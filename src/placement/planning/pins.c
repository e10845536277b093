#include "placement/pins.h"

#include "placement/rules/rules.h"

unsigned pins_of(const struct request *request)
{
    unsigned pins = (request->movable ? 0 : PIN_UNMOVABLE) | (request->zone ? PIN_ZONE : 0) |
                    (request->hosts.count ? PIN_HOSTS : 0) | (request->group.name ? PIN_GROUP : 0) |
                    (request->exclude_hosts.count ? PIN_EXCLUDED_HOSTS : 0) |
                    (request->require_labels.count ? PIN_LABELS : 0) |
                    (request->exclude_labels.count ? PIN_EXCLUDED_LABELS : 0);
    for (size_t i = 0; i < request->entry_count; i++)
        pins |= request->entries[i].ids.count ? PIN_CARDS : 0;
    return pins;
}

static void lift_cards(struct request *copy, struct arena *arena)
{
    struct entry *entries = arena_copy(arena, copy->entries, copy->entry_count, sizeof *entries);
    for (size_t i = 0; entries && i < copy->entry_count; i++) {
        entries[i].ids = entries[i].addresses = (struct names){0};
        entry_derive(&entries[i]);
    }
    copy->entries = entries ? entries : copy->entries;
}

void pins_lift(struct request *copy, unsigned pins, struct arena *arena)
{
    if (pins & PIN_CARDS)
        lift_cards(copy, arena);
    if (pins & PIN_HOSTS)
        copy->hosts = (struct names){0};
    if (pins & PIN_EXCLUDED_HOSTS)
        copy->exclude_hosts = copy->source_hosts;
    if (pins & PIN_ZONE)
        copy->zone = NULL;
    if (pins & PIN_LABELS)
        copy->require_labels = (struct labels){0};
    if (pins & PIN_EXCLUDED_LABELS)
        copy->exclude_labels = (struct labels){0};
    if (pins & PIN_GROUP)
        copy->group.name = NULL;
}

static unsigned pins_against(const struct request *request, const struct host *host)
{
    const struct labels *required = &request->require_labels;
    return (names_contain(&request->hosts, host->name) ? 0 : PIN_HOSTS) |
           (names_contain(&request->exclude_hosts, host->name) ? PIN_EXCLUDED_HOSTS : 0) |
           (text_equal(request->zone, host->zone) ? 0 : PIN_ZONE) |
           (host_count_labels(host, required) < (int64_t)required->count ? PIN_LABELS : 0) |
           (host_count_labels(host, &request->exclude_labels) ? PIN_EXCLUDED_LABELS : 0);
}

unsigned pins_firm(const struct fleet *fleet, const struct request *onward, unsigned pins)
{
    unsigned against_all = fleet->host_count > onward->source_hosts.count ? pins : 0;
    for (const struct host *host = fleet_host_after(fleet, NULL); host && against_all;
         host = fleet_next_host(host))
        if (!names_contain(&onward->source_hosts, host->name))
            against_all &= pins_against(onward, host);
    return against_all | (pins & (PIN_UNMOVABLE | PIN_CARDS));
}

static bool fits_without(struct placer *placer, const struct request *onward, unsigned pins)
{
    struct arena arena = {0};
    struct request freed = *onward;
    struct placements placements;
    struct status status;
    pins_lift(&freed, pins, &arena);
    bool fits = placer_decide(placer, &freed, &arena, &placements, &status);
    arena_clear(&arena);
    return fits;
}

unsigned pins_in_the_way(struct placer *placer, const struct request *onward, unsigned pins)
{
    if (!pins || !fits_without(placer, onward, pins))
        return 0;
    for (unsigned pin = PIN_GROUP; pin > PIN_CARDS; pin >>= 1)
        if ((pins & pin) && fits_without(placer, onward, pins & ~pin))
            pins &= ~pin;
    return pins;
}

static void say_labels(char *reason, const char *verb, const struct labels *labels)
{
    say(reason, "%s the label%s ", verb, text_plural((int64_t)labels->count));
    for (size_t i = 0; i < labels->count; i++)
        say(reason, "%s%s=%s", i ? "," : "", labels->items[i].key, labels->items[i].value);
}

static void say_hosts(char *reason, const char *verb, const struct names *hosts)
{
    say(reason, "%s the host%s ", verb, text_plural((int64_t)hosts->count));
    say_names(reason, hosts, "and");
}

/* Returns the flag of berth amend that set it, where --unset takes it away. */
static const char *say_pin(char *reason, const struct request *request, enum pin pin)
{
    switch (pin) {
    case PIN_UNMOVABLE:
        say(reason, "is not movable");
        return NULL;
    case PIN_CARDS:
        say(reason, "asks for its cards by id");
        return "device";
    case PIN_HOSTS:
        say_hosts(reason, "allows only", &request->hosts);
        return "host";
    case PIN_EXCLUDED_HOSTS:
        say_hosts(reason, "excludes", &request->exclude_hosts);
        return "exclude-host";
    case PIN_ZONE:
        say(reason, "needs the zone %s", request->zone);
        return "zone";
    case PIN_LABELS:
        say_labels(reason, "needs", &request->require_labels);
        return "label";
    case PIN_EXCLUDED_LABELS:
        say_labels(reason, "excludes", &request->exclude_labels);
        return "exclude-label";
    case PIN_GROUP:
        say(reason, "is kept %s its group %s",
            request->group.rule == GROUP_APART ? "apart from" : "with", request->group.name);
        return "group";
    }
    return NULL;
}

/* One amendment changes one entry, so several that name cards take a command each. */
static void say_amendments(char commands[STATUS_DETAIL_SIZE], const struct allocation *allocation,
                           const char *flags)
{
    const struct request *request = allocation->request;
    for (size_t i = 0; request->entry_count > 1 && i < request->entry_count; i++) {
        if (!request->entries[i].ids.count)
            continue;
        char own[REASON_SIZE] = "";
        say(own, "%s --entry %zu", *commands ? " --unset device" : flags, i);
        text_append(commands, STATUS_DETAIL_SIZE, "%s", *commands ? " && " : "");
        text_append_command(commands, STATUS_DETAIL_SIZE, "amend", allocation->id, own);
    }
    if (!*commands)
        text_append_command(commands, STATUS_DETAIL_SIZE, "amend", allocation->id, flags);
}

void pins_say(char text[STATUS_DETAIL_SIZE], const struct allocation *allocation, unsigned pins)
{
    char reason[REASON_SIZE] = "", flags[REASON_SIZE] = "", commands[STATUS_DETAIL_SIZE] = "";
    const char *joint = " --unset ";
    say(flags, "%s", pins & PIN_UNMOVABLE ? " --movable" : "");
    for (unsigned pin = 1; pin <= pins; pin <<= 1) {
        if (!(pins & pin))
            continue;
        say(reason, "%s", !*reason ? "" : pins >= 2 * pin ? ", " : " and ");
        const char *flag = say_pin(reason, allocation->request, pin);
        if (flag)
            say(flags, "%s%s", joint, flag);
        joint = flag ? "," : joint;
    }
    say_amendments(commands, allocation, flags);
    static const char advice[] = "; to free it, run ";
    text_append(text, STATUS_DETAIL_SIZE, "%s", reason);
    /* Half a command might do something else. */
    if (strlen(text) + sizeof advice + strlen(commands) + 2 <= STATUS_DETAIL_SIZE)
        text_append(text, STATUS_DETAIL_SIZE, "%s`%s`", advice, commands);
}
