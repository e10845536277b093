/* The `pack` policy: what it has learned of the request mix, and its scorer. */
#ifndef BERTH_PLACEMENT_PACK_PACK_H
#define BERTH_PLACEMENT_PACK_PACK_H

#include "placement/classes.h"
#include "placement/scorer.h"

struct pack;

/* NULL when memory runs out. */
struct pack *pack_new(const struct classes *classes);
void pack_free(struct pack *pack);

/* See placer_learn. Returns whether scores have changed; nothing else may change them. */
bool pack_learn(struct pack *pack, const char *id, const struct request *request);

extern const struct scorer scorer_pack;

#endif
