/* What `berth replay` prints. */
#ifndef BERTH_CLI_REPLAY_REPORT_H
#define BERTH_CLI_REPLAY_REPORT_H

#include "cli/verb.h"
#include "replay/replay.h"

/* Tables, or JSON with --json. There is at least one outcome. */
bool replay_report(struct invocation *call, const struct replay *replay,
                   const struct outcome *outcomes, size_t count);

#endif
