/* The migrations in schema/, which the build compiles in. */
#ifndef BERTH_STORE_SCHEMA_H
#define BERTH_STORE_SCHEMA_H

#include <stdint.h>

struct migration {
    const char *sqlite;
    const char *postgres;
};

/* Item n leads from version n to n + 1, where 0 is an empty database. */
extern const struct migration schema_migrations[];
extern const int64_t schema_version;

#endif
