#include "agent/settings.h"

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "model/limits.h"
#include "model/text.h"
#include "system/units.h"

enum {
    LEAST_DURATION_MS = 10,
    HEARTBEATS_PER_TTL = 6
};

enum kind {
    NAME,
    PATH,
    SOURCE, /* a path, "auto" or "no" */
    FLAG,
    DURATION,
    CORES,
    SIZE
};

#define AT(field) offsetof(struct settings, field)

static const struct key {
    const char *section;
    const char *name;
    enum kind kind;
    size_t offset;
} keys[] = {
    {"agent", "server", PATH, AT(server)},
    {"agent", "token_file", PATH, AT(token_file)},
    {"agent", "ca_file", PATH, AT(ca_file)},
    {"agent", "interval", DURATION, AT(interval_ms)},
    {"agent", "heartbeat_ttl", DURATION, AT(ttl_ms)},
    {"agent", "state_file", SOURCE, AT(sources.state_file)},
    {"host", "name", NAME, AT(name)},
    {"host", "zone", NAME, AT(zone)},
    {"host", "owner", NAME, AT(owner)},
    {"host", "cpu", CORES, AT(cpu_milli)},
    {"host", "memory", SIZE, AT(memory_mib)},
    {"host", "reserved_cpu", CORES, AT(reserved_cpu_milli)},
    {"host", "reserved_memory", SIZE, AT(reserved_memory_mib)},
    {"discovery", "enabled", FLAG, AT(discovers)},
    {"discovery", "timeout", DURATION, AT(timeout_ms)},
    {"discovery", "sysfs", SOURCE, AT(sources.sysfs)},
    {"discovery", "nvidia_smi", SOURCE, AT(sources.nvidia_smi)},
    {"discovery", "rocm_smi", SOURCE, AT(sources.rocm_smi)},
    {"discovery", "dcgm", SOURCE, AT(sources.dcgm)},
    {"discovery", "libvirt", SOURCE, AT(sources.libvirt)},
    {"discovery", "virsh", PATH, AT(sources.virsh)},
    {"discovery", "boot_display", FLAG, AT(sources.extras.boot_display)},
    {"discovery", "nvme", FLAG, AT(sources.extras.nvme)},
    {"discovery", "sriov", FLAG, AT(sources.extras.sriov)},
    {"discovery", "vgpu", FLAG, AT(sources.extras.vgpu)},
};

struct settings settings_default(void)
{
    return (struct settings){.interval_ms = 10000,
                             .discovers = true,
                             .timeout_ms = 20000,
                             .sources = {.sysfs = SOURCE_AUTO,
                                         .nvidia_smi = SOURCE_AUTO,
                                         .rocm_smi = SOURCE_AUTO,
                                         .libvirt = SOURCE_AUTO,
                                         .state_file = SOURCE_AUTO}};
}

void settings_clear(struct settings *settings)
{
    arena_clear(&settings->arena);
}

static const char *source_of(struct arena *arena, const char *value)
{
    struct status ignored;
    bool is_on;
    if (units_parse_bool(value, "", &is_on, &ignored))
        return is_on ? SOURCE_AUTO : NULL;
    return text_equal_nocase(value, SOURCE_AUTO) ? SOURCE_AUTO : arena_text(arena, value);
}

static bool read_duration(const struct config_entry *entry, int64_t *ms, struct status *status)
{
    if (!units_parse_duration_ms(entry->value, entry->key, ms, status))
        return false;
    return (*ms >= LEAST_DURATION_MS && *ms <= INT64_C(24) * 3600 * 1000) ||
           status_fail(status, STATUS_INVALID, "%s: must be from %dms to 1d", entry->key,
                       LEAST_DURATION_MS);
}

static bool read_value(struct settings *settings, const struct key *key,
                       const struct config_entry *entry, struct status *status)
{
    void *field = (char *)settings + key->offset;
    const char *value = entry->value;
    switch (key->kind) {
    case NAME:
    case PATH:
        *(const char **)field = arena_text(&settings->arena, value);
        return (key->kind == NAME ? text_check_name : text_check_prose)(value, entry->key, status);
    case SOURCE:
        *(const char **)field = source_of(&settings->arena, value);
        return text_check_prose(value, entry->key, status);
    case FLAG:
        return units_parse_bool(value, entry->key, field, status);
    case DURATION:
        return read_duration(entry, field, status);
    case CORES:
        return units_parse_cpu_milli(value, entry->key, field, status);
    default:
        return units_parse_mib(value, NULL, entry->key, field, status);
    }
}

static bool read_entry(void *context, const struct config_entry *entry, struct status *status)
{
    struct settings *settings = context;
    if (text_equal(entry->section, "labels")) {
        labels_set(&settings->labels, &settings->arena, entry->key, entry->value);
        return settings->arena.failed ? status_no_memory(status)
                                      : labels_check(&settings->labels, "labels", status);
    }
    if (!*entry->value)
        return status_fail(status, STATUS_INVALID, "%s: has no value", entry->key);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (config_is(entry, keys[i].section, keys[i].name) && !*entry->argument)
            return read_value(settings, &keys[i], entry, status);
    return rules_read(&settings->rules, &settings->arena, entry, status);
}

bool settings_read(struct settings *settings, const struct file *file, struct status *status)
{
    return config_parse(file, read_entry, settings, status) &&
           (!settings->arena.failed || status_no_memory(status));
}

static void settle_sources(struct settings *settings)
{
    struct sources *sources = &settings->sources;
    if (text_equal(sources->state_file, SOURCE_AUTO))
        sources->state_file = "/var/lib/berth-agent/cards.json";
    if (text_equal(sources->dcgm, SOURCE_AUTO))
        sources->dcgm = "http://localhost:9400/metrics";
    if (!settings->discovers)
        sources->sysfs = sources->nvidia_smi = sources->rocm_smi = sources->state_file = NULL;
    else if (!sources->sysfs && !sources->nvidia_smi && !sources->rocm_smi)
        sources->dcgm_lists_cards = true;
}

bool settings_finish(struct settings *settings, struct status *status)
{
    settle_sources(settings);
    char name[HOST_NAME_MAX + 1] = "";
    if (!settings->name && gethostname(name, sizeof name - 1) != 0)
        return status_fail(status, STATUS_FAILED, "the host's name: %s", strerror(errno));
    if (!settings->name)
        settings->name = arena_text(&settings->arena, name);
    if (settings->arena.failed)
        return status_no_memory(status);
    if (settings->ttl_ms && settings->ttl_ms < 2 * settings->interval_ms)
        return status_fail(status, STATUS_INVALID,
                           "heartbeat_ttl: must be at least twice the interval of %g s",
                           (double)settings->interval_ms / 1000);
    return text_require_name(settings->name, "name", status);
}

int64_t settings_ttl_ms(const struct settings *settings)
{
    return settings->ttl_ms ? settings->ttl_ms : HEARTBEATS_PER_TTL * settings->interval_ms;
}
