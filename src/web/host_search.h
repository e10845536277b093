/* The map's search and its choice of hosts. */
#ifndef BERTH_WEB_HOST_SEARCH_H
#define BERTH_WEB_HOST_SEARCH_H

#include "api/exchange.h"

enum {
    SEARCH_WORDS = 8
};

struct host_search {
    struct search_word {
        const char *text;
        const char *key; /* if set, `text` is the whole value of this label */
    } words[SEARCH_WORDS];
    size_t word_count;
    int show;
};

/* From the parameters `search` and `show`. Its strings are in the exchange's arena. */
bool host_search_read(struct exchange *exchange, struct host_search *search);
bool host_search_finds(const struct host_search *search, const struct host *host);

#endif
