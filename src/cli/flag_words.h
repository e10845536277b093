/* The API names its fields, where the user of a verb has typed flags. */
#ifndef BERTH_CLI_FLAG_WORDS_H
#define BERTH_CLI_FLAG_WORDS_H

#include "cli/verb.h"

/* The field at a path such as "labels.require", or NULL. */
const struct field *field_at_path(const struct record_type *type, const char *path);

/* Rewrites the invocation's fault: "default_lease_seconds: is longer than max_lease_seconds"
 * becomes
 * "--default-lease: is longer than --max-lease". What came from a file keeps its fields' names. */
void fault_name_flags(struct invocation *call, const struct command *command);

#endif
