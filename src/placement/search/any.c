/* Whether one instance has any assignment, and which it has, without ranking them. */
#include <string.h>

#include "placement/search/state.h"

static void walk_unranked(struct search *search, bool tell_links_apart,
                          void (*on_instance)(struct search *search))
{
    if (!options_gather(search, tell_links_apart))
        return;
    options_link(search);
    search->on_instance = on_instance;
    walk_instance(search);
}

static void stop_at_first(struct search *search)
{
    search->found = search->done = true;
}

bool search_exists(const struct query *query, const struct host *host, enum rules rules)
{
    search_begin(query->search, query, host, rules);
    walk_unranked(query->search, false, stop_at_first);
    return query->search->found;
}

static void list_instance(struct search *search)
{
    memcpy(search->listed + search->listed_count * search->pick_count, search->picks,
           search->pick_count * sizeof *search->picks);
    search->done |= ++search->listed_count == search->listed_limit;
}

size_t search_all(const struct query *query, const struct host *host, struct pick *picks,
                  size_t most)
{
    struct search *search = query->search;
    search_begin(search, query, host, RULES_ALL);
    search->listed = picks;
    search->listed_count = 0;
    search->listed_limit = most;
    walk_unranked(search, true, list_instance);
    return search->listed_count;
}
