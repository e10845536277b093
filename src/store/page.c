#include "store/page.h"

#include <stdio.h>

#include "model/limits.h"
#include "model/text.h"

struct walk {
    struct page page;
    struct store *store;
    const struct page_reader *reader;
    const struct page_part *part;
    size_t cursor;                    /* the item that the part has reached */
    char after[LIMIT_NAME_BYTES + 1]; /* the last key of the page before */
};

static bool blame(const struct walk *walk, const char *key, struct status *status)
{
    if (status->code != STATUS_NO_MEMORY)
        status_prefix(status, "%s %s: ", walk->reader->noun, key);
    return database_fail_damaged(status);
}

static bool check_key(const struct walk *walk, const struct value *row, struct status *status)
{
    return text_require_name(row->kind == VALUE_TEXT ? row->text : NULL, walk->reader->noun,
                             status) ||
           database_fail_damaged(status);
}

static bool start_item(void *context, const struct value *row, struct status *status)
{
    struct walk *walk = context;
    if (!check_key(walk, row, status))
        return false;
    struct page_item *item = &walk->page.items[walk->page.count++];
    *item = (struct page_item){.key = arena_text(&walk->page.arena, row->text)};
    if (!walk->reader->start(&walk->page, item, row, status))
        return blame(walk, row->text, status);
    return !walk->page.arena.failed || status_no_memory(status);
}

static bool add_part(void *context, const struct value *row, struct status *status)
{
    struct walk *walk = context;
    struct page *page = &walk->page;
    if (!check_key(walk, row, status))
        return false;
    while (walk->cursor < page->count && !text_equal(page->items[walk->cursor].key, row->text))
        walk->cursor++;
    if (walk->cursor == page->count)
        status_set(status, STATUS_INVALID, "it has rows in %s, but none of its own",
                   tables[walk->part->table].name);
    else if (walk->part->add(page->items[walk->cursor].record, row, status))
        return true;
    return blame(walk, row->text, status);
}

/* The last page takes all rows that remain, so that none goes unseen. */
static bool read_part(struct walk *walk, const struct page_part *part, struct status *status)
{
    const struct page *page = &walk->page;
    const char *const *sql = walk->store->sql[part->table];
    struct value bounds[2] = {value_text(walk->after)};
    struct statement statement = {sql[SQL_SELECT_REST], bounds, 1};
    if (page->count == PAGE_ROWS) {
        bounds[1] = value_text(page->items[PAGE_ROWS - 1].key);
        statement = (struct statement){sql[SQL_SELECT_RANGE], bounds, 2};
    }
    walk->part = part;
    walk->cursor = 0;
    return store_query(walk->store, statement, add_part, walk, status);
}

static bool read_page(struct walk *walk, struct status *status)
{
    const struct page_reader *reader = walk->reader;
    struct page *page = &walk->page;
    const char *sql = walk->store->sql[reader->table][SQL_SELECT_PAGE];
    page->count = 0;
    bool ok =
        store_query(walk->store, STATEMENT(sql, value_text(walk->after)), start_item, walk, status);
    for (size_t i = 0; ok && i < COUNT_OF(reader->parts) && reader->parts[i].add; i++)
        ok = read_part(walk, &reader->parts[i], status);
    for (size_t i = 0; i < page->count; i++) {
        struct page_item *item = &page->items[i];
        ok = ok && (reader->finish(page, item, status) || blame(walk, item->key, status));
        if (!ok)
            reader->free(item->record);
    }
    if (ok && page->count > 0)
        snprintf(walk->after, sizeof walk->after, "%s", page->items[page->count - 1].key);
    arena_clear(&page->arena);
    return ok;
}

bool page_read_all(struct store *store, const struct page_reader *reader, struct fleet *fleet,
                   void *context, struct status *status)
{
    struct walk walk = {
        .page = {.fleet = fleet, .context = context}, .store = store, .reader = reader};
    do {
        if (!read_page(&walk, status))
            return false;
    } while (walk.page.count == PAGE_ROWS);
    return true;
}
