/* Whether the host has enough devices of each entry's type, mode and model, free or not. */
#include "placement/predicates/predicates.h"

static int32_t count_matching(const struct query *query, const struct entry *entry,
                              const struct host *host)
{
    int32_t count = 0;
    for (size_t at = 0, run; at < host->device_count; at += run) {
        const struct device *device = &host->devices[host->order[at]];
        run = query->card_by_card ? 1 : device->run;
        count += entry_matches(entry, device) ? (int32_t)run : 0;
    }
    return count;
}

/* A device that the entry would match if it asked for another sharing mode, or NULL. */
static const struct device *in_other_mode(const struct query *query, const struct entry *entry,
                                          const struct host *host)
{
    struct entry any_mode = *entry;
    for (size_t at = 0, run; at < host->device_count; at += run) {
        const struct device *device = &host->devices[host->order[at]];
        run = query->card_by_card ? 1 : device->run;
        any_mode.sharing = device->sharing;
        if (device->sharing != entry->sharing && entry_matches(&any_mode, device))
            return device;
    }
    return NULL;
}

static const struct device *mismatched(const struct entry *entry, const struct host *host)
{
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        if (text_equal_nocase(device->type, entry->type) && !entry_matches(entry, device))
            return device;
    }
    return NULL;
}

static int64_t shortfall(const struct query *query, const struct host *host)
{
    int64_t lacking = 0;
    bool only_in_mode = true;
    for (size_t i = 0; i < query->request->entry_count; i++) {
        const struct entry *entry = &query->request->entries[i];
        int32_t count = count_matching(query, entry, host);
        if (count >= entry->count)
            continue;
        lacking += entry->count - count;
        only_in_mode = only_in_mode && in_other_mode(query, entry, host);
    }
    /* The right devices in another mode say more about a mistake than the wrong ones, and those
     * more than none. */
    return lacking ? 3 * lacking + !only_in_mode + (host->device_count == 0) : 0;
}

static void say_list(char reason[REASON_SIZE], const char *lead, const struct names *names)
{
    if (names->count == 0)
        return;
    say(reason, " %s ", lead);
    say_names(reason, names, "or");
}

static void say_wanted(char reason[REASON_SIZE], const struct entry *entry)
{
    say(reason, "needs %d %s %s%s", entry->count, sharing_names[entry->sharing], entry_noun(entry),
        text_plural(entry->count));
    if (entry->vendor)
        say(reason, " from %s", entry->vendor);
    if (entry->system)
        say(reason, " of system %s", entry->system);
    say_list(reason, "of model", &entry->models);
    say_list(reason, "not of model", &entry->exclude_models);
    if (entry->path)
        say(reason, " at %s", entry->path);
    say_list(reason, "with id", &entry->ids);
    say_list(reason, "other than", &entry->exclude_ids);
}

static void describe(const struct query *query, const struct host *host, char reason[REASON_SIZE])
{
    const struct entry *entry = query->request->entries;
    while (count_matching(query, entry, host) >= entry->count)
        entry++;
    say_wanted(reason, entry);
    say(reason, ", has %d", count_matching(query, entry, host));
    const struct device *other = in_other_mode(query, entry, host);
    other = other ? other : mismatched(entry, host);
    if (other)
        say(reason, "; it has %s (%s)", other->model ? other->model : other->id,
            sharing_names[other->sharing]);
}

const struct predicate predicate_hardware = {"devices", SCOPE_CARDS, true, shortfall, describe};
