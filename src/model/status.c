#include "model/status.h"

#include <stdarg.h>
#include <string.h>

#include "model/text.h"

void status_set(struct status *status, enum status_code code, const char *format, ...)
{
    char detail[STATUS_DETAIL_SIZE] = ""; /* the arguments may point into the old detail */
    va_list arguments;
    va_start(arguments, format);
    text_vappend(detail, sizeof detail, format, arguments);
    va_end(arguments);
    status->code = code;
    memcpy(status->detail, detail, strlen(detail) + 1);
}

void status_prefix(struct status *status, const char *format, ...)
{
    char prefix[STATUS_DETAIL_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    text_vappend(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    status_set(status, status->code, "%s%s", prefix, status->detail);
}

const char *status_code_name(enum status_code code)
{
    static const char *const names[STATUS_CODE_COUNT] = {
        [STATUS_OK] = "ok",
        [STATUS_INVALID] = "invalid",
        [STATUS_NOT_FOUND] = "not_found",
        [STATUS_NO_FIT] = "no_fit",
        [STATUS_SEARCH_LIMIT] = "search_limit",
        [STATUS_ID_CONFLICT] = "id_conflict",
        [STATUS_SOURCE_CONFLICT] = "source_conflict",
        [STATUS_IN_USE] = "in_use",
        [STATUS_WRONG_STATE] = "wrong_state",
        [STATUS_STATE_CHANGED] = "state_changed",
        [STATUS_STALE_GENERATION] = "stale_generation",
        [STATUS_UNAUTHORIZED] = "unauthorized",
        [STATUS_FORBIDDEN] = "forbidden",
        [STATUS_TOO_LARGE] = "too_large",
        [STATUS_UNAVAILABLE] = "unavailable",
        [STATUS_NO_MEMORY] = "no_memory",
        [STATUS_FAILED] = "failed",
    };
    return names[code];
}
