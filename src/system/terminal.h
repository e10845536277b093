/* Writing users' text so that it stays text: control characters, those that reverse the direction
 * of writing, and bytes that are not UTF-8 appear as \xNN. */
#ifndef BERTH_SYSTEM_TERMINAL_H
#define BERTH_SYSTEM_TERMINAL_H

#include <stdio.h>

#include "model/arena.h"

/* `text` itself if it is safe. A lack of memory gives "" and is left in the arena. */
const char *terminal_escape(struct arena *arena, const char *text);

/* Writes one escaped line and its end. */
void terminal_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
