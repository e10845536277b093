/* Random fleets that are already in use. */
#ifndef BERTH_TESTS_PLACEMENT_CROWD_H
#define BERTH_TESTS_PLACEMENT_CROWD_H

#include "chance.h"
#include "scene.h"

/* Offers `requests` random requests, with ids vm0, vm1, ..., to `hosts` random hosts. */
struct scene *crowd_new(struct chance *chance, int hosts, int requests);

/* CHECK that names the seed. */
#define CHECK_SEED(condition, seed) crowd_check(condition, #condition, seed, __FILE__, __LINE__)
bool crowd_check(bool holds, const char *what, uint64_t seed, const char *file, unsigned line);

#endif
