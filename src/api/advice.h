/* What to do about a request that may not fit: for POST /v1/advice and the web page. */
#ifndef BERTH_API_ADVICE_H
#define BERTH_API_ADVICE_H

#include "api/exchange.h"
#include "placement/prospect.h"

enum advice_action {
    ADVICE_PLACE,
    ADVICE_QUEUE,
    ADVICE_PLAN,
    ADVICE_SEEK_PLAN,
    ADVICE_CHANGE,
    ADVICE_ACTION_COUNT
};

struct advice_step {
    enum advice_action action;
    const char *detail;
    const struct request *request; /* to be sent for this step */
    int32_t position;              /* in the queue */
    int64_t start_ms;              /* the estimate, or 0 */
};

/* Ready when zeroed. It holds until the fleet changes, and its texts are the exchange's. */
struct advice {
    enum prospect prospect;
    const char *detail;
    struct advice_step steps[2 + ALTERNATIVE_LIMIT];
    size_t step_count;
    bool has_plan;
    struct plan plan;
    struct request *queued;
    struct alternatives alternatives;
};

/* About the exchange's request. It changes nothing, and a project's token gets no plan. Fails with
 * STATUS_INVALID, STATUS_SEARCH_LIMIT or STATUS_NO_MEMORY. Clear it whatever the outcome. */
bool advice_find(struct exchange *exchange, bool seeks_plan, struct advice *advice);
void advice_clear(struct advice *advice);

/* Into an object that is open. `add`, if given, writes further members of each step. */
void advice_write(struct exchange *exchange, const struct advice *advice,
                  void (*add)(void *context, const struct advice_step *step), void *context);

#endif
