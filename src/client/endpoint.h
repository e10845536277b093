/* Where a client connects, and as whom. */
#ifndef BERTH_CLIENT_ENDPOINT_H
#define BERTH_CLIENT_ENDPOINT_H

#include "model/arena.h"
#include "model/status.h"

struct endpoint {
    const char *url; /* without a slash at its end */
    bool is_loopback;
};

struct endpoints {
    struct endpoint *items;
    size_t count;
};

/* The text has URLs with commas between. One without a scheme is taken for http. */
bool endpoints_parse(const char *text, struct arena *arena, struct endpoints *endpoints,
                     struct status *status);

/* The Authorization header for the token in the file, else in BERTH_TOKEN; NULL if there is none.
 * No error shows the token. */
bool endpoint_read_token(const char *token_file, struct arena *arena, const char **header,
                         struct status *status);

#endif
