#include "model/condition.h"

#include "model/text.h"

const struct condition_kind condition_kinds[CONDITION_COUNT] = {
    [CONDITION_CORDONED] = {"cordoned",
                            .advice = "It takes no new work, and its holders stay. To open it, "
                                      "run `berth uncordon HOST`."},
    [CONDITION_PLATFORM_CORDONED] = {"cordoned by its platform",
                                     .advice =
                                         "It takes no new work until it is opened there, as with "
                                         "`kubectl uncordon HOST`."},
    [CONDITION_UNRECONCILED] =
        {"unreconciled", .advice = "The books were restored from a backup and may lack some of its "
                                   "holders. It takes no new work until `berth reconcile` confirms "
                                   "them, or you run `berth uncordon HOST`."},
    [CONDITION_STALE] =
        {"stale",
         .advice = "It has stopped reporting, so it takes no new work and the health of its "
                   "cards is not known. Check that it is up, and that its agent runs and can "
                   "reach the server.",
         .is_fault = true},
    [CONDITION_PLATFORM_NOT_READY] = {"not ready on its platform",
                                      .advice =
                                          "It takes no new work until its platform says that it is "
                                          "ready. Look for the cause there.",
                                      .is_fault = true},
    [CONDITION_DISCOVERING] =
        {"discovering", .advice = "It takes no new work until it has reported its devices. If that "
                                  "lasts, check its driver and its agent."},
    [CONDITION_MAINTENANCE] = {"due for maintenance",
                               .advice = "It will be cordoned then. To call that off, run "
                                         "`berth uncordon HOST --window`."},
};

bool host_has_condition(const struct host *host, enum condition condition)
{
    const bool holds[CONDITION_COUNT] = {
        [CONDITION_CORDONED] = host->cordoned,
        [CONDITION_PLATFORM_CORDONED] = host->platform_state == PLATFORM_CORDONED,
        [CONDITION_UNRECONCILED] = host->unreconciled,
        [CONDITION_STALE] = host->stale,
        [CONDITION_PLATFORM_NOT_READY] = host->platform_state == PLATFORM_NOT_READY,
        [CONDITION_DISCOVERING] = host->discovering,
        [CONDITION_MAINTENANCE] = window_is_ahead(&host->maintenance),
    };
    return holds[condition];
}

int64_t cordon_since(int64_t since_ms, const struct log_event *event)
{
    /* That of a card begins with the card's id. The host's own has no detail, or a window's. */
    if (event->detail && !text_begins(event->detail, "from ") &&
        !text_begins(event->detail, "its window "))
        return since_ms;
    if (text_equal(event->action, "uncordon") || text_equal(event->action, "remove_host"))
        return 0;
    return !since_ms && text_equal(event->action, "cordon") ? event->time_ms : since_ms;
}
