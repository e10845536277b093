#include "http/parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/text.h"

/* What a method or the name of a header is made of. */
#define TOKEN "abcdefghijklmnopqrstuvwxyz-ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+.^_`|~"
#define DIGITS "0123456789"
/* What a host's name is made of. An address in brackets may also have colons. */
#define HOST_NAME "abcdefghijklmnopqrstuvwxyz.-ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_~%!$&'()*+,;="

static const char *const methods[] = {"GET", "PUT", "DELETE", "POST", "HEAD", "PATCH", "OPTIONS"};

static const char *const header_names[HEADER_COUNT] = {
    [HEADER_AUTHORIZATION] = "Authorization",
    [HEADER_AUTH_TOKEN] = "X-Auth-Token",
    [HEADER_CONDITIONS] = "Berth-Conditions",
    [HEADER_CONTENT_LENGTH] = "Content-Length",
    [HEADER_CONTENT_TYPE] = "Content-Type",
    [HEADER_EXPECT] = "Expect",
    [HEADER_FETCH_SITE] = "Sec-Fetch-Site",
    [HEADER_HOST] = "Host",
    [HEADER_IF_MATCH] = "If-Match",
    [HEADER_ORIGIN] = "Origin",
    [HEADER_TRANSFER_ENCODING] = "Transfer-Encoding",
};

void parser_refuse(struct parser *parser, struct http_problem problem)
{
    parser->request.problem = problem;
    parser->request.keeps_connection = false;
    parser->step = STEP_DONE;
}

static void refuse(struct parser *parser, int http_status, enum status_code code,
                   const char *detail)
{
    parser_refuse(parser, (struct http_problem){http_status, status_code_name(code), detail});
}

static void refuse_head(struct parser *parser)
{
    refuse(parser, 400, STATUS_INVALID, "the request is not valid HTTP");
}

static void refuse_chunk(struct parser *parser)
{
    refuse(parser, 400, STATUS_INVALID, "the body is badly chunked");
}

static void refuse_long_head(struct parser *parser)
{
    refuse(parser,
           parser->step == STEP_REQUEST_LINE && parser->head_lines <= HTTP_LINE_LIMIT ? 414 : 400,
           STATUS_INVALID,
           arena_format(&parser->arena, "the request line and headers exceed %d KiB or %d lines",
                        HTTP_HEAD_LIMIT >> 10, HTTP_LINE_LIMIT));
}

/* A host, perhaps with a port, and without a user. */
static bool is_authority(const char *text)
{
    bool is_address = *text == '[';
    const char *end = text + is_address;
    end += strspn(end, is_address ? HOST_NAME ":" : HOST_NAME);
    if (is_address && *end++ != ']')
        return false;
    return !*end || (*end == ':' && !end[1 + strspn(end + 1, DIGITS)]);
}

/* Of the absolute form, which is meant for proxies, it keeps the path and the query. */
static void read_target(struct parser *parser, const char *target)
{
    struct http_request *request = &parser->request;
    bool is_valid = !strpbrk(target, " \t");
    if (strncasecmp(target, "http://", 7) == 0 || strncasecmp(target, "https://", 8) == 0) {
        const char *start = strchr(target, '/') + 2, *path = start + strcspn(start, "/?");
        parser->authority = arena_format(&parser->arena, "%.*s", (int)(path - start), start);
        request->target = arena_format(&parser->arena, "%s%s", *path == '/' ? "" : "/", path);
        is_valid &= parser->authority && strcspn(start, ":/?") && is_authority(parser->authority);
    } else {
        request->target = arena_text(&parser->arena, target);
        is_valid &=
            *target == '/' || (text_equal(target, "*") && text_equal(request->method, "OPTIONS"));
    }
    if (!is_valid)
        refuse(parser, 400, STATUS_INVALID, "the target must be a path or a URL, without spaces");
}

static void read_request_line(struct parser *parser, char *line)
{
    struct http_request *request = &parser->request;
    char *first = line + strspn(line, TOKEN), *last = strrchr(line, ' ');
    if (first == line || *first != ' ' || last <= first + 1 || !text_begins(last, " HTTP/") ||
        !isdigit((unsigned char)last[6]) || last[7] != '.' || !isdigit((unsigned char)last[8]) ||
        last[9]) {
        refuse_head(parser);
        return;
    }
    *first = *last = '\0';
    request->is_version_1_0 = text_equal(last + 6, "1.0");
    parser->step = STEP_HEADER;
    for (size_t i = 0; i < COUNT_OF(methods) && !request->method; i++)
        if (strcmp(line, methods[i]) == 0)
            request->method = methods[i];
    if (last[6] != '1')
        refuse(parser, 505, STATUS_INVALID, "only HTTP/1.1 and HTTP/1.0 are spoken here");
    else if (!request->method)
        refuse(parser, 501, STATUS_INVALID, "the method is not known");
    else
        read_target(parser, first + 1);
}

/* Where a list with commas first has the word, or NULL. */
static const char *find_in_list(const char *list, const char *word)
{
    static const char separators[] = ", \t";
    for (size_t size; *(list += strspn(list, separators)); list += size) {
        size = strcspn(list, separators);
        if (size == strlen(word) && strncasecmp(list, word, size) == 0)
            return list;
    }
    return NULL;
}

/* Of two that differ, a proxy in front of this server might have believed the other. */
static void keep_header(struct parser *parser, const char *name, const char *value)
{
    size_t i = 0;
    while (i < HEADER_COUNT && strcasecmp(name, header_names[i]) != 0)
        i++;
    if (i < HEADER_COUNT && parser->request.headers[i]) {
        refuse(parser, 400, STATUS_INVALID,
               arena_format(&parser->arena, "%s: is given twice", header_names[i]));
    } else if (i < HEADER_COUNT) {
        parser->request.headers[i] = arena_text(&parser->arena, value);
    } else if (strcasecmp(name, "Connection") == 0) {
        parser->asks_to_close |= find_in_list(value, "close") != NULL;
        parser->asks_to_keep |= find_in_list(value, "keep-alive") != NULL;
    }
}

/* A trailer has the form of a header, and is passed over. */
static void read_field(struct parser *parser, char *line)
{
    char *colon = line + strspn(line, TOKEN);
    if (colon == line || *colon != ':') {
        refuse_head(parser);
        return;
    }
    char *value = colon + 1 + strspn(colon + 1, " \t"), *end = strchr(value, '\0');
    while (end > value && isblank((unsigned char)end[-1]))
        end--;
    *colon = *end = '\0';
    if (parser->step == STEP_HEADER)
        keep_header(parser, line, value);
}

static void await_data(struct parser *parser, unsigned long long size)
{
    parser->step = STEP_DATA;
    parser->awaited_bytes = (size_t)size;
    if (size <= parser->body_limit - parser->body_size)
        return;
    bool is_large = parser->body_limit >= 1 << 20;
    refuse(parser, 413, STATUS_TOO_LARGE,
           arena_format(&parser->arena, "the body is larger than %zu %s",
                        parser->body_limit >> (is_large ? 20 : 10), is_large ? "MiB" : "KiB"));
}

/* Where the end of a body is in doubt, the rest of it could pass for another request. */
static void begin_body(struct parser *parser)
{
    struct http_request *request = &parser->request;
    const char *length = request->headers[HEADER_CONTENT_LENGTH];
    const char *encoding = request->headers[HEADER_TRANSFER_ENCODING];
    const char *chunked = encoding ? find_in_list(encoding, "chunked") : NULL;
    const char *expectation = request->headers[HEADER_EXPECT];
    unsigned long long size = length ? strtoull(length, NULL, 10) : 0;
    parser->body_limit = HTTP_BODY_LIMIT;
    request->body = "";
    if (encoding && (length || !text_equal_nocase(chunked, "chunked")))
        refuse(parser, 400, STATUS_INVALID,
               "Transfer-Encoding: must be \"chunked\", and without a Content-Length");
    else if (encoding != chunked)
        refuse(parser, 501, STATUS_INVALID, "Transfer-Encoding: only \"chunked\" is known");
    else if (length && (!*length || length[strspn(length, DIGITS)]))
        refuse(parser, 400, STATUS_INVALID, "Content-Length: must be a whole number");
    else if (!encoding && !size)
        parser->step = STEP_DONE;
    else if (strcmp(request->method, "HEAD") == 0)
        refuse(parser, 400, STATUS_INVALID, "a HEAD request must have no body");
    else if (expectation && strcasecmp(expectation, "100-continue") != 0)
        refuse(parser, 417, STATUS_INVALID, "Expect: must be \"100-continue\"");
    else if (encoding)
        parser->step = STEP_CHUNK_SIZE;
    else
        await_data(parser, size);
    request->has_unread_body = parser->step != STEP_DONE;
    request->body_size = request->has_unread_body ? (size_t)size : 0;
}

/* HTTP/1.0 has no chunks, so whatever passed them on may not know where the request ends. */
static void end_head(struct parser *parser)
{
    struct http_request *request = &parser->request;
    const char **host = &request->headers[HEADER_HOST];
    request->keeps_connection =
        !parser->asks_to_close &&
        (!request->is_version_1_0 ||
         (parser->asks_to_keep && !request->headers[HEADER_TRANSFER_ENCODING]));
    if (*host ? !is_authority(*host) : !request->is_version_1_0)
        refuse(parser, 400, STATUS_INVALID, "Host: must be given, as HOST or HOST:PORT");
    else
        begin_body(parser);
    if (parser->authority)
        *host = parser->authority;
}

/* What follows a ";" is an extension, which is passed over. */
static void read_chunk_size(struct parser *parser, const char *line)
{
    const char *end = line + strspn(line, "0123456789abcdefABCDEF");
    const char *rest = end + strspn(end, " \t");
    unsigned long long size = strtoull(line, NULL, 16);
    if (end == line || (*rest && *rest != ';'))
        refuse_chunk(parser);
    else if (size)
        await_data(parser, size);
    else
        parser->step = STEP_TRAILER;
}

static void take_line(struct parser *parser, char *line)
{
    if (parser->step == STEP_REQUEST_LINE && !*line)
        return; /* some clients end a body with one */
    if (parser->step == STEP_REQUEST_LINE)
        read_request_line(parser, line);
    else if (parser->step == STEP_CHUNK_SIZE)
        read_chunk_size(parser, line);
    else if (parser->step == STEP_CHUNK_END && *line)
        refuse_chunk(parser);
    else if (parser->step == STEP_CHUNK_END)
        parser->step = STEP_CHUNK_SIZE;
    else if (*line)
        read_field(parser, line);
    else if (parser->step == STEP_HEADER)
        end_head(parser);
    else
        parser->step = STEP_DONE;
}

static bool has_control(const char *line, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)line[i]) && line[i] != '\t')
            return true;
    return false;
}

/* False if it needs more input. A lone LF may end a line, except one that frames a chunk. */
static bool read_line(struct parser *parser, struct evbuffer *input)
{
    bool frames_chunk = parser->step == STEP_CHUNK_SIZE || parser->step == STEP_CHUNK_END;
    size_t room = HTTP_HEAD_LIMIT - (frames_chunk ? 0 : parser->head_bytes), end_size = 0;
    ev_ssize_t found = evbuffer_search_eol(input, NULL, &end_size, EVBUFFER_EOL_CRLF).pos;
    size_t size = found < 0 ? evbuffer_get_length(input) : (size_t)found;
    if (found < 0 && size <= room + 1) /* the last byte may be the CR */
        return false;
    char line[HTTP_HEAD_LIMIT + 2];
    if (size > room || (!frames_chunk && parser->head_lines > HTTP_LINE_LIMIT)) {
        (frames_chunk ? refuse_chunk : refuse_long_head)(parser);
        return true;
    }
    if (evbuffer_remove(input, line, size + end_size) < 0 || has_control(line, size) ||
        (frames_chunk && end_size != 2)) {
        (frames_chunk ? refuse_chunk : refuse_head)(parser);
        return true;
    }
    line[size] = '\0';
    parser->head_bytes += frames_chunk ? 0 : size;
    parser->head_lines += !frames_chunk;
    take_line(parser, line);
    return true;
}

/* It grows with what arrives, so that announcing a large body costs nothing. */
static bool extend_body(struct parser *parser, size_t size)
{
    size_t needed = parser->body_size + size + 1;
    if (needed <= parser->body_capacity)
        return true;
    size_t most = (parser->request.body_size ? parser->request.body_size : parser->body_limit) + 1;
    size_t capacity = needed + needed / 8 < most ? needed + needed / 8 : most;
    char *body = realloc(parser->body, capacity);
    if (!body)
        return false;
    parser->body = body;
    parser->body_capacity = capacity;
    return true;
}

/* False if it needs more input. */
static bool read_data(struct parser *parser, struct evbuffer *input)
{
    size_t size = evbuffer_get_length(input);
    size = size < parser->awaited_bytes ? size : parser->awaited_bytes;
    if (!extend_body(parser, size)) {
        parser->arena.failed = true;
        return false;
    }
    evbuffer_remove(input, parser->body + parser->body_size, size);
    parser->body_size += size;
    parser->body[parser->body_size] = '\0';
    parser->awaited_bytes -= size;
    if (!parser->awaited_bytes)
        parser->step =
            parser->request.headers[HEADER_TRANSFER_ENCODING] ? STEP_CHUNK_END : STEP_DONE;
    return !parser->awaited_bytes;
}

enum parser_result parser_read(struct parser *parser, struct evbuffer *input)
{
    while (parser->step != STEP_DONE) {
        bool was_in_head = parser->step == STEP_HEADER;
        bool has_read =
            parser->step == STEP_DATA ? read_data(parser, input) : read_line(parser, input);
        if (parser->arena.failed)
            break;
        if (!has_read)
            return PARSER_NEEDS_INPUT;
        if (was_in_head && parser->step != STEP_HEADER && parser->step != STEP_DONE)
            return PARSER_HAS_HEAD;
    }
    if (parser->arena.failed)
        refuse(parser, 503, STATUS_NO_MEMORY, "out of memory");
    parser->request.body = parser->body ? parser->body : "";
    parser->request.body_size = parser->body_size;
    parser->request.has_unread_body = false;
    return PARSER_HAS_REQUEST;
}

size_t parser_held_bytes(const struct parser *parser)
{
    return arena_size(&parser->arena) + parser->body_capacity;
}

void parser_clear(struct parser *parser)
{
    free(parser->body);
    arena_clear(&parser->arena);
    *parser = (struct parser){0};
}
