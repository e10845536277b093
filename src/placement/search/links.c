/* How much closeness the rest of an instance's cards can add at most. */
#include <string.h>

#include "placement/search/state.h"

/* Keeps the `size` largest values in `row`, largest first. */
static void keep_largest(int32_t *row, size_t size, int32_t value)
{
    size_t at = size;
    for (; at > 0 && row[at - 1] < value; at--)
        if (at < size)
            row[at] = row[at - 1];
    if (at < size)
        row[at] = value;
}

/* A card that joins n others adds at most the n largest entries of its row. */
void links_prepare(struct search *search)
{
    const struct host *host = search->host;
    const struct request *request = search->query->request;
    size_t units = (size_t)request->card_count;
    int64_t *to_come = search->links_to_come;
    memset(to_come, 0, (units + 1) * sizeof *to_come);
    for (size_t a = 0; a < host->device_count; a++) {
        if (!search->facts[a].entries)
            continue;
        int32_t row[LIMIT_DEVICES];
        memset(row, 0, units * sizeof *row);
        for (size_t b = 0; b < host->device_count; b++)
            if (search->facts[b].entries)
                keep_largest(row, units, host_closeness(host, a, b));
        int32_t sum = 0;
        for (size_t n = 1; n < units; n++) {
            sum += row[request->share_cards ? 0 : n - 1];
            to_come[n] = sum > to_come[n] ? sum : to_come[n];
            if (n < REMEMBERED_CARDS)
                search->nearest[a][n] = sum;
        }
        search_step(search, (int64_t)host->device_count / 4);
    }
    for (size_t n = units; n-- > 0;)
        to_come[n] += to_come[n + 1];
}

int64_t links_to_picks(const struct search *search, size_t device)
{
    const uint16_t *row = &search->host->closeness[device * search->host->device_count];
    int64_t sum = 0;
    for (size_t i = 0; i < search->pick_count; i++)
        sum += row[search->picks[i].device];
    return sum;
}

/* Each card to come adds its links to those chosen, and half of those to the others to come. */
int64_t links_still_possible(struct search *search, struct position at)
{
    if (at.menu + 1 < search->menu_count || at.left > REMEMBERED_CARDS)
        return search->links_to_come[search->pick_count];
    int32_t doubled[REMEMBERED_CARDS] = {0};
    int32_t end = search->menus[at.menu].end;
    for (int32_t i = at.from; i < end; i++) {
        size_t device = search->options[i].pick.device;
        keep_largest(doubled, (size_t)at.left,
                     2 * (int32_t)links_to_picks(search, device) +
                         search->nearest[device][at.left - 1]);
    }
    search_step(search, end - at.from);
    int64_t sum = 0;
    for (int32_t i = 0; i < at.left; i++)
        sum += doubled[i];
    return sum / 2;
}
