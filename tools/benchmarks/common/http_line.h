/* A keep-alive connection to a server on loopback, with one request at a time. It does less than an
 * HTTP library would, so that the client is not what a benchmark measures. Any fault ends the
 * program. */
#ifndef BERTH_BENCHMARKS_HTTP_LINE_H
#define BERTH_BENCHMARKS_HTTP_LINE_H

#include <stdint.h>

uint16_t http_line_free_port(void);

/* Waits for the server to listen, and returns the socket. */
int http_line_open(uint16_t port);

void http_line_send(int line, const char *method, const char *path, const char *body);

/* Waits for the reply, which must be a small one, and returns its status. */
int http_line_receive(int line);

#endif
