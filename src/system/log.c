#include "system/log.h"

#include "system/clock.h"
#include "system/date.h"
#include "system/terminal.h"

void log_line(const char *level, const char *format, ...)
{
    char message[2 * STATUS_DETAIL_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    text_vappend(message, sizeof message, format, arguments);
    va_end(arguments);
    terminal_line(stderr, "%s %s: %s", date_time_text(clock_now().wall_ms).text, level, message);
}
