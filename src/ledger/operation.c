/* The frame of an operation: all of it happens, or none. */
#include "ledger/state.h"
#include "model/text.h"

bool operation_begin(struct operation *op, struct ledger *ledger, const struct call *call,
                     struct status *status)
{
    *op = (struct operation){.ledger = ledger,
                             .fleet = ledger->fleet,
                             .call = call,
                             .status = status,
                             .first_change = ledger->journal.count,
                             .first_lesson = ledger->lessons.count};
    if (!ledger_is_ready(ledger, call->now.monotonic_ms))
        return status_fail(status, STATUS_UNAVAILABLE, "this server is not the leader now");
    deadlines_advance(&ledger->deadlines, call->now);
    return text_check_prose(call->reason, "reason", status);
}

bool operation_end(struct operation *op, bool keep)
{
    if (!keep) {
        journal_undo(op->ledger, op->first_change, NULL);
        lessons_forget(&op->ledger->lessons, op->first_lesson);
    }
    return keep;
}

struct host *operation_host(const struct operation *op, const char *name)
{
    struct host *host = fleet_find_host(op->fleet, name);
    if (!host)
        status_set(op->status, STATUS_NOT_FOUND, "there is no host %s", name);
    return host;
}

struct device *operation_device(const struct operation *op, const struct host *host, const char *id)
{
    struct device *device = host_find_device(host, id);
    if (!device)
        status_set(op->status, STATUS_NOT_FOUND, "%s has no device %s", host->name, id);
    return device;
}

bool operation_log(struct operation *op, struct log_event event)
{
    event.serial = ++op->ledger->serial;
    event.time_ms = op->call->now.wall_ms;
    event.actor = op->call->actor;
    if (!event.reason)
        event.reason = op->call->reason;
    return journal_add_event(op->ledger, &event, op->status);
}

bool operation_got_memory(const struct operation *op, const struct arena *arena)
{
    return !arena->failed || status_no_memory(op->status);
}
