/* A device within a host document or a heartbeat. */
#ifndef BERTH_WIRE_DEVICE_JSON_H
#define BERTH_WIRE_DEVICE_JSON_H

#include "wire/host_json.h"

/* Adds the device to a host that has yet to be prepared. Its `missing` is as the document says. */
void wire_read_device(struct json value, struct host *host);
void wire_write_device(struct json_writer *writer, const struct device *device,
                       enum host_view view);

/* For the caller to free, or NULL if it is absent or has a fault. Readings that are not known are
 * passed over, since an agent may be newer than its server. */
struct telemetry *wire_read_telemetry(struct json value);
/* NULL is written with every reading unknown. */
void wire_write_telemetry(struct json_writer *writer, const struct telemetry *telemetry,
                          enum host_view view);

#endif
