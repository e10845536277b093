/* A request as the admin tool's flags, and as a command that a shell can run. A lack of memory is
 * left in the arena. */
#ifndef BERTH_SYSTEM_REQUEST_COMMAND_H
#define BERTH_SYSTEM_REQUEST_COMMAND_H

#include "model/request.h"

/* In their order, without dashes. A switch has no value. */
struct flag_list {
    struct label *items;
    size_t count;
    bool is_inexact; /* the tool would read them as another request */
};

/* What differs from the defaults. Amounts are exact. */
struct flag_list request_spell(const struct request *request, struct arena *arena);

/* "berth place vm-1 --gpus 2", on one line that is safe to print. `json` is the same request, which
 * is piped in where flags cannot say it. `extra` are further flags, such as --server. */
const char *request_command(const char *verb, const char *id, const struct request *request,
                            const char *json, struct flag_list extra, struct arena *arena);

#endif
