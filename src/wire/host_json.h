/* Host documents, host settings and heartbeats.
 *
 * Like every wire_read function, these finish the value that they read, and leave a fault in its
 * document. */
#ifndef BERTH_WIRE_HOST_JSON_H
#define BERTH_WIRE_HOST_JSON_H

#include "model/host.h"
#include "wire/json_writer.h"

enum host_view {
    HOST_INVENTORY, /* what registers it, with its name and any telemetry */
    HOST_SERVED,    /* with all that is computed, as the server returns it */
    HOST_DISCREET   /* the same without the names of guests, pods and projects, for one tenant */
};

/* A prepared host for the caller to free, or NULL. With a NULL name the document must have one.
 * What the server computes is passed over, and a device marked `missing` is left out. */
struct host *wire_read_host(struct json value, const char *name);
/* The host need be not be prepared for HOST_INVENTORY. */
void wire_write_host(struct json_writer *writer, const char *key, const struct host *host,
                     enum host_view view);

/* "ready", "cordoned", "stale", "discovering" or "unreconciled". */
enum host_state {
    HOST_READY,
    HOST_CORDONED,
    HOST_STALE,
    HOST_DISCOVERING,
    HOST_UNRECONCILED,
    HOST_STATE_COUNT
};
extern const char *const host_state_names[HOST_STATE_COUNT];
enum host_state host_state_of(const struct host *host);

/* Absent fields take their defaults. host_prepare checks the ranges. */
bool wire_read_settings(struct json value, struct arena *arena, struct host_settings *settings);
void wire_write_settings(struct json_writer *writer, const char *key,
                         const struct host_settings *settings);

/* A heartbeat that reports each device of the host in full. */
void wire_write_heartbeat(struct json_writer *writer, const char *key, const struct host *host);

#endif
