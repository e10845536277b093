#include "cli/vm/booking.h"

#include <string.h>

#include "cli/describe.h"
#include "cli/request_flags.h"
#include "cli/session.h"
#include "cli/turn.h"
#include "cli/vm/devices.h"
#include "model/limits.h"
#include "wire/record_json.h"

struct host *vm_host(struct vm_job *job, const char *name)
{
    for (const struct vm_records *record = job->records; record; record = record->next)
        if (record->host && text_equal(record->host->name, name))
            return record->host;
    struct invocation *call = job->call;
    struct json answer;
    struct host_settings settings;
    if (!session_ask(call, "GET", client_path(call->arena, "/v1/hosts/%s", name), &answer) ||
        !vm_keep(job, (struct vm_records){.host = wire_read_served_host(answer)}))
        return NULL;
    struct host *host = job->records->host;
    if (wire_read_settings(json_get(answer, "settings"), call->arena, &settings))
        host_set_settings(host, &settings);
    return session_understood(call) ? host : NULL;
}

static bool find_devices(struct vm_job *job, const struct placements *placements)
{
    for (size_t i = 0; i < placements->count; i++) {
        struct placement *placement = &placements->items[i];
        placement->host = vm_host(job, placement->host_name);
        if (!placement->host)
            return false;
        for (size_t j = 0; j < placement->grant_count; j++)
            placement->grants[j].device =
                host_find_device(placement->host, placement->grants[j].device_id);
    }
    return true;
}

static bool take_answer(struct vm_job *job, struct json answer)
{
    job->document = session_keep(job->call, answer);
    if (!job->document ||
        !vm_keep(job, (struct vm_records){.allocation = wire_read_allocation(answer)}))
        return false;
    struct allocation *booking = job->records->allocation;
    job->queued = booking->state == ALLOCATION_QUEUED ? booking : NULL;
    if (job->queued)
        return job->may_queue ||
               status_fail(&job->call->status, STATUS_WRONG_STATE,
                           "%s is queued, and has no host yet; berth release takes it out of the "
                           "queue",
                           job->id);
    if (booking->placements.count != 1)
        return status_fail(&job->call->status, STATUS_ID_CONFLICT,
                           "%s is a batch of %zu instances, and so is no VM", job->id,
                           booking->placements.count);
    if (!find_devices(job, &booking->placements) || !find_devices(job, &booking->destination))
        return false;
    job->booking = booking;
    return true;
}

static const char *path_of(const struct vm_job *job, const char *step)
{
    struct arena *arena = job->call->arena;
    return step ? client_path(arena, "/v1/allocations/%s/%s", job->id, step)
                : client_path(arena, "/v1/allocations/%s", job->id);
}

bool vm_booking_read(struct vm_job *job)
{
    struct json answer;
    job->booking = job->queued = NULL;
    return session_ask(job->call, "GET", path_of(job, NULL), &answer)
               ? take_answer(job, answer)
               : session_forgive_absence(job->call);
}

bool vm_booking_find(struct vm_job *job)
{
    return vm_booking_read(job) &&
           (job->booking ||
            status_fail(&job->call->status, STATUS_NOT_FOUND,
                        "there is no allocation %s; berth adopt records a VM that has none",
                        job->id));
}

bool vm_booking_check_active(struct vm_job *job)
{
    return job->booking->state == ALLOCATION_ACTIVE ||
           status_fail(&job->call->status, STATUS_WRONG_STATE, "%s is %s, not active", job->id,
                       allocation_state_names[job->booking->state]);
}

bool vm_booking_require(struct vm_job *job)
{
    return vm_booking_find(job) && vm_booking_check_active(job);
}

static bool send_change(struct vm_job *job, const char *method, const char *step,
                        struct json *answer)
{
    job->call->session->if_match = job->booking ? job->booking->generation : 0;
    return session_change(job->call, method, path_of(job, step), answer);
}

bool vm_booking_change(struct vm_job *job, const char *step, const struct request *request)
{
    struct json answer;
    if (request && request->arena.failed)
        return status_no_memory(&job->call->status);
    if (request)
        wire_write_request(session_body(job->call), NULL, request);
    if (!send_change(job, step ? "POST" : "PUT", step, &answer))
        return false;
    job->is_booking_new = job->call->session->http_status == 201;
    return take_answer(job, answer);
}

/* Nobody would make the VM, so the request must not stay to get cards. One that has got them
 * meanwhile may be a rival's, which waited for the same VM. */
static const char *leave_queue(void *context)
{
    struct vm_job *job = context;
    struct json answer;
    job->call->session->if_match = job->queued->generation;
    if (session_change(job->call, "DELETE", path_of(job, NULL), &answer) ||
        session_forgive_absence(job->call))
        return "it has left the queue";
    return session_forgive(job->call, STATUS_STALE_GENERATION)
               ? "its allocation has changed and stays; repeat the command, or free it with berth "
                 "release"
               : NULL;
}

bool vm_booking_await(struct vm_job *job)
{
    struct invocation *call = job->call;
    const struct patience patience = {"Ctrl-C takes it out of the queue.",
                                      flag_given(call, "wait") ? amount_max(job->wait_ms, 1) : 0,
                                      vm_is_interrupted};
    struct json answer = call->session->answer;
    if (!turn_await(call, &patience, &answer))
        return call->status.code != STATUS_NOT_FOUND && vm_fail(job, leave_queue, job);
    job->is_booking_new = true;
    return take_answer(job, answer) || vm_leave_unfinished(job);
}

bool vm_booking_release(struct vm_job *job)
{
    struct json answer;
    return send_change(job, "DELETE", NULL, &answer) || session_forgive_absence(job->call);
}

bool vm_booking_may_retry(struct vm_job *job, int *attempts)
{
    return ++*attempts < VM_ATTEMPTS && session_forgive(job->call, STATUS_STALE_GENERATION);
}

bool vm_check_is_holder(struct vm_job *job, const struct vm *vm)
{
    const struct placement *home = job->booking->placements.items;
    bool can_tell = vm->exists && home->grant_count && !job->platform->fills_existing;
    for (size_t i = 0; i < home->grant_count; i++)
        can_tell &= home->grants[i].device && !vm_has_grant(vm, &home->grants[i]);
    return !can_tell ||
           status_fail(
               &job->call->status, STATUS_ID_CONFLICT,
               "the VM called %s on %s has none of that allocation's cards, so it may be "
               "another and is left as it is; berth release frees the allocation, and berth "
               "adopt records the VM",
               job->id, home->host_name);
}

struct request *vm_request_of_flags(struct vm_job *job)
{
    struct invocation *call = job->call;
    struct json_writer writer = {0};
    const char *text =
        request_flags_write(call, "{}", &writer) ? json_writer_text(&writer, &call->status) : NULL;
    struct request *request = text ? wire_parse_request(text, writer.size, &call->status) : NULL;
    json_writer_clear(&writer);
    if (!request || !vm_keep(job, (struct vm_records){.request = request}))
        return NULL;
    for (size_t i = 0; i < request->entry_count; i++) {
        enum sharing sharing = request->entries[i].sharing;
        if (sharing != SHARING_EXCLUSIVE && sharing != SHARING_VGPU) {
            verb_misuse(call, "a virtual machine takes a whole device or a vGPU, not a %s share",
                        sharing_names[sharing]);
            return NULL;
        }
    }
    return request;
}

bool vm_describe(struct vm_job *job, const struct vm *vm, const char *remark)
{
    struct invocation *call = job->call;
    struct json_document document;
    struct json allocation =
        json_parse(&document, job->document, strlen(job->document), JSON_LENIENT, &call->status);
    if (!call->json)
        say("%s is %s on %s%s.", job->id, vm->is_running ? "running" : "defined",
            job->booking->placements.items->host_name, remark);
    bool is_printed =
        json_ok(allocation) && (call->json ? session_print_json(call, allocation)
                                           : putchar('\n') && describe_holdings(call, allocation));
    json_close(&document);
    return is_printed;
}
