#include "replay/initial_fleet.h"

#include <stdlib.h>

#include "model/limits.h"
#include "model/text.h"
#include "placement/site/site.h"
#include "system/file_kind.h"
#include "wire/record_json.h"
#include "wire/rule_json.h"

enum {
    PREFIX_DIGITS = 16,
    NAME_SIZE = 2 * LIMIT_NAME_BYTES
};

void initial_fleet_clear(struct initial_fleet *initial)
{
    for (size_t i = 0; i < initial->allocation_count; i++)
        allocation_free(initial->allocations[i]);
    host_list_clear(&initial->present);
    host_list_clear(&initial->added);
    arena_clear(&initial->arena);
    *initial = (struct initial_fleet){0};
}

static void count_modes(const struct host_list *hosts, size_t copies, size_t counts[SHARING_COUNT])
{
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = hosts->items[i];
        for (size_t j = 0; j < host->device_count; j++)
            counts[host->devices[j].sharing] += host->devices[j].is_gpu ? copies : 0;
    }
}

enum sharing initial_fleet_sharing(const struct initial_fleet *initial)
{
    size_t counts[SHARING_COUNT] = {0};
    count_modes(&initial->present, 1, counts);
    count_modes(&initial->added, initial->copies, counts);
    enum sharing most = SHARING_HAMI;
    for (enum sharing sharing = 0; sharing < SHARING_MIG; sharing++)
        if (counts[sharing] > counts[most])
            most = sharing;
    return most;
}

/* The number follows from the name and the seed, so an allocation finds its host again. */
static const char *name_in_fleet(struct arena *arena, const char *name, const uint64_t *seed)
{
    if (!seed)
        return arena_text(arena, name);
    struct digest digest = {.low = *seed};
    digest_text(&digest, name);
    return arena_format(arena, "%0*llx%s", PREFIX_DIGITS, (unsigned long long)digest.low, name);
}

const char *initial_fleet_host_name(const struct host *host, bool is_shuffled)
{
    return host->name + (is_shuffled ? PREFIX_DIGITS : 0);
}

static bool add_host(struct fleet *fleet, const struct host *model, size_t copy,
                     const uint64_t *seed, struct status *status)
{
    char name[NAME_SIZE] = "";
    text_append(name, sizeof name, "%s", model->name);
    if (copy > 1)
        text_append(name, sizeof name, "~%zu", copy);
    struct host *host = host_clone(model);
    if (!host)
        return status_no_memory(status);
    /* Prepared under its own name, since the new one may be past the limit. */
    bool ok = host_prepare(host, status);
    if (ok && !(host->name = name_in_fleet(&host->arena, name, seed)))
        ok = status_no_memory(status);
    if (ok && fleet_find_host(fleet, host->name))
        ok = status_fail(status, STATUS_INVALID, "the fleet already has a host named %s", name);
    if (ok)
        fleet_put_host(fleet, host);
    else
        host_free(host);
    return ok;
}

/* A held card that has gone missing is not in the snapshot, so its grants are left out. */
static bool adapt(const struct fleet *fleet, struct placements *placements, struct arena *arena,
                  const uint64_t *seed, struct status *status)
{
    for (size_t i = 0; i < placements->count; i++) {
        struct placement *placement = &placements->items[i];
        const char *name = placement->host_name;
        if (!(placement->host_name = name_in_fleet(arena, name, seed)))
            return status_no_memory(status);
        const struct host *host = fleet_find_host(fleet, placement->host_name);
        if (!host)
            return status_fail(status, STATUS_INVALID, "its host %s is not in the snapshot", name);
        size_t kept = 0;
        for (size_t j = 0; j < placement->grant_count; j++)
            if (host_find_device(host, placement->grants[j].device_id))
                placement->grants[kept++] = placement->grants[j];
        placement->grant_count = kept;
    }
    return true;
}

static bool add_allocation(struct fleet *fleet, const struct allocation *model,
                           const uint64_t *seed, struct status *status)
{
    if (fleet_find_allocation(fleet, model->id))
        return status_fail(status, STATUS_INVALID, "allocation %s is listed twice", model->id);
    struct allocation *allocation = allocation_clone(model);
    if (!allocation)
        return status_no_memory(status);
    if (adapt(fleet, &allocation->placements, &allocation->arena, seed, status) &&
        adapt(fleet, &allocation->destination, &allocation->arena, seed, status)) {
        fleet_add_allocation(fleet, allocation);
        return true;
    }
    status_prefix(status, "allocation %s: ", model->id);
    allocation_free(allocation);
    return false;
}

static bool fill(struct fleet *fleet, const struct initial_fleet *initial, const uint64_t *seed,
                 struct status *status)
{
    if (initial->present.count + initial->added.count * initial->copies > INITIAL_HOST_LIMIT)
        return status_fail(status, STATUS_INVALID, "a replay can have at most %s hosts",
                           text_grouped(INITIAL_HOST_LIMIT).text);
    bool ok = true;
    for (size_t i = 0; ok && i < initial->present.count; i++)
        ok = add_host(fleet, initial->present.items[i], 1, seed, status);
    for (size_t i = 0; ok && i < initial->allocation_count; i++)
        ok = add_allocation(fleet, initial->allocations[i], seed, status);
    for (size_t i = 0; i < initial->added.count; i++)
        for (size_t copy = 1; ok && copy <= initial->copies; copy++)
            ok = add_host(fleet, initial->added.items[i], copy, seed, status);
    return ok;
}

static bool add_site(struct fleet *fleet, const struct site_document *site, struct status *status)
{
    for (size_t i = 0; i < site->rule_count; i++) {
        if (!site_rule_compiles(&site->rules[i], status)) {
            status_prefix(status, "rule %s: ", site->rules[i].name);
            return false;
        }
        struct site_rule *rule = record_clone(&site_rule_record, &site->rules[i]);
        if (!rule)
            return status_no_memory(status);
        fleet_swap_rule(fleet, NULL, rule);
    }
    for (size_t i = 0; i < site->resource_count; i++) {
        struct resource *resource = record_clone(&resource_record, &site->resources[i]);
        if (!resource)
            return status_no_memory(status);
        fleet_swap_resource(fleet, NULL, resource);
    }
    return true;
}

struct fleet *initial_fleet_site(const struct initial_fleet *initial, struct status *status)
{
    struct fleet *fleet = fleet_new();
    if (fleet ? add_site(fleet, &initial->site, status) : status_no_memory(status))
        return fleet;
    fleet_free(fleet);
    return NULL;
}

bool initial_fleet_needs_names(const struct initial_fleet *initial)
{
    bool is_read = false;
    for (size_t i = 0; !is_read && i < initial->site.rule_count; i++) {
        struct status fault;
        struct site_test *test = site_test_new(&initial->site.rules[i], &fault);
        is_read = !test || site_test_reads(test, "host.name");
        site_test_free(test);
    }
    return is_read;
}

struct fleet *initial_fleet_build(const struct initial_fleet *initial, const uint64_t *seed,
                                  struct status *status)
{
    struct fleet *fleet = initial_fleet_site(initial, status);
    if (fleet && fill(fleet, initial, seed, status))
        return fleet;
    fleet_free(fleet);
    return NULL;
}

static int oldest_first(const void *a, const void *b)
{
    const struct allocation *first = *(struct allocation *const *)a;
    const struct allocation *second = *(struct allocation *const *)b;
    if (first->created_ms != second->created_ms)
        return first->created_ms < second->created_ms ? -1 : 1;
    return (first->generation > second->generation) - (first->generation < second->generation);
}

bool initial_fleet_teach(const struct initial_fleet *initial, struct placer *placer)
{
    struct arena arena = {0};
    size_t size = sizeof(struct allocation *);
    struct allocation **sorted =
        arena_copy(&arena, initial->allocations, initial->allocation_count, size);
    if (!sorted)
        return !arena.failed;
    qsort(sorted, initial->allocation_count, size, oldest_first);
    for (size_t i = 0; i < initial->allocation_count; i++)
        placer_learn(placer, sorted[i]->id, sorted[i]->request);
    arena_clear(&arena);
    return true;
}

static void read_computed(struct json item, struct host *host)
{
    const char *state = json_text(json_get(item, "state"));
    host->cordoned = state && !text_equal(state, host_state_names[HOST_READY]);
    host->owner = NULL;
    if (wire_read_settings(json_get(item, "settings"), &host->arena, &host->settings))
        host->settings.projects = (struct names){0};
    for (struct json card = json_items(json_get(item, "devices")); json_step(&card);) {
        struct device *device = host_find_device(host, json_text(json_get(card, "id")));
        if (device)
            device->cordoned = bar_is_own(bar_named(json_text(json_get(card, "blocked"))));
    }
}

void initial_fleet_read_host(struct initial_fleet *initial, struct json item)
{
    struct host *host = wire_read_host(item, NULL);
    if (!host)
        return;
    read_computed(item, host);
    if (!json_ok(item))
        host_free(host);
    else if (!host_list_add(&initial->present, host, item.document->status))
        json_fail_within(item);
}

void initial_fleet_read_allocation(struct initial_fleet *initial, struct json item)
{
    struct allocation *allocation = wire_read_allocation(item);
    if (!allocation || allocation->state == ALLOCATION_QUEUED) {
        allocation_free(allocation);
        return;
    }
    struct allocation **allocations =
        arena_grow(&initial->arena, initial->allocations, initial->allocation_count,
                   sizeof(struct allocation *));
    if (!allocations) {
        allocation_free(allocation);
        json_no_memory(item);
        return;
    }
    initial->allocations = allocations;
    allocations[initial->allocation_count++] = allocation;
}

static bool read_lists(struct initial_fleet *initial, struct json root)
{
    struct json hosts = json_get(root, "hosts");
    struct json allocations = json_get(root, "allocations");
    bool has_rules = json_present(json_get(root, "rules"));
    if (!json_present(hosts) && !json_present(allocations) && !has_rules)
        return json_fail(root, "has no \"hosts\", \"allocations\" or \"rules\"");
    if (has_rules && (initial->site.rule_count || initial->site.resource_count))
        return json_fail(root, "has rules, and so has an earlier snapshot");
    if (json_present(json_get(root, "next")))
        return json_fail(root, "is only one page of a list; save it with berth --json");
    for (struct json item = json_items(hosts); json_step(&item);)
        initial_fleet_read_host(initial, item);
    for (struct json item = json_items(allocations); json_step(&item);)
        initial_fleet_read_allocation(initial, item);
    return has_rules ? wire_read_site(root, &initial->arena, &initial->site) : json_ok(root);
}

bool initial_fleet_read_file(struct initial_fleet *initial, const char *path, struct status *status)
{
    struct file file;
    if (!file_read(path, &file, status))
        return false;
    struct json_document document;
    bool ok =
        read_lists(initial, json_parse(&document, file.text, file.size, JSON_LENIENT, status));
    if (!ok) {
        status_prefix(status, "%s: ", file.name);
        file_kind_blame(&file, FILE_SNAPSHOT, status);
    }
    json_close(&document);
    file_clear(&file);
    return ok;
}
