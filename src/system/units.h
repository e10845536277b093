/* Amounts as people write them.
 *
 * Digits may be grouped (262,144) and a decimal mark may be a comma (1,5). Where the two cannot be
 * told apart, as in "1,500 GiB" or "262.144 MiB", the number is refused. A part of the smallest
 * unit is rounded up, so nothing becomes zero, and too large an amount is an error. An error begins
 * with `field` and leaves the result untouched. */
#ifndef BERTH_SYSTEM_UNITS_H
#define BERTH_SYSTEM_UNITS_H

#include "model/field.h"

bool units_parse_integer(const char *text, int64_t least, int64_t most, const char *field,
                         int64_t *value, struct status *status);

/* A ratio or a weight, not below zero: "1.5". */
bool units_parse_decimal(const char *text, const char *field, double *value, struct status *status);

/* "40GiB", "16Gi" and "16G" count in 1024s, and "16000MB" in 1000s. A number without a unit is of
 * `bare_unit`, such as "MiB"; if that is NULL, only 0 may go without. */
bool units_parse_mib(const char *text, const char *bare_unit, const char *field, int64_t *mib,
                     struct status *status);

/* "25" or "25%", up to 100. */
bool units_parse_percent(const char *text, int64_t least, const char *field, int32_t *percent,
                         struct status *status);

/* A part of a card's memory, "8GiB" or "50%". The other result becomes 0. */
bool units_parse_share(const char *text, const char *field, int64_t *mib, int32_t *percent,
                       struct status *status);

/* Cores, or thousandths with "m": "8", "0.5", "500m". */
bool units_parse_cpu_milli(const char *text, const char *field, int64_t *cpu_milli,
                           struct status *status);

/* "250ms", "90s", "5m", "2h", "7d", or several: "1h30m". A bare number is of seconds. */
bool units_parse_duration_ms(const char *text, const char *field, int64_t *ms,
                             struct status *status);

/* yes, true, on or 1, and their opposites. */
bool units_parse_bool(const char *text, const char *field, bool *value, struct status *status);

/* Sets a field of one value, by its type and unit. Only a plain number is held to its bounds. */
bool units_parse_field(const char *text, const struct field *field, const char *label, void *record,
                       struct arena *arena, struct status *status);

/* Adds the items between commas, without the blanks around them. Empty ones are passed over. */
void units_split_list(const char *text, const char *blanks, struct names *list,
                      struct arena *arena);

/* "80 GiB", "79.6 GiB", "512 MiB". Rounded down, for reading. */
struct number_text units_mib_text(int64_t mib);
/* In its largest unit: "45s", "12m", "3h", "9d". */
struct number_text units_duration_text(int64_t ms);

#endif
