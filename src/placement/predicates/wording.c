/* Phrases that several predicates use. */
#include "placement/predicates/predicates.h"

enum {
    NAMES_SAID = 4
};

void say_names(char reason[REASON_SIZE], const struct names *names, const char *conjunction)
{
    for (size_t i = 0; i < names->count; i++) {
        bool cut_short = i == NAMES_SAID && i + 1 < names->count;
        if (i > 0 && (cut_short || i + 1 == names->count))
            say(reason, " %s ", conjunction);
        else if (i > 0)
            say(reason, ", ");
        if (cut_short) {
            say(reason, "%zu more", names->count - i);
            return;
        }
        say(reason, "%s", names->items[i]);
    }
}

void say_bar(char reason[REASON_SIZE], const struct device *device)
{
    say(reason, "%s %s", device->id, bar_phrase(device->bar));
    const char *why = device->bar == BAR_UNHEALTHY  ? device->health_reason
                      : device->bar == BAR_CORDONED ? device->cordon_reason
                                                    : NULL;
    if (why && *why)
        say(reason, " (%s)", why);
}

const char *entry_noun(const struct entry *entry)
{
    return entry->is_gpu ? "card" : entry->type;
}
