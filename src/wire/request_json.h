/* Requests. */
#ifndef BERTH_WIRE_REQUEST_JSON_H
#define BERTH_WIRE_REQUEST_JSON_H

#include "model/request.h"
#include "wire/json_writer.h"

/* A prepared request for the caller to free, or NULL with the fault in the document. */
struct request *wire_read_request(struct json value);
/* The same from a whole strict document. */
struct request *wire_parse_request(const char *text, size_t size, struct status *status);

/* Canonical: defaults are left out, equal prepared requests give the same text, and the text reads
 * back as an equal request. */
void wire_write_request(struct json_writer *writer, const char *key, const struct request *request);

#endif
