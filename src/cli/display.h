/* Short texts for cells and sentences. They are in the invocation's arena and never NULL: no value,
 * and a lack of memory, give "". */
#ifndef BERTH_CLI_DISPLAY_H
#define BERTH_CLI_DISPLAY_H

#include "cli/verb.h"
#include "system/terminal.h"
#include "wire/json.h"

enum {
    NAMES_IN_A_SENTENCE = 20
};

/* One line of a verb's result. */
#define say(...) terminal_line(stdout, __VA_ARGS__)

const char *display_format(struct invocation *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Both with the separator between, or the one that is not empty. */
const char *display_join(struct invocation *call, const char *first, const char *separator,
                         const char *second);

/* A member that is a string, and one that is a whole number, 0 if absent. */
const char *member_text(struct json object, const char *key);
int64_t member_amount(struct json object, const char *key);
size_t member_count(struct json object, const char *key);

/* "1 host", "1,213 hosts". */
const char *display_count(struct invocation *call, int64_t count, const char *noun);
/* A code such as "set_quota", with that between its words. */
const char *display_code(struct invocation *call, const char *code, char between);
/* "79.6 GiB", rounded down, so for what a card or a host offers. */
const char *display_size(struct invocation *call, int64_t mib);
/* "80 GiB", or "81,559 MiB" where that would be rounded: for what is asked or taken. */
const char *display_exact_size(struct invocation *call, int64_t mib);
/* "12.5/80 GiB", or "" if the total is 0. What it shows as left is never more than is left. */
const char *display_size_of(struct invocation *call, int64_t part_mib, int64_t total_mib);
/* "1.5/96", or "" if the total is 0. */
const char *display_cores_of(struct invocation *call, int64_t part_milli, int64_t total_milli);
/* A reading, rounded, with its unit. */
const char *display_reading(struct invocation *call, struct json reading, const char *unit);
/* "a, b, c", or past `most` of them, "a, b and 7 more". */
const char *display_list(struct invocation *call, struct json array, size_t most);
/* "a, b or c", up to the first NULL. */
const char *display_choices(struct invocation *call, const char *const *choices);
/* "rack=r1, tier=fast". */
const char *display_labels(struct invocation *call, struct json object);
/* In local time: "2026-03-01 14:30:00". */
const char *display_time(struct invocation *call, struct json time);
const char *display_wall_time(struct invocation *call, int64_t wall_ms);
/* How far the time is from now, either way: "12m". */
const char *display_distance(struct invocation *call, struct json time);

#endif
