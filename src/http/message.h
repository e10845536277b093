/* A request as it has arrived, and the reply to it. */
#ifndef BERTH_HTTP_MESSAGE_H
#define BERTH_HTTP_MESSAGE_H

#include <event2/buffer.h>

#include "model/values.h"

enum {
    HTTP_HEAD_LIMIT = 32 << 10, /* bytes of the request line and the headers */
    HTTP_LINE_LIMIT = 256,      /* lines of them */
    HTTP_BODY_LIMIT = 32 << 20
};

/* The request headers that are kept. Each may be given once. */
enum header {
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_TYPE,
    HEADER_FETCH_SITE,
    HEADER_HOST,
    HEADER_IF_MATCH,
    HEADER_ORIGIN,
    HEADER_TRANSFER_ENCODING,
    HEADER_AUTH_TOKEN,
    HEADER_EXPECT,
    HEADER_CONDITIONS,
    HEADER_COUNT
};

/* How a request came in. */
struct http_origin {
    bool is_local;        /* from a loopback address */
    bool is_for_peers;    /* through the listener that is set aside for them */
    bool has_certificate; /* one that was verified */
};

/* Why a request is refused, as a problem document says it. */
struct http_problem {
    int http_status; /* 0: none */
    const char *code;
    const char *detail;
};

struct http_reply {
    int http_status;
    const char *content_type; /* NULL: none */
    struct labels headers;
    const void *bytes;
    size_t size;
    char **owner; /* if `bytes` are on the heap: the sender may take them, and leaves NULL here */
    bool is_file; /* its bytes are those of `file`, which whoever sends it must close */
    int file;
};

struct http_request {
    /* If it has one, the request could not be read, and the method, target and body may be NULL. */
    struct http_problem problem;
    const char *method;
    const char *target;                /* the path and query, as sent */
    const char *headers[HEADER_COUNT]; /* NULL where absent */
    const char *body;                  /* followed by a NUL; "" if there is none */
    size_t body_size;
    /* Until the body has been read it is "", and its size is what the head announced, if any. */
    bool has_unread_body;
    bool is_over_rate; /* its token has sent too many */
    bool is_version_1_0;
    bool keeps_connection;
    struct http_origin origin;
    /* Call it once, now or later. The request holds until then, even if the client has gone. */
    void (*send_reply)(struct http_request *request, const struct http_reply *reply);
    /* Says that the reply may be minutes in coming. False if too many are put off already. It is
     * NULL where the reply should not wait: once it was put off, or if the client sends no more. */
    bool (*put_off)(struct http_request *request, void (*on_hang_up)(void *context), void *context);
    /* Unless it has been set to NULL, it is told when the client closes its end. It must not reply.
     */
    void (*on_hang_up)(void *context);
    void *hang_up_context;
};

/* A 503 that takes no memory to make. */
extern const struct http_reply http_no_memory_reply;

/* "Not Found" for 404. */
const char *http_status_phrase(int http_status);

/* Adds the whole reply to the output. False when memory runs out. */
bool http_reply_write(const struct http_reply *reply, const struct http_request *request,
                      struct evbuffer *output);

#endif
