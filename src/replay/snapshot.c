/* Reading a live fleet's hosts and allocations, as the server lists them. */
#include "model/text.h"
#include "replay/scene.h"
#include "system/file.h"
#include "wire/allocation_json.h"
#include "wire/host_json.h"

/* The other bars follow from the holders, and so arise again. */
static bool is_barred_for_good(const char *bar)
{
    return bar && !text_equal(bar, bar_name(BAR_IOMMU)) && !text_equal(bar, bar_name(BAR_FAMILY));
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
            device->cordoned = is_barred_for_good(json_text(json_get(card, "blocked")));
    }
}

void scene_read_host(struct scene *scene, struct json item)
{
    struct host *host = wire_read_host(item, NULL);
    if (!host)
        return;
    read_computed(item, host);
    if (!json_ok(item))
        host_free(host);
    else if (!host_list_add(&scene->present, host, item.document->status))
        json_fail_within(item);
}

void scene_read_allocation(struct scene *scene, struct json item)
{
    struct allocation *allocation = wire_read_allocation(item);
    if (!allocation)
        return;
    struct allocation **allocations = arena_grow(
        &scene->arena, scene->allocations, scene->allocation_count, sizeof(struct allocation *));
    if (!allocations) {
        allocation_free(allocation);
        json_no_memory(item);
        return;
    }
    scene->allocations = allocations;
    allocations[scene->allocation_count++] = allocation;
}

static bool read_lists(struct scene *scene, struct json root)
{
    struct json hosts = json_get(root, "hosts");
    struct json allocations = json_get(root, "allocations");
    if (!json_present(hosts) && !json_present(allocations))
        return json_fail(root, "has neither \"hosts\" nor \"allocations\"");
    if (json_present(json_get(root, "next")))
        return json_fail(root, "is only one page of a list; save it with berth --json");
    for (struct json item = json_items(hosts); json_step(&item);)
        scene_read_host(scene, item);
    for (struct json item = json_items(allocations); json_step(&item);)
        scene_read_allocation(scene, item);
    return json_ok(root);
}

bool scene_read_file(struct scene *scene, const char *path, struct status *status)
{
    struct file file;
    if (!file_read(path, &file, status))
        return false;
    struct json_document document;
    bool ok = read_lists(scene, json_parse(&document, file.text, file.size, JSON_LENIENT, status));
    if (!ok)
        status_prefix(status, "%s: ", file.name);
    json_close(&document);
    file_clear(&file);
    return ok;
}
