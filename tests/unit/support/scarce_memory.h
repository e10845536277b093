/* Makes one of Berth's own calls to malloc, calloc or realloc fail. */
#ifndef BERTH_TESTS_SCARCE_MEMORY_H
#define BERTH_TESTS_SCARCE_MEMORY_H

#include <stdbool.h>

/* The call after `successes` more fails. */
void memory_fail_after(long successes);
/* Ends the countdown, and says whether a call failed. */
bool memory_restore(void);

#endif
