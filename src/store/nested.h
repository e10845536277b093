/* The lists within a record that are stored as JSON in one column. */
#ifndef BERTH_STORE_NESTED_H
#define BERTH_STORE_NESTED_H

#include "store/row.h"

extern const struct nesting nested_names;
extern const struct nesting nested_labels;
extern const struct nesting nested_mig; /* of a pointer to a struct mig */

/* The field of these is the whole record. */
extern const struct nesting nested_card_sets;
extern const struct nesting nested_card_limits;

/* Links name devices by position, since a full matrix would otherwise outweigh the rest of the
 * host. They can be read only once the host has its devices. */
void nested_write_links(struct json_writer *writer, const struct host *host);
bool nested_read_links(struct host *host, const char *text, struct status *status);
/* From a host that was read so, and has as many devices. */
bool nested_copy_links(struct host *host, const struct host *from, struct status *status);

#endif
