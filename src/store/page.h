/* Loading hosts or allocations a page at a time, each page with the rows that belong to it. That
 * needs no join, and bounds both memory and the time between two queries. */
#ifndef BERTH_STORE_PAGE_H
#define BERTH_STORE_PAGE_H

#include "store/internal.h"

struct page {
    struct fleet *fleet;
    void *context;
    size_t count;
    struct page_item {
        const char *key;
        void *record;
        const char *document;
    } items[PAGE_ROWS];
    struct arena arena; /* cleared after each page */
};

struct page_reader {
    enum table_id table;
    const char *noun;
    /* Makes the item's record, which is freed for it if anything fails. */
    bool (*start)(struct page *page, struct page_item *item, const struct value *row,
                  struct status *status);
    /* The tables whose first column is the key of a record. */
    struct page_part {
        enum table_id table;
        bool (*add)(void *record, const struct value *row, struct status *status);
    } parts[2];
    /* Puts the whole record in the fleet. */
    bool (*finish)(struct page *page, struct page_item *item, struct status *status);
    void (*free)(void *record);
};

/* A fault in a record is reported as damage to the database. */
bool page_read_all(struct store *store, const struct page_reader *reader, struct fleet *fleet,
                   void *context, struct status *status);

#endif
