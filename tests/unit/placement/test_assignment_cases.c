/* The cases of ../shared/data/assignment-cases.json, on which sums give the wrong answer. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "model/text.h"
#include "scene.h"
#include "support/suite.h"
#include "wire/json.h"

static const char path[] = SHARED "/data/assignment-cases.json";

static enum sharing mode_of(struct json value)
{
    enum sharing mode = SHARING_EXCLUSIVE;
    while (mode < SHARING_MIG && !text_equal_nocase(sharing_names[mode], json_text(value)))
        mode++;
    return mode;
}

static void book(struct scene *scene, struct request *request)
{
    char id[16];
    struct status status;
    snprintf(id, sizeof id, "vm%zu", scene->fleet->allocation_count);
    REQUIRE(request_prepare(request, &status) && scene_book(scene, id, request));
    request_free(request);
}

static void hold(struct scene *scene, const struct device *device, int64_t memory_mib)
{
    struct request *request = request_from("{'devices':[{}]}");
    request->entries->sharing = device->sharing;
    request->entries->memory_mib = memory_mib;
    names_add(&request->entries->ids, &request->arena, device->id);
    book(scene, request);
}

static struct request *request_of(struct json entries, bool share_cards)
{
    struct request *request = request_from("{}");
    request->share_cards = share_cards;
    for (struct json item = json_items(entries); json_step(&item);) {
        struct entry *entry = request_add_entry(request);
        REQUIRE(entry);
        entry->sharing = mode_of(json_get(item, "sharing_mode"));
        entry->memory_mib = json_amount(json_get(item, "memory_request"));
        entry->min_memory_mib = json_amount(json_get(item, "memory_mb"));
        if (json_present(json_get(item, "model")))
            names_add(&entry->models, &request->arena, json_text(json_get(item, "model")));
        if (json_present(json_get(item, "device_index")))
            names_add(&entry->ids, &request->arena,
                      arena_format(&request->arena, "g%d",
                                   (int)json_amount(json_get(item, "device_index"))));
    }
    return request;
}

static struct scene *scene_of(struct json devices)
{
    struct scene *scene = scene_new();
    struct host *host = host_new("a");
    REQUIRE(host);
    for (struct json item = json_items(devices); json_step(&item);) {
        struct device *device =
            host_add_device(host, arena_format(&host->arena, "g%zu", host->device_count));
        REQUIRE(device);
        device->sharing = mode_of(json_get(item, "mode"));
        device->model = arena_text(&host->arena, json_text(json_get(item, "model")));
        device->memory_mib = json_amount(json_get(item, "memory_mb"));
        /* The source counts a HAMi card in memory alone. */
        device->slots = device->sharing == SHARING_HAMI ? 0 : json_amount(json_get(item, "slots"));
    }
    scene_put(scene, host);
    const struct device *device = host->devices;
    for (struct json item = json_items(devices); json_step(&item); device++)
        for (int64_t n = json_amount(json_get(item, "slots_allocated")); n > 0; n--)
            hold(scene, device, json_amount(json_get(item, "memory_allocated_mb")));
    return scene;
}

static void check_case(struct json item, bool share_cards, const char *truth)
{
    struct scene *scene = scene_of(json_get(item, "devices"));
    for (struct json pending = json_items(json_get(item, "pending")); json_step(&pending);)
        book(scene, request_of(pending, share_cards));
    struct request *request = request_of(json_get(item, "requests"), share_cards);
    if (json_present(json_get(item, "count")))
        request->instances = (int32_t)json_amount(json_get(item, "count"));
    struct status status;
    REQUIRE(request_prepare(request, &status));
    char got[256], expected[256];
    const char *name = json_text(json_get(item, "name"));
    snprintf(got, sizeof got, "%s: %s", name,
             scene_book(scene, "new", request) ? "accept" : "reject");
    snprintf(expected, sizeof expected, "%s: %s", name, json_text(json_get(item, truth)));
    CHECK_TEXT(got, expected);
    request_free(request);
    scene_free(scene);
}

static void every_case_gets_the_true_answer(void)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    struct json_document document;
    struct status status;
    int count = 0;
    struct json root = json_parse(&document, text, size, JSON_LENIENT, &status);
    for (struct json item = json_items(root); json_step(&item); count++) {
        check_case(item, false, "truth_distinct_cards");
        check_case(item, true, "truth");
    }
    CHECK(!document.failed && count > 0);
    json_close(&document);
}

int main(void)
{
    const struct test tests[] = {TEST(every_case_gets_the_true_answer)};
    return access(path, R_OK) == 0 ? RUN_SUITE(tests) : suite_skip("../shared is absent");
}
