/* Times as RFC 3339 text. */
#ifndef BERTH_WIRE_TIMESTAMP_H
#define BERTH_WIRE_TIMESTAMP_H

#include <stdbool.h>
#include <stdint.h>

/* In UTC, such as "2025-03-01T12:00:00.250Z". */
struct timestamp {
    char text[32];
};
struct timestamp timestamp_format(int64_t wall_ms);

/* Takes any offset and any number of decimals. */
bool timestamp_parse(const char *text, int64_t *wall_ms);

#endif
