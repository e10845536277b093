/* The flags that describe a request's devices. */
#ifndef BERTH_CLI_ENTRY_FLAGS_H
#define BERTH_CLI_ENTRY_FLAGS_H

#include "cli/fields.h"
#include "model/request.h"

extern const struct field entry_fields[];

/* The flags before the first --and change the entry of their type, or add it; those after each
 * --and add one. The request must not be prepared yet. */
bool entry_flags_apply(struct invocation *call, struct request *request);

#endif
