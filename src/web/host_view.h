/* What the map, the timeline and the view of one host all say of a host and its cards. */
#ifndef BERTH_WEB_HOST_VIEW_H
#define BERTH_WEB_HOST_VIEW_H

#include "model/fleet.h"
#include "wire/json_writer.h"

/* Whether something is wrong with the device that nobody asked for. */
bool device_is_faulty(const struct device *device);

/* Of a part from 0 to 1. It is rounded up, so that no room shows that is not there, but only the
 * whole is 100. */
int64_t percent_taken(double part);

/* Writes "fill" and "waiting" into an object that is open. `held` is from host_held_uses. */
void write_card_fill(struct json_writer *reply, const struct device *device,
                     const struct card_use *held);

/* Of the earmarks and bookings that keep any part of the device, the first to begin, or NULL. */
const struct promise *first_promise_on(const struct fleet *fleet, const struct device *device);

/* Writes "conditions": all that closes the host, or will. */
void write_host_badges(struct json_writer *reply, const struct host *host);

#endif
