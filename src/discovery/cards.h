/* Putting together what several sources saw, in a host that has yet to be prepared. A lack of
 * memory is left in the host's arena. */
#ifndef BERTH_DISCOVERY_CARDS_H
#define BERTH_DISCOVERY_CARDS_H

#include "model/host.h"

/* Each returns NULL if there is none. cards_named takes an id, or an address in any spelling. */
struct device *cards_at(const struct host *host, const char *address);
struct device *cards_named(const struct host *host, const char *name);
const struct link *cards_link(const struct host *host, const char *a, const char *b);

/* Whether no source has given the card a better id than its address. */
bool card_lacks_uuid(const struct device *card);
/* Whether it is a whole card in a PCI slot, and not cut from another. */
bool card_is_physical(const struct device *card);
/* Whether its driver only holds it for guests. */
bool card_is_passed_through(const struct device *card);
bool driver_passes_through(const char *driver);

/* The first reason stays. It may be any text, such as a tool's complaint. */
void cards_mark_sick(struct host *host, struct device *card, const char *reason);

/* Gives `card` what it lacks of the other's names and sizes, and takes the other's readings. */
void cards_combine(struct host *host, struct device *card, const struct device *other);

/* Combines the cards that have the same UUID, else the same address, and adds the rest. It fails if
 * the two hosts have different UUIDs at one address. */
bool cards_merge(struct host *host, const struct host *other, struct status *status);
/* The same for a source that may lag behind: a card that the host lacks is passed over. */
void cards_overlay(struct host *host, const struct host *other);

/* By address and then id, so that the inventory does not depend on the order of a listing. */
void cards_sort(struct host *host);

#endif
