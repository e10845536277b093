/* `berth replay`, the simulator. */
#ifndef BERTH_CLI_REPLAY_H
#define BERTH_CLI_REPLAY_H

#include "cli/verb.h"

extern const struct verb replay_verb;

#endif
