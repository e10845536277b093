#include "model/records.h"

const char *const role_names[ROLE_COUNT] = {"admin", "scheduler", "agent", "viewer"};
