#include "system/terminal.h"

#include <stdlib.h>
#include <string.h>

#include "model/text.h"

/* The length of the character at `text` if it is harmless, else 0. */
static size_t safe_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7F;
    size_t length = *at >= 0xF0 ? 4 : *at >= 0xE0 ? 3 : 2;
    if (!text_is_utf8(text, strnlen(text, length)))
        return 0;
    bool is_control = at[0] == 0xC2 && at[1] < 0xA0;
    bool reorders = at[0] == 0xE2 && ((at[1] == 0x80 && at[2] >= 0xA8 && at[2] <= 0xAE) ||
                                      (at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9));
    return is_control || reorders ? 0 : length;
}

static size_t safe_span(const char *text)
{
    size_t span = 0;
    for (size_t length; (length = safe_length(text + span));)
        span += length;
    return span;
}

const char *terminal_escape(struct arena *arena, const char *text)
{
    if (!text[safe_span(text)])
        return text;
    char *escaped = arena_array(arena, strlen(text) + 1, 4);
    if (!escaped)
        return "";
    for (char *end = escaped; *text;) {
        size_t span = safe_span(text);
        end = mempcpy(end, text, span);
        text += span;
        if (*text)
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
    }
    return escaped;
}

void terminal_line(FILE *stream, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) < 0)
        line = NULL;
    va_end(arguments);
    struct arena arena = {0};
    const char *escaped = line ? terminal_escape(&arena, line) : NULL;
    fprintf(stream, "%s\n", escaped && !arena.failed ? escaped : "(out of memory)");
    arena_clear(&arena);
    free(line);
}
