/* Digests of all that is stored of a record, to tell whether two versions differ. */
#ifndef BERTH_LEDGER_FINGERPRINT_H
#define BERTH_LEDGER_FINGERPRINT_H

#include "model/fleet.h"
#include "model/records.h"

struct digest fingerprint_host(const struct host *host);
struct digest fingerprint_quota(const struct quota *quota);
struct digest fingerprint_token(const struct token *token);
/* All but its request, for which there is request_equal. */
struct digest fingerprint_allocation(const struct allocation *allocation);
/* Its host and grants, whatever their order. */
struct digest fingerprint_placement(const struct placement *placement);

#endif
