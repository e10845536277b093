/* The least that a durable JSON service on libevent, cJSON and SQLite can do. A PUT parses its
 * body, inserts three rows and answers with JSON; a DELETE removes the rows. Nothing is checked or
 * decided, there is no secondary index, and each loop pass has one commit. */
#ifndef BERTH_BENCHMARKS_FLOOR_SERVER_H
#define BERTH_BENCHMARKS_FLOOR_SERVER_H

#include <stdint.h>

/* Serves on loopback until the process is killed. A path must end with "-NUMBER". */
_Noreturn void floor_serve(const char *database, uint16_t port);

#endif
