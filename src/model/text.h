/* Checking, comparing and composing users' text. */
#ifndef BERTH_MODEL_TEXT_H
#define BERTH_MODEL_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/status.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_equal_nocase(const char *a, const char *b);

bool text_begins(const char *text, const char *prefix);

/* For qsort and bsearch over strings, or over structs that begin with one. */
int text_compare_items(const void *a, const void *b);

/* Whether the bytes are well-formed UTF-8. */
bool text_is_utf8(const char *bytes, size_t size);

/* The length of the space or invisible mark beyond ASCII that begins the text, or 0. Text that was
 * pasted from a page or a message has them. */
size_t text_odd_space(const char *text);
/* Ends the text before the white space at its end, odd or not, and skips that at its start. */
char *text_trim(char *text);

/* A name has 1 to LIMIT_NAME_BYTES bytes of UTF-8 and no control character. NULL passes unless
 * required. `field` is for the message. */
bool text_check_name(const char *text, const char *field, struct status *status);
bool text_require_name(const char *text, const char *field, struct status *status);
/* The same for a reason or a path, which may be empty and have LIMIT_TEXT_BYTES. */
bool text_check_prose(const char *text, const char *field, struct status *status);
bool number_check(int64_t value, int64_t least, int64_t most, const char *field,
                  struct status *status);

/* Finds `text` among the words of an enumeration; the error lists them. */
bool text_choose(const char *text, const char *const *words, size_t count, const char *field,
                 int *choice, struct status *status);

/* Adds to the string in `buffer`. What does not fit is cut between characters. */
void text_append(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void text_vappend(char *buffer, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Adds "berth VERB OPERAND FLAGS" as a shell would take it, whatever the operand holds. The flags
 * begin with a space. */
void text_append_command(char *buffer, size_t size, const char *verb, const char *operand,
                         const char *flags);

/* For use within one expression: `printf("%s", text_grouped(40000).text)` prints 40,000. */
struct number_text {
    char text[32];
};
struct number_text text_grouped(int64_t value);
/* 1500 becomes 1.5. */
struct number_text text_thousandths(int64_t value);

/* Exactly: "80 GiB", "1.5 TiB", "81,559 MiB". */
struct number_text text_mib(int64_t mib);

/* A wall time for a sentence, without its milliseconds: "2026-03-01 14:00:00 UTC". */
struct number_text text_time(int64_t wall_ms);

/* Exactly, and as a flag would take it: 90 becomes "1m30s", and a week "7d". */
struct number_text text_duration(int64_t seconds);

/* "" for one and "s" for any other number. */
const char *text_plural(int64_t count);

#endif
