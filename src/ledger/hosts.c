/* What operators do to hosts: cordon them, set them up and remove them. */
#include "ledger/hosts.h"

#include "ledger/host_edit.h"
#include "ledger/waiting.h"
#include "model/text.h"

static bool remove_host(struct operation *op, const char *name)
{
    struct host *host = operation_host(op, name);
    if (!host)
        return false;
    if (!LIST_EMPTY(&host->tenants))
        return status_fail(op->status, STATUS_IN_USE,
                           "%s still holds allocations, such as %s; move or release them first",
                           name, LIST_FIRST(&host->tenants)->allocation->id);
    return journal_swap(op->ledger, CHANGE_HOST, host, NULL, op->status) &&
           operation_log(op, (struct log_event){.action = "remove_host", .host = name});
}

bool ledger_remove_host(struct ledger *ledger, const struct call *call, const char *name,
                        struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) && operation_end(&op, remove_host(&op, name));
}

static bool uncordon_device(struct operation *op, const struct host *copy, struct device *device)
{
    if (!device->cordoned && !device->failures)
        return true;
    device->cordoned = false;
    device->cordon_reason = NULL;
    device->failures = 0;
    device->failed_at_ms = 0;
    return operation_log(
        op, (struct log_event){.action = "uncordon", .host = copy->name, .detail = device->id});
}

static bool mark_devices(struct operation *op, struct host *copy, const struct names *ids,
                         bool cordoned)
{
    for (size_t i = 0; i < ids->count; i++) {
        struct device *device = operation_device(op, copy, ids->items[i]);
        if (!device || !(cordoned ? host_edit_cordon(op, copy, device, op->call->reason)
                                  : uncordon_device(op, copy, device)))
            return false;
    }
    return true;
}

static bool mark_host(struct operation *op, struct host *copy, bool cordoned)
{
    const char *reason = cordoned ? op->call->reason : NULL;
    bool is_so = cordoned ? copy->cordoned && (!reason || text_equal(reason, copy->cordon_reason))
                          : !copy->cordoned && !copy->unreconciled;
    if (is_so)
        return true;
    copy->cordoned = cordoned;
    copy->cordon_reason = arena_text(&copy->arena, reason);
    copy->unreconciled &= cordoned;
    return operation_log(
        op, (struct log_event){.action = cordoned ? "cordon" : "uncordon", .host = copy->name});
}

static bool cordon(struct operation *op, const char *name, const struct names *devices,
                   bool cordoned)
{
    const struct host *host = operation_host(op, name);
    struct host *copy = host ? host_edit_begin(op, host) : NULL;
    if (!copy)
        return false;
    bool marked = devices && devices->count ? mark_devices(op, copy, devices, cordoned)
                                            : mark_host(op, copy, cordoned);
    return host_edit_end(op, copy, marked) && host_edit_prune(op, name);
}

bool ledger_cordon(struct ledger *ledger, const struct call *call, const char *name,
                   const struct names *devices, bool cordoned, struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, cordon(&op, name, devices, cordoned));
}

static bool has_labels(const struct host *host, const struct labels *selector)
{
    for (size_t i = 0; i < selector->count; i++)
        if (!host_has_label(host, &selector->items[i]))
            return false;
    return true;
}

static bool cordon_matching(struct operation *op, const struct labels *selector, bool cordoned,
                            struct arena *arena, struct names *hosts)
{
    if (selector->count == 0)
        return status_fail(op->status, STATUS_INVALID, "labels: name at least one");
    if (!labels_check(selector, "labels", op->status))
        return false;
    size_t first = hosts->count;
    for (const struct host *host = fleet_host_after(op->fleet, NULL); host;
         host = fleet_next_host(host))
        if (has_labels(host, selector))
            names_add(hosts, arena, host->name);
    bool done = operation_got_memory(op, arena);
    for (size_t i = first; done && i < hosts->count; i++)
        done = cordon(op, hosts->items[i], NULL, cordoned);
    return done;
}

bool ledger_cordon_matching(struct ledger *ledger, const struct call *call,
                            const struct labels *selector, bool cordoned, struct arena *arena,
                            struct names *hosts, struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, cordon_matching(&op, selector, cordoned, arena, hosts));
}

static bool set_settings(struct operation *op, const char *name,
                         const struct host_settings *settings)
{
    const struct host *host = operation_host(op, name);
    struct host *copy = host ? host_edit_begin(op, host) : NULL;
    if (!copy)
        return false;
    host_set_settings(copy, settings);
    if (!host_edit_end(op, copy, true))
        return false;
    if (fleet_find_host(op->fleet, name) == host)
        return true;
    return operation_log(op, (struct log_event){.action = "settings", .host = name}) &&
           waiting_promote(op, name);
}

bool ledger_set_settings(struct ledger *ledger, const struct call *call, const char *name,
                         const struct host_settings *settings, struct status *status)
{
    struct operation op;
    return operation_begin(&op, ledger, call, status) &&
           operation_end(&op, set_settings(&op, name, settings));
}
