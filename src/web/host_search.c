#include "web/host_search.h"

#include <string.h>

#include "model/condition.h"
#include "model/holding.h"
#include "model/text.h"
#include "web/listing.h"

enum show {
    SHOW_ALL,
    SHOW_GPUS,
    SHOW_FREE,
    SHOW_USED,
    SHOW_ATTENTION
};

static const char *const show_names[] = {"all", "gpus", "free", "used", "attention"};

bool host_search_read(struct exchange *exchange, struct host_search *search)
{
    *search = (struct host_search){.show = SHOW_ALL};
    const char *given = exchange_query(exchange, "search");
    char *rest = given ? arena_copy(&exchange->arena, given, strlen(given) + 1, 1) : NULL;
    if (exchange->arena.failed)
        return status_no_memory(&exchange->status);
    for (char *text; (text = strsep(&rest, " "));) {
        if (!*text)
            continue;
        if (search->word_count == SEARCH_WORDS)
            return status_fail(&exchange->status, STATUS_INVALID,
                               "search: may have %d words at most", SEARCH_WORDS);
        const char *key = strchr(text, '=') ? strsep(&text, "=") : NULL;
        search->words[search->word_count++] = (struct search_word){text, key};
    }
    return exchange_query_choice(exchange, "show", show_names, COUNT_OF(show_names), &search->show);
}

static bool has_label(const struct host *host, struct search_word word)
{
    const struct labels lists[] = {host->settings.labels, host->labels};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            const char *key = lists[list].items[i].key;
            if (search_equals(key, word.key) && search_equals(host_label(host, key), word.text))
                return true;
        }
    }
    return false;
}

static bool card_has_word(const struct device *device, const char *word)
{
    return search_contains(device->model, word) ||
           text_equal_nocase(sharing_names[device->sharing], word);
}

/* Hosts are often named after their cards, so a card goes before a part of the host's name. */
static bool is_about_cards(const struct host *host, const char *word)
{
    if (search_equals(host->name, word) || search_equals(host->zone, word))
        return false;
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *device = &host->devices[i];
        if ((i == 0 || device->kind != device[-1].kind) && card_has_word(device, word))
            return true;
    }
    return false;
}

static bool has_any_condition(const struct host *host)
{
    return !host_is_open(host) || host_has_condition(host, CONDITION_MAINTENANCE);
}

/* Of the device, or with NULL of anything on the host. */
static bool has_holder(const struct host *host, const struct device *device)
{
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host) {
        if (tenant_holds(tenant) && (!device || placement_is_on(tenant, device)))
            return true;
    }
    return false;
}

static bool card_shows(const struct host *host, const struct device *device, enum show show)
{
    switch (show) {
    case SHOW_GPUS:
        return device->is_gpu;
    case SHOW_FREE:
        return device->is_gpu && host_is_open(host) && device->bar == BAR_NONE &&
               device->use.holders == 0;
    case SHOW_USED:
        return device->use.holders > 0 && has_holder(host, device);
    case SHOW_ATTENTION:
        return has_any_condition(host) || window_is_ahead(&device->maintenance) ||
               bar_is_own(device->bar);
    default:
        return true;
    }
}

/* One and the same card must have all the words that are about cards, and be as `show` asks. */
bool host_search_finds(const struct host_search *search, const struct host *host)
{
    const char *card_words[SEARCH_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < search->word_count; i++) {
        const struct search_word word = search->words[i];
        if (!word.key && is_about_cards(host, word.text))
            card_words[count++] = word.text;
        else if (word.key ? !has_label(host, word)
                          : !search_contains(host->name, word.text) &&
                                !search_contains(host->zone, word.text))
            return false;
    }
    enum show show = (enum show)search->show;
    if (count == 0 && show == SHOW_USED)
        return has_holder(host, NULL);
    if (count == 0 && (show == SHOW_ALL || (show == SHOW_ATTENTION && has_any_condition(host))))
        return true;
    for (size_t i = 0; i < host->device_count; i++) {
        bool is_found = card_shows(host, &host->devices[i], show);
        for (size_t j = 0; is_found && j < count; j++)
            is_found = card_has_word(&host->devices[i], card_words[j]);
        if (is_found)
            return true;
    }
    return false;
}
