#include "http_line.h"

#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

uint16_t http_line_free_port(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(probe, (struct sockaddr *)&address, size) != 0 ||
        getsockname(probe, (struct sockaddr *)&address, &size) != 0)
        err(1, "no free port");
    close(probe);
    return ntohs(address.sin_port);
}

int http_line_open(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    for (int tries = 0; tries < 1000; tries++) {
        int line = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(line, (struct sockaddr *)&address, sizeof address) == 0)
            return line;
        close(line);
        usleep(10000);
    }
    errx(1, "the server did not start");
}

void http_line_send(int line, const char *method, const char *path, const char *body)
{
    char head[512];
    int size = snprintf(head, sizeof head,
                        "%s %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n",
                        method, path, strlen(body));
    struct iovec parts[] = {{head, (size_t)size}, {(char *)body, strlen(body)}};
    if (writev(line, parts, 2) != size + (ssize_t)strlen(body))
        err(1, "cannot send");
}

int http_line_receive(int line)
{
    static const char length_name[] = "Content-Length:";
    char reply[16384];
    for (size_t size = 0;;) {
        ssize_t more = read(line, reply + size, sizeof reply - 1 - size);
        if (more <= 0)
            errx(1, "the reply is cut short or too long");
        size += (size_t)more;
        reply[size] = '\0';
        const char *body = strstr(reply, "\r\n\r\n"), *length = strstr(reply, length_name);
        if (body &&
            (!length || strlen(body + 4) >= strtoul(length + strlen(length_name), NULL, 10)))
            return (int)strtol(reply + strlen("HTTP/1.1"), NULL, 10);
    }
}
