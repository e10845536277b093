/* Making hosts of their rows. */
#include "model/limits.h"
#include "model/text.h"
#include "store/load.h"
#include "store/nested.h"
#include "store/page.h"

static bool start_host(struct page *page, struct page_item *item, const struct value *row,
                       struct status *status)
{
    struct host *host = item->record = host_new(NULL);
    if (!host)
        return status_no_memory(status);
    struct row_context context = {0};
    const struct table *table = &tables[TABLE_HOSTS];
    if (!row_read(table, row, (struct row_target){host, &host->arena, NULL}, status) ||
        !row_read_context(table, row, &context, status))
        return false;
    item->document = arena_text(&page->arena, context.document);
    return true;
}

/* Rows come in the order of their ids, so the list is first grown to hold this one's position. A
 * position that stays empty leaves a device without an id, which host_prepare refuses. */
static bool add_device(void *record, const struct value *row, struct status *status)
{
    struct host *host = record;
    const struct table *table = &tables[TABLE_DEVICES];
    struct row_context context = {0};
    if (!row_read_context(table, row, &context, status) ||
        !number_check(context.position, 0, LIMIT_DEVICES - 1, "position", status))
        return false;
    while (host->device_count <= (size_t)context.position)
        if (!host_add_device(host, NULL))
            return status_no_memory(status);
    struct device *device = &host->devices[context.position];
    if (device->id)
        return status_fail(status, STATUS_INVALID, "two devices have one position");
    const struct device *neighbour = host->devices;
    while (neighbour < host->devices + host->device_count - 1 && !neighbour->id)
        neighbour++;
    return row_read(table, row, (struct row_target){device, &host->arena, neighbour}, status);
}

/* Hosts of one make have the same links, and often names that follow each other. */
struct last_links {
    struct digest text;
    const struct host *host;
};

static bool add_links(struct last_links *last, struct host *host, const char *text,
                      struct status *status)
{
    struct digest digest = {0};
    digest_text(&digest, text);
    digest_number(&digest, (int64_t)host->device_count);
    if (last->host && digest_equal(last->text, digest))
        return nested_copy_links(host, last->host, status);
    *last = (struct last_links){digest, host};
    return nested_read_links(host, text, status);
}

static bool finish_host(struct page *page, struct page_item *item, struct status *status)
{
    struct host *host = item->record;
    if ((item->document && !add_links(page->context, host, item->document, status)) ||
        !host_prepare(host, status))
        return false;
    if (fleet_find_host(page->fleet, host->name))
        return status_fail(status, STATUS_INVALID, "it is listed twice");
    fleet_put_host(page->fleet, host);
    return true;
}

static void free_host(void *record)
{
    host_free(record);
}

bool load_hosts(struct store *store, struct fleet *fleet, struct status *status)
{
    static const struct page_reader reader = {
        .table = TABLE_HOSTS,
        .noun = "host",
        .start = start_host,
        .parts = {{TABLE_DEVICES, add_device}},
        .finish = finish_host,
        .free = free_host,
    };
    return page_read_all(store, &reader, fleet, &(struct last_links){0}, status);
}
