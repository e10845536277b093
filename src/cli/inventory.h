/* Tables of the server's hosts and devices, and the flags that choose hosts. */
#ifndef BERTH_CLI_INVENTORY_H
#define BERTH_CLI_INVENTORY_H

#include "cli/table.h"
#include "model/device.h"

/* --zone and --label. */
extern const struct option_spec host_filter_options[];

struct host_filter {
    const char *zone;
    struct labels labels;
};

bool host_filter_read(struct invocation *call, struct host_filter *filter);
bool host_filter_admits(const struct host_filter *filter, struct json host);

/* Which allocations hold each device. Ready when zeroed, and kept in the invocation's arena. */
struct holders {
    struct holding *items;
    size_t count;
};

/* For one host, or for all if it is NULL. */
bool holders_fetch(struct invocation *call, const char *host, struct holders *holders);

/* Where the books and the card's measured load disagree. */
enum mark {
    MARK_NONE,
    MARK_IDLE, /* allocated but idle */
    MARK_BUSY  /* busy but not allocated */
};

enum mark device_mark(struct json device);
/* Whether nothing holds or bars the device, and its host takes work. */
bool device_is_free(struct json host, struct json device);

enum bar device_bar(struct json device);
/* After a table: what to do about each bar whose bit is set. */
void bars_explain(unsigned bars, FILE *stream);

#define DEVICE_HEADINGS                                                                            \
    "DEVICE, TYPE?, MODEL, SHARING, >MEMORY, >CORES?, HELD BY, >LOAD?, >USED?, >TEMP?, "           \
    "WORKLOAD?, NOTE?"

/* Adds the cells of DEVICE_HEADINGS. */
void device_add_cells(struct table *table, struct json host, struct json device,
                      const struct holders *holders);

#endif
