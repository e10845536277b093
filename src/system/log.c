#include "system/log.h"

#include <time.h>

#include "model/text.h"
#include "system/terminal.h"

void log_line(const char *level, const char *format, ...)
{
    char message[2 * STATUS_DETAIL_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    text_vappend(message, sizeof message, format, arguments);
    va_end(arguments);
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
    terminal_line(stderr, "%s %s: %s", stamp, level, message);
}
