/* The waiters in their order. A pass goes by each of them, so all that it reads of one that it does
 * not try is copied here, side by side. */
#ifndef BERTH_PLACEMENT_TIME_LINE_H
#define BERTH_PLACEMENT_TIME_LINE_H

#include "model/fleet.h"

/* It starts anew whenever the allocation is replaced. */
struct wait {
    struct allocation *waiter; /* its `in_line` points here. NULL once it has left the fleet. */
    struct earmark *earmark;
    int32_t position;    /* in the last pass; 0 before its first */
    bool is_due;         /* it may fit anywhere. Otherwise only a changed host can help. */
    bool is_rationed;    /* its project's quota had a say when it was last tried */
    bool is_refused;     /* by that or a site's rule, wherever it might go */
    bool has_no_place;   /* for an earmark, when one was last sought */
    bool is_passed_over; /* only one that has a time was left for it then */
    bool is_joint;       /* it starts with others, so its earmark is kept until theirs are free */
    uint64_t stamp;      /* of what holds it up beyond the hosts, when it was last tried */

    /* From the allocation. */
    bool draws;       /* on a booking */
    bool reaches_out; /* by that, a group or a counted resource */
    bool completes_gang;
    int32_t cards;         /* see outlook_cards_of */
    int64_t share_mib;     /* its largest share */
    int64_t lease_seconds; /* with its project's default */
    int64_t generation;
    uint64_t project;    /* a hash */
    uint64_t gang;       /* a hash, or 0 */
    uint64_t pool;       /* equal for those that ask for the same hardware */
    double size, root;   /* the order's: in cards, and its cube root. The root is 0 until known. */
    struct digest shape; /* equal for requests that differ only in the length of their leases */
    struct wait *next_spare;
};

struct turn {
    struct wait *wait;
    double key; /* within a priority the lowest goes first, and then the oldest */
    int64_t since_ms;
    int32_t priority;
};

/* Ready when zeroed. */
struct line {
    struct turn *turns;
    size_t count, capacity;
    struct wait *spare;
    struct arena arena;
};

/* NULL if it has not been taken in yet. */
static inline struct wait *wait_of(const struct allocation *waiter)
{
    return (struct wait *)waiter->in_line;
}

/* Fills in a newcomer's wait. */
struct turn line_turn_of(const struct fleet *fleet, struct allocation *waiter, struct wait *wait);
/* What a wait has as its `gang`. */
uint64_t line_gang_of(const struct request *request);
/* How many turns from that one on are of its gang, or 1 if it has none. */
size_t line_gang_size(const struct line *line, size_t first);

/* Closes the gaps of those who have left. */
void line_close_up(struct line *line);
/* The same, and puts newcomers at the end. After a change of quotas, `reads_all` reads every
 * request again. False when memory runs out. */
bool line_take_in(struct line *line, const struct fleet *fleet, bool reads_all);
void line_clear(struct line *line);

#endif
