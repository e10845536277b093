/* The policies' curves as an SVG picture. */
#ifndef BERTH_REPLAY_PLOT_H
#define BERTH_REPLAY_PLOT_H

#include <stdio.h>

#include "replay/replay.h"

/* Allocation against offered load or, with departures, against the number of arrivals. */
void plot_write(FILE *stream, const struct replay *replay, const struct outcome *outcomes,
                size_t count);

#endif
