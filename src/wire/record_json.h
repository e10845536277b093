/* Quotas and events. */
#ifndef BERTH_WIRE_RECORD_JSON_H
#define BERTH_WIRE_RECORD_JSON_H

#include "model/quota.h"
#include "model/records.h"
#include "wire/json_writer.h"

/* A prepared quota for the caller to free, or NULL with the fault in the document. What the server
 * adds is passed over. */
struct quota *wire_read_quota(struct json value, const char *project);
/* With its project and what is used. */
void wire_write_quota(struct json_writer *writer, const char *key, const struct quota *quota);

void wire_write_event(struct json_writer *writer, const char *key, const struct log_event *event);

#endif
