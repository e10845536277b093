/* An account of who holds what, kept by the simplest means, to compare the ledger with.
 *
 * Every host has the same slots: exclusive cards, then one `hami` card. A card is known by its
 * slot, so a change of its id must make no difference. */
#ifndef BERTH_TESTS_SIMPLE_MODEL_H
#define BERTH_TESTS_SIMPLE_MODEL_H

#include "model/allocation.h"

enum {
    HOSTS = 4,
    SLOTS = 4,
    SHARED_SLOT = SLOTS - 1,
    CARD_MIB = 1000,
    WORKLOADS = 14,
    INSTANCES = 2
};

/* One instance at one end. An exclusive card takes all of CARD_MIB. */
struct seat {
    bool is_taken;
    int host;
    int mib[SLOTS];
};

struct workload_account {
    bool exists;
    enum allocation_state state;
    struct seat seats[INSTANCES];
    struct seat destinations[INSTANCES];
    int64_t ttl_ms;
    int64_t left_ms;
    bool is_victim;
    int waiter; /* for whom it is a victim */
};

struct simple_model {
    struct workload_account workloads[WORKLOADS];
};

/* What is booked on a card, waiting workloads included or not. */
int simple_booked_mib(const struct simple_model *model, int host, int slot, bool with_waiting);

/* Promotes the waiting whose room is free, and spares their victims. */
void simple_settle(struct simple_model *model);
void simple_pass(struct simple_model *model, int64_t ms);
void simple_restart(struct simple_model *model);
void simple_confirm(struct simple_model *model, int index);
void simple_abort(struct simple_model *model, int index);

/* Copies seats that the ledger has chosen. */
void simple_copy_seats(struct seat *seats, const struct placements *placements);

/* Checks that no card is over-booked and that the test's ledger agrees in everything. */
bool simple_agrees(const struct simple_model *model);

/* "w3", "h1". */
struct short_name {
    char text[16];
};
struct short_name workload_name(int index);
struct short_name host_name(int index);
int slot_of(const struct device *device);

#endif
