/* How the page's listings are narrowed: to a project, by a search, and to a screenful. */
#ifndef BERTH_WEB_LISTING_H
#define BERTH_WEB_LISTING_H

#include "api/exchange.h"

/* From `project` or `no_project`, and kept to the caller's: NULL for all, and "" for none. */
bool listing_read_project(struct exchange *exchange, const char **project);

/* In any letter case, in any alphabet. The text may be NULL. */
bool search_equals(const char *text, const char *word);
bool search_contains(const char *text, const char *word);

struct screenful {
    int64_t limit, skip;
    int64_t matched; /* so far */
};

/* Reads `skip`, and `limit` up to the one that it has. */
bool screenful_read(struct exchange *exchange, struct screenful *screenful);

/* Counts an item that matches, and says whether to write it. */
static inline bool screenful_takes(struct screenful *screenful)
{
    int64_t at = screenful->matched++ - screenful->skip;
    return at >= 0 && at < screenful->limit;
}

#endif
