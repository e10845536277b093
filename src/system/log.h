/* A service's messages: one line each on standard error, with the time, the level and users' text
 * escaped. */
#ifndef BERTH_SYSTEM_LOG_H
#define BERTH_SYSTEM_LOG_H

void log_line(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

#endif
