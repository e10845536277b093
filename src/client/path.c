#include <curl/curl.h>
#include <stdarg.h>
#include <string.h>

#include "client/client.h"

static const char *append_escaped(struct arena *arena, const char *path, const char *text)
{
    char *escaped = path ? curl_easy_escape(NULL, text, 0) : NULL;
    path = escaped ? arena_format(arena, "%s%s", path, escaped) : NULL;
    curl_free(escaped);
    return path;
}

const char *client_path(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *path = "";
    for (const char *mark; path && (mark = strstr(format, "%s")); format = mark + 2) {
        path = arena_format(arena, "%s%.*s", path, (int)(mark - format), format);
        path = append_escaped(arena, path, va_arg(arguments, const char *));
    }
    va_end(arguments);
    return path ? arena_format(arena, "%s%s", path, format) : NULL;
}

const char *client_query(struct arena *arena, const char *path, const char *key, const char *value)
{
    if (!path || !value)
        return path;
    path = arena_format(arena, "%s%c%s=", path, strchr(path, '?') ? '&' : '?', key);
    return append_escaped(arena, path, value);
}
