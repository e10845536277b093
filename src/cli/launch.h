/* `berth show --format`: an allocation as its platform needs it. */
#ifndef BERTH_CLI_LAUNCH_H
#define BERTH_CLI_LAUNCH_H

#include "cli/verb.h"

/* --format, --instance and --destination. */
extern const struct option_spec launch_options[];

/* Prints all of it or nothing. Where it is to run, and any caution, go to standard error. */
bool launch_show(struct invocation *call, const char *id);

#endif
