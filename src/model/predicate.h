/* The names that Berth itself gives as a refusal's predicate, in words for people. */
#ifndef BERTH_MODEL_PREDICATE_H
#define BERTH_MODEL_PREDICATE_H

#include <stddef.h>

struct predicate {
    const char *name;
    const char *failure; /* what is wrong with a host that it ruled out */
    const char *purpose; /* follows "makes sure that"; NULL if it is no rule of the chain */
};

/* In the chain's order. The last has no name. */
extern const struct predicate predicates[];

/* NULL for the name of a site's rule. */
const struct predicate *predicate_find(const char *name);
/* For a rejection that counts so many hosts. NULL for a site's rule. */
const char *predicate_failure(const char *name, size_t hosts);

#endif
