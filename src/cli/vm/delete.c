/* Stop, undefine, release. The release is for the generation that was read before the host. */
#include "cli/display.h"
#include "cli/vm/actions.h"
#include "cli/vm/booking.h"
#include "cli/vm/devices.h"
#include "cli/vm/reach.h"

static bool remove_from(struct vm_job *job, struct vm_link *link, struct vm *vm)
{
    return vm_may_go_on(job->call) && vm_shut_down(job, link, vm, true) &&
           (!vm->exists || job->platform->undefine(link, vm, true));
}

/* A move may have left it on two hosts. A namesake at the destination is not the VM. */
static bool remove_everywhere(struct vm_job *job, bool *was_found)
{
    const struct placement *home = job->booking->placements.items;
    const struct placement *next = job->booking->destination.items;
    struct vm_link *source = vm_reach(job, home->host_name), *destination = NULL;
    struct vm vm, copy = {0};
    if (!source || !vm_look(job, source, &vm) || !vm_check_is_holder(job, &vm))
        return false;
    if (job->booking->destination.count) {
        destination = vm_reach(job, next->host_name);
        if (!destination || !vm_look(job, destination, &copy))
            return false;
    }
    bool is_copy = copy.exists && (vm.exists ? text_equal(copy.identity, vm.identity)
                                             : !vm_first_lacking(&copy, next));
    *was_found |= vm.exists || is_copy;
    return (!is_copy || remove_from(job, destination, &copy)) && remove_from(job, source, &vm);
}

static bool check_is_gone(struct vm_job *job)
{
    struct vm vm = {0};
    if (job->given && !vm_look(job, job->given, &vm))
        return false;
    return !vm.exists || (job->platform->fills_existing && !vm_devices(job->call, &vm).count) ||
           status_fail(&job->call->status, STATUS_NOT_FOUND,
                       "%s has no allocation, so it is not Berth's to delete; adopt it first",
                       job->id);
}

static bool tell(const struct vm_job *job, const char *line)
{
    say("%s", job->call->json ? "{}" : line);
    return true;
}

/* Its platform may have moved it to another host, where it is as it was. */
static const char *outcome_of(const struct vm_job *job, bool was_found)
{
    if (!was_found)
        return display_format(job->call, "Released the cards of %s, which is not on their host.",
                              job->id);
    return display_format(job->call, "%s %s, and released its cards.",
                          job->platform->fills_existing ? "Emptied" : "Deleted", job->id);
}

bool vm_delete(struct vm_job *job, const char *name)
{
    struct invocation *call = job->call;
    if (!vm_reach_named(job, name))
        return false;
    vm_catch_signals();
    bool was_found = false;
    for (int attempts = 0; vm_booking_read(job);) {
        if (!job->booking)
            return check_is_gone(job) &&
                   tell(job,
                        display_format(call, "%s is not booked, so there is nothing to delete.",
                                       job->id));
        if (!vm_reach_is_of_booking(job) || !remove_everywhere(job, &was_found))
            break;
        if (vm_booking_release(job))
            return tell(job, outcome_of(job, was_found));
        if (!vm_booking_may_retry(job, &attempts))
            break;
    }
    return call->status.code == STATUS_UNAVAILABLE && vm_leave_unfinished(job);
}
