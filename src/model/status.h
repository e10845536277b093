/* The one way in which Berth's functions report failure: they return false or NULL and fill in a
 * status, whose detail is a sentence for the user. */
#ifndef BERTH_MODEL_STATUS_H
#define BERTH_MODEL_STATUS_H

#include <stdbool.h>

enum status_code {
    STATUS_OK,
    STATUS_INVALID,
    STATUS_NOT_FOUND,
    STATUS_NO_FIT,
    STATUS_SEARCH_LIMIT,
    STATUS_ID_CONFLICT,
    STATUS_SOURCE_CONFLICT,
    STATUS_IN_USE,
    STATUS_WRONG_STATE,
    STATUS_STATE_CHANGED,
    STATUS_STALE_GENERATION,
    STATUS_UNAUTHORIZED,
    STATUS_FORBIDDEN,
    STATUS_TOO_LARGE,
    STATUS_UNAVAILABLE,
    STATUS_NO_MEMORY,
    STATUS_FAILED,
    STATUS_CODE_COUNT
};

enum {
    STATUS_DETAIL_SIZE = 1024
};

struct status {
    enum status_code code;
    char detail[STATUS_DETAIL_SIZE];
};

/* A detail that is too long is cut between characters. */
void status_set(struct status *status, enum status_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts text before the detail, to say where the fault lies: "hosts.csv:12: ". */
void status_prefix(struct status *status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The stable name that clients see, such as "no_fit". */
const char *status_code_name(enum status_code code);

/* For `return status_fail(...)`. Macros, so that compilers and analysers see the false. */
#define status_fail(...) (status_set(__VA_ARGS__), false)
#define status_no_memory(status) status_fail(status, STATUS_NO_MEMORY, "out of memory")

#endif
