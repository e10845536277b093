#include "client/endpoint.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "system/file.h"

static const char blanks[] = " \t\r\n";

/* "" if the URL has no such part. */
static const char *url_part(CURLU *url, CURLUPart part, struct arena *arena)
{
    char *text = NULL;
    curl_url_get(url, part, &text, 0);
    const char *copy = arena_text(arena, text);
    curl_free(text);
    return copy ? copy : "";
}

static bool check_url(CURLU *url, struct arena *arena, struct endpoint *endpoint,
                      struct status *status)
{
    bool parsed = curl_url_set(url, CURLUPART_URL, endpoint->url, 0) == CURLUE_OK;
    if (strchr(endpoint->url, '@'))
        return status_fail(status, STATUS_INVALID,
                           "server: a URL takes no user or password; put a token in BERTH_TOKEN");
    const char *scheme = url_part(url, CURLUPART_SCHEME, arena);
    const char *host = url_part(url, CURLUPART_HOST, arena);
    if (arena->failed)
        return status_no_memory(status);
    if (!parsed || strpbrk(endpoint->url, "?#") ||
        !(text_equal(scheme, "http") || text_equal(scheme, "https")))
        return status_fail(status, STATUS_INVALID,
                           "server: \"%s\" is not a URL such as https://berth.example:7420",
                           endpoint->url);
    endpoint->is_loopback = text_equal(host, "127.0.0.1") || text_equal(host, "[::1]") ||
                            text_equal_nocase(host, "localhost");
    return true;
}

static bool add_endpoint(const char *text, size_t length, struct arena *arena,
                         struct endpoints *endpoints, struct status *status)
{
    bool has_scheme = memmem(text, length, "://", 3) != NULL;
    while (length && text[length - 1] == '/')
        length--;
    struct endpoint *items = arena_grow(arena, endpoints->items, endpoints->count, sizeof *items);
    const char *whole =
        arena_format(arena, "%s%.*s", has_scheme ? "" : "http://", (int)length, text);
    CURLU *url = items && whole ? curl_url() : NULL;
    if (!url)
        return status_no_memory(status);
    endpoints->items = items;
    struct endpoint *endpoint = &items[endpoints->count++];
    endpoint->url = whole;
    bool valid = check_url(url, arena, endpoint, status);
    curl_url_cleanup(url);
    if (!valid || has_scheme || endpoint->is_loopback)
        return valid;
    /* Beyond loopback the server speaks TLS, and a token must not go out in the clear unasked. */
    endpoint->url = arena_format(arena, "https://%.*s", (int)length, text);
    return endpoint->url || status_no_memory(status);
}

bool endpoints_parse(const char *text, struct arena *arena, struct endpoints *endpoints,
                     struct status *status)
{
    *endpoints = (struct endpoints){0};
    for (const char *at = text + strspn(text, ", "); *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ", ");
        if (!add_endpoint(at, length, arena, endpoints, status))
            return false;
        at += length;
    }
    return endpoints->count || status_fail(status, STATUS_INVALID, "server: no URL is given");
}

static bool make_header(const char *text, const char *source, struct arena *arena,
                        const char **header, struct status *status)
{
    const char *token = text + strspn(text, blanks);
    size_t length = 0;
    while (isgraph((unsigned char)token[length]))
        length++;
    if (length == 0 || token[length + strspn(token + length, blanks)])
        return status_fail(status, STATUS_INVALID, "%s: must hold one token and nothing else",
                           source);
    *header = arena_format(arena, "Authorization: Bearer %.*s", (int)length, token);
    return *header || status_no_memory(status);
}

bool endpoint_read_token(const char *token_file, struct arena *arena, const char **header,
                         struct status *status)
{
    *header = NULL;
    if (!token_file) {
        const char *token = getenv("BERTH_TOKEN");
        return !token || !*token || make_header(token, "BERTH_TOKEN", arena, header, status);
    }
    struct file file;
    bool done = file_read(token_file, &file, status) &&
                make_header(file.text, file.name, arena, header, status);
    file_clear(&file);
    return done;
}
