#include "store/nested.h"

#include <string.h>

#include "model/limits.h"

static void write_names(struct json_writer *writer, const void *field)
{
    json_offer_names(writer, NULL, field);
}

static void read_names(struct json value, void *field, struct arena *arena)
{
    *(struct names *)field = json_names(value, LIMIT_NAMES, arena);
}

static void write_labels(struct json_writer *writer, const void *field)
{
    json_offer_labels(writer, NULL, field);
}

static void read_labels(struct json value, void *field, struct arena *arena)
{
    *(struct labels *)field = json_labels(value, arena);
}

static void write_mig(struct json_writer *writer, const void *field)
{
    const struct mig *mig = *(struct mig *const *)field;
    if (!mig)
        return;
    json_begin_object(writer, NULL);
    json_begin_array(writer, "profiles");
    for (size_t i = 0; i < mig->profile_count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "name", mig->profiles[i].name);
        json_put_integer(writer, "memory_mib", mig->profiles[i].memory_mib);
        json_put_integer(writer, "size", mig->profiles[i].size);
        json_put_integer(writer, "start_bits", mig->profiles[i].starts);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_begin_array(writer, "instances");
    for (size_t i = 0; i < mig->instance_count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "id", mig->instances[i].id);
        json_put_text(writer, "profile", mig->instances[i].profile);
        json_put_integer(writer, "memory_mib", mig->instances[i].memory_mib);
        json_put_optional(writer, "start", mig->instances[i].start);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
}

static void read_mig(struct json value, void *field, struct arena *arena)
{
    struct mig *mig = *(struct mig **)field = arena_array(arena, 1, sizeof *mig);
    if (!mig) {
        json_no_memory(value);
        return;
    }
    for (struct json item = json_items(json_get(value, "profiles")); json_step(&item);) {
        struct mig_profile profile = {
            .name = json_text(json_get(item, "name")),
            .memory_mib = json_amount(json_get(item, "memory_mib")),
            .size = json_optional(json_get(item, "size")).value,
            .starts = (uint32_t)json_optional(json_get(item, "start_bits")).value,
        };
        mig_add_profile(mig, arena, &profile);
    }
    for (struct json item = json_items(json_get(value, "instances")); json_step(&item);) {
        struct mig_instance instance = {
            .id = json_text(json_get(item, "id")),
            .profile = json_text(json_get(item, "profile")),
            .memory_mib = json_amount(json_get(item, "memory_mib")),
            .start = json_optional(json_get(item, "start")),
        };
        mig_add_instance(mig, arena, &instance);
    }
}

static void write_card_sets(struct json_writer *writer, const void *field)
{
    const struct host *host = field;
    if (host->card_set_count == 0)
        return;
    json_begin_array(writer, NULL);
    for (size_t i = 0; i < host->card_set_count; i++)
        json_put_names(writer, NULL, &host->card_sets[i]);
    json_end_array(writer);
}

static void read_card_sets(struct json value, void *field, struct arena *arena)
{
    (void)arena;
    struct arena scratch = {0};
    for (struct json item = json_items(value); json_step(&item);) {
        struct names ids = json_names(item, LIMIT_DEVICES, &scratch);
        if (json_ok(item))
            host_add_card_set(field, &ids);
    }
    arena_clear(&scratch);
}

static void write_card_limits(struct json_writer *writer, const void *field)
{
    const struct quota *quota = field;
    if (quota->model_count == 0)
        return;
    json_begin_object(writer, NULL);
    for (size_t i = 0; i < quota->model_count; i++)
        json_put_integer(writer, quota->models[i].model, quota->models[i].cards.limit);
    json_end_object(writer);
}

static void read_card_limits(struct json value, void *field, struct arena *arena)
{
    (void)arena;
    for (struct json member = json_members(value); json_step(&member);)
        quota_limit_cards(field, member.key, json_amount(member));
}

const struct nesting nested_names = {write_names, read_names};
const struct nesting nested_labels = {write_labels, read_labels};
const struct nesting nested_mig = {write_mig, read_mig};
const struct nesting nested_card_sets = {write_card_sets, read_card_sets};
const struct nesting nested_card_limits = {write_card_limits, read_card_limits};

void nested_write_links(struct json_writer *writer, const struct host *host)
{
    json_begin_array(writer, NULL);
    for (size_t i = 0; i < host->link_count; i++) {
        const struct link *link = &host->links[i];
        json_begin_array(writer, NULL);
        json_put_integer(writer, NULL, host_find_device(host, link->a) - host->devices);
        json_put_integer(writer, NULL, host_find_device(host, link->b) - host->devices);
        json_put_text(writer, NULL, link_kind_names[link->kind]);
        json_put_integer(writer, NULL, link->lanes);
        json_end_array(writer);
    }
    json_end_array(writer);
}

static struct json next_part(struct json *cursor)
{
    if (!json_step(cursor))
        json_fail(*cursor, "a link has four parts");
    return *cursor;
}

static void read_link(struct json item, struct host *host)
{
    struct json part = json_items(item);
    int64_t last = (int64_t)host->device_count - 1;
    int64_t a = json_integer(next_part(&part), 0, last, -1);
    int64_t b = json_integer(next_part(&part), 0, last, -1);
    enum link_kind kind =
        (enum link_kind)json_choice(next_part(&part), link_kind_names, LINK_KIND_COUNT, 0);
    int32_t lanes = json_optional(next_part(&part)).value;
    if (a < 0 || b < 0)
        json_fail(item, "a link has two ends");
    else
        host->links[host->link_count++] =
            (struct link){host->devices[a].id, host->devices[b].id, kind, lanes};
}

bool nested_read_links(struct host *host, const char *text, struct status *status)
{
    struct json_document document;
    struct json root = json_parse(&document, text, strlen(text), JSON_STRICT, status);
    /* Of the exact size, where host_add_link would take twice the memory. */
    size_t count = json_count(root, (size_t)LIMIT_DEVICES * LIMIT_DEVICES);
    host->links = arena_array(&host->arena, count, sizeof *host->links);
    if (host->arena.failed)
        json_no_memory(root);
    for (struct json item = json_items(root); json_step(&item);)
        read_link(item, host);
    bool ok = json_finish(root);
    json_close(&document);
    if (!ok)
        status_prefix(status, "links: ");
    return ok;
}

static const char *same_end(const struct host *host, const struct host *from, const char *id)
{
    size_t position = 0;
    while (from->devices[position].id != id)
        position++;
    return host->devices[position].id;
}

bool nested_copy_links(struct host *host, const struct host *from, struct status *status)
{
    host->links = arena_copy(&host->arena, from->links, from->link_count, sizeof *host->links);
    if (host->arena.failed)
        return status_no_memory(status);
    host->link_count = from->link_count;
    for (size_t i = 0; i < host->link_count; i++) {
        host->links[i].a = same_end(host, from, from->links[i].a);
        host->links[i].b = same_end(host, from, from->links[i].b);
    }
    return true;
}
