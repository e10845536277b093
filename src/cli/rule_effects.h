/* What the server says that rules do to the fleet, in words. */
#ifndef BERTH_CLI_RULE_EFFECTS_H
#define BERTH_CLI_RULE_EFFECTS_H

#include "cli/display.h"

/* What a stored rule does, or what one would do that was only tried. */
bool describe_effect(struct invocation *call, struct json effect, bool is_stored);
/* The table of an object's "breaches", and how many of its "breach_count" are not in it. */
bool describe_breaches(struct invocation *call, struct json object);

#endif
