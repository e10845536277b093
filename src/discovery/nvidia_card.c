#include "discovery/nvidia_card.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "discovery/cards.h"
#include "model/text.h"

/* What stands in place of a value when the driver cannot reach the card. */
static const char *const complaints[] = {"GPU is lost", "GPU requires reset", "Unknown Error"};

static const char *complaint_in(const char *text)
{
    for (size_t i = 0; text && i < COUNT_OF(complaints); i++)
        if (strcasestr(text, complaints[i]))
            return complaints[i];
    return NULL;
}

static const char *value_of(const char *text)
{
    return complaint_in(text) ? NULL : listing_value(text);
}

static bool is_yes(const char *text)
{
    return text_equal_nocase(text, "Yes") || listing_number(text).value > 0;
}

static bool needs_recovery(const char *action)
{
    return action && (strcasestr(action, "reset") || strcasestr(action, "reboot") ||
                      strcasestr(action, "drain"));
}

/* Errors from before the last reset do not count by themselves, or no card would ever return. */
static const char *sickness_of(const char *const *fields)
{
    for (size_t i = 0; i < NVIDIA_FIELD_COUNT; i++) {
        /* Healthy cards too answer some queries with an unknown error, but not that for memory. */
        const char *complaint = complaint_in(fields[i]);
        if (complaint && (i == NVIDIA_MEMORY_TOTAL || text_begins(complaint, "GPU")))
            return complaint;
    }
    if (is_yes(fields[NVIDIA_ERRORS]) || is_yes(fields[NVIDIA_DRAM_ERRORS]))
        return "uncorrectable memory errors";
    if (is_yes(fields[NVIDIA_REMAP_FAILED]) && is_yes(fields[NVIDIA_LIFETIME_ERRORS]))
        return "faulty memory could not be remapped";
    if (is_yes(fields[NVIDIA_RETIREMENT_PENDING]) || is_yes(fields[NVIDIA_REMAP_PENDING]))
        return "faulty memory stays in use until the card is reset";
    if (is_yes(fields[NVIDIA_RESET_REQUIRED]) || needs_recovery(fields[NVIDIA_RECOVERY_ACTION]))
        return "the driver asks for a reset";
    return NULL;
}

/* Old drivers write MB for MiB. Words such as "N/A" leave the size unknown. */
static bool read_mib(const char *text, const char *field, int64_t *mib, struct status *status)
{
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return true;
    char *unit;
    *mib = strtoll(text, &unit, 10);
    unit += strspn(unit, " ");
    if (*unit && !text_equal_nocase(unit, "MiB") && !text_equal_nocase(unit, "MB"))
        return status_fail(status, STATUS_INVALID, "%s: \"%s\" is not a whole number of MiB", field,
                           text);
    return number_check(*mib, 0, LIMIT_AMOUNT, field, status);
}

/* "20B010DE" is "10de:20b0". */
static const char *pci_id_of(struct arena *arena, const char *text)
{
    char *end = NULL;
    unsigned long id = text ? strtoul(text, &end, 16) : 0;
    if (!end || *end || id >> 32 || (id & 0xffff) != 0x10de)
        return NULL;
    return arena_format(arena, "10de:%04lx", id >> 16);
}

static void read_telemetry(struct host *host, struct device *card, const char *const *fields)
{
    struct telemetry *telemetry = host_device_telemetry(host, card);
    if (!telemetry)
        return;
    telemetry->utilization_percent = listing_number(fields[NVIDIA_UTILIZATION]);
    telemetry->memory_used_mib = listing_number(fields[NVIDIA_MEMORY_USED]);
    telemetry->temperature_c = listing_number(fields[NVIDIA_TEMPERATURE]);
    telemetry->memory_temperature_c = listing_number(fields[NVIDIA_MEMORY_TEMPERATURE]);
}

static bool read_card(struct listing *listing, struct device *card, const char *const *fields,
                      struct status *status)
{
    struct host *host = listing->host;
    card->vendor = "NVIDIA";
    card->model = arena_text(&host->arena, value_of(fields[NVIDIA_NAME]));
    card->pci_id = pci_id_of(&host->arena, fields[NVIDIA_DEVICE_ID]);
    if (text_equal_nocase(fields[NVIDIA_MIG_MODE], "Enabled"))
        card->sharing = SHARING_MIG;
    if (value_of(fields[NVIDIA_DRIVER]))
        labels_set(&host->labels, &host->arena, NVIDIA_DRIVER_LABEL, fields[NVIDIA_DRIVER]);
    if (fields[NVIDIA_INDEX] && word_number(fields[NVIDIA_INDEX], "") >= 0)
        listing->numbers[card - host->devices] = word_number(fields[NVIDIA_INDEX], "");
    if (sickness_of(fields))
        cards_mark_sick(host, card, sickness_of(fields));
    read_telemetry(host, card, fields);
    if (!read_mib(fields[NVIDIA_MEMORY_TOTAL], "total memory", &card->memory_mib, status))
        return false;
    return !card->memory_mib || read_mib(fields[NVIDIA_MEMORY_RESERVED], "reserved memory",
                                         &card->memory_reserved_mib, status);
}

struct device *nvidia_card_add(struct listing *listing,
                               const char *const fields[NVIDIA_FIELD_COUNT], struct status *status)
{
    const char *uuid = value_of(fields[NVIDIA_UUID]);
    if (uuid && strchr(uuid, ' ')) /* a remark, such as "Insufficient Permissions" */
        uuid = NULL;
    struct device *card = listing_add(listing, uuid, value_of(fields[NVIDIA_BUS_ID]), status);
    bool read =
        card && read_card(listing, card, fields, status) && listing_check(listing, card, status);
    return read ? card : NULL;
}
