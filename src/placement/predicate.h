/* A predicate is one reason for which a host cannot take a request. Each is in a file in
 * predicates/, and chain.c lists them. */
#ifndef BERTH_PLACEMENT_PREDICATE_H
#define BERTH_PLACEMENT_PREDICATE_H

#include "placement/query.h"

enum scope {
    SCOPE_REQUEST, /* it has one answer for all hosts */
    SCOPE_HOST,    /* it may tell the members of a class apart; see `query->filters_hosts` */
    SCOPE_CLASS,   /* it reads only what the class key and the request's shape cover */
    SCOPE_CARDS    /* likewise, and a successful search implies it, so it only explains */
};

enum {
    REASON_SIZE = 512
};

struct predicate {
    const char *name;
    enum scope scope;
    bool is_lasting; /* no release on the host would change its answer */
    /* 0 if the host passes. Otherwise, the smaller, the nearer it came. */
    int64_t (*shortfall)(const struct query *query, const struct host *host);
    /* Appends why a host fails, in the user's units. */
    void (*describe)(const struct query *query, const struct host *host, char reason[REASON_SIZE]);
};

#endif
