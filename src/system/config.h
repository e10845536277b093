/* INI files. Comments begin with ";" or "#", at the start of a line or after a space. */
#ifndef BERTH_SYSTEM_CONFIG_H
#define BERTH_SYSTEM_CONFIG_H

#include "system/file.h"

/* One `key = value` line. The strings last until the handler returns. */
struct config_entry {
    const char *section;  /* the heading's first word, in lower case; "" before any heading */
    const char *argument; /* the rest of it as written, such as "A100" in [model A100], or "" */
    const char *key;      /* as written */
    const char *value;    /* without the quotes around it, if it had any */
    size_t line;
};

typedef bool config_handler(void *context, const struct config_entry *entry, struct status *status);

/* Calls the handler for each entry until one fails. Every error begins with "FILE:LINE: ". */
bool config_read(const char *path, config_handler *handle, void *context, struct status *status);
bool config_parse(const struct file *file, config_handler *handle, void *context,
                  struct status *status);

/* Whether the entry is that key of that section, ignoring case and taking "-" for "_". */
bool config_is(const struct config_entry *entry, const char *section, const char *key);

/* Fails, naming the key and its section: a misspelt setting must not be ignored. */
bool config_unknown(const struct config_entry *entry, struct status *status);

#endif
