/* RB_GENERATE_STATIC, which libbsd spells with an `__unused` that it does not define on Linux. */
#ifndef BERTH_MODEL_STATIC_TREE_H
#define BERTH_MODEL_STATIC_TREE_H

#include <bsd/sys/tree.h>

#define STATIC_TREE(name, type, field, compare)                                                    \
    RB_GENERATE_INTERNAL(name, type, field, compare, __attribute__((unused)) static)

#endif
