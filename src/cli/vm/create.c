/* Book, define, start; and undo in the reverse order.
 *
 * Two rules keep a VM from losing its booking to a rival command. Whoever defines a VM then gives
 * its booking a new generation. And whoever releases a booking does so for a generation that was
 * read before the VM was seen to be absent. */
#include "cli/display.h"
#include "cli/session.h"
#include "cli/vm/actions.h"
#include "cli/vm/booking.h"
#include "cli/vm/devices.h"
#include "cli/vm/reach.h"

struct creation {
    struct vm_job *job;
    struct vm wanted; /* as the file has it */
    struct vm vm;     /* as the host has it */
    struct request *request;
    struct names lasting_hosts; /* those that the request goes on naming */
    const char *host;           /* NULL while it is for Berth to choose */
    struct vm_link *link;
    const struct allocation *booked;
    const struct request *bare; /* of a booking without cards, to which this command added them */
    struct placement added;     /* the cards that this command has given to a VM that existed */
    bool has_booked, has_defined;
    bool has_checked_name; /* on its host, before it was booked */
    bool is_foreign;       /* the host has another VM of this name */
};

static bool agrees(struct invocation *call, const char *flag, int64_t asked, int64_t defined,
                   const char *amount)
{
    return asked == defined || (!asked && !flag_given(call, flag)) ||
           verb_misuse(call, "--%s: the VM's definition says %s; change it there", flag, amount);
}

static bool make_request(struct creation *creation)
{
    struct vm_job *job = creation->job;
    struct invocation *call = job->call;
    const struct guest *guest = &creation->wanted.guest;
    struct request *request = creation->request = vm_request_of_flags(job);
    if (!request ||
        !agrees(call, "cpus", request->cpu_milli, guest->cpu_milli,
                text_thousandths(guest->cpu_milli).text) ||
        !agrees(call, "memory", request->memory_mib, guest->memory_mib,
                display_exact_size(call, guest->memory_mib)))
        return false;
    if (request->instances != 1)
        return verb_misuse(call,
                           "--instances: a definition is of one VM; create each from its own");
    if (request->ttl_seconds)
        return verb_misuse(call, "--ttl: a VM's allocation must not lapse");
    if (request->owner && !text_equal(request->owner, job->platform->owner))
        return verb_misuse(call, "--owner: is %s for this VM", job->platform->owner);
    if (flag_given(call, "wait") && !request->queue)
        return verb_misuse(call, "--wait: needs --queue");
    job->may_queue = request->queue;
    request->cpu_milli = guest->cpu_milli;
    request->memory_mib = guest->memory_mib;
    request->owner = job->platform->owner;
    return true;
}

static bool check_booked_host(struct creation *creation)
{
    const struct vm_job *job = creation->job;
    const char *booked = job->booking ? job->booking->placements.items->host_name : NULL;
    creation->host = creation->host ? creation->host : booked;
    return !booked || text_equal(creation->host, booked) ||
           status_fail(&job->call->status, STATUS_ID_CONFLICT, "%s is booked on %s, not %s",
                       job->id, booked, creation->host);
}

/* One host says where the VM starts out, and several say where it may ever be. */
static bool find_host(struct creation *creation)
{
    struct vm_job *job = creation->job;
    const struct names *named = &creation->request->hosts;
    if (!vm_reach_is_known(job))
        return false;
    creation->host = job->given          ? job->given->host
                     : named->count == 1 ? named->items[0]
                                         : creation->wanted.machine;
    if (creation->host && named->count && !names_contain(named, creation->host))
        return verb_misuse(job->call, "--host: does not include %s", creation->host);
    if (named->count > 1)
        creation->lasting_hosts = *named;
    return check_booked_host(creation);
}

static bool check_unlisted(struct creation *creation, const struct host *host, const char *device)
{
    struct invocation *call = creation->job->call;
    struct guest guest = creation->wanted.guest;
    if (creation->request->entry_count && host->device_count) /* it will have a listed card */
        guest.mdev_uuids = (struct names){&host->devices->id, 1};
    if (!names_contain(&guest.pci_addresses, device) ||
        !guest_device_is_foreign(host, &guest, device))
        return status_fail(&call->status, STATUS_NOT_FOUND,
                           "%s has the device %s, which may be a card, but is none that %s lists; "
                           "remove it, and ask for cards with flags",
                           creation->job->id, device, host->name);
    vm_note(display_format(call, "%s is no card of %s, so it is not booked", device, host->name));
    return true;
}

static bool pin_card(struct creation *creation, const struct device *card, size_t asked_count)
{
    struct invocation *call = creation->job->call;
    struct request *request = creation->request;
    for (size_t i = 0; i < request->entry_count; i++) {
        const struct entry *entry = &request->entries[i];
        if (i >= asked_count
                ? names_contain(&entry->ids, card->id)
                : entry->ids.count == (size_t)entry->count && entry_matches(entry, card))
            return true;
    }
    if (card->sharing != SHARING_EXCLUSIVE)
        return status_fail(&call->status, STATUS_INVALID,
                           "%s has the card %s, which is shared (%s); remove it, and ask for cards "
                           "with flags",
                           creation->job->id, card->id, sharing_names[card->sharing]);
    for (size_t i = 0; i < asked_count; i++)
        if (text_equal_nocase(request->entries[i].type, card->type))
            return status_fail(&call->status, STATUS_INVALID,
                               "%s has the card %s already; remove it from the definition to have "
                               "Berth choose, or ask for no %s to book that one",
                               creation->job->id, card->id, card->type);
    vm_note(display_format(call, "the definition has the card %s, so that very one is asked for",
                           card->id));
    struct entry *entry = request_add_entry(request);
    if (entry) {
        entry->type = card->type;
        names_add(&entry->ids, &request->arena, card->id);
    }
    return !request->arena.failed || status_no_memory(&call->status);
}

/* Asks by id for the cards that the definition has, but for those that an earlier run put there. */
static bool pin_cards(struct creation *creation)
{
    struct vm_job *job = creation->job;
    const struct names devices = vm_devices(job->call, &creation->wanted);
    size_t asked_count = creation->request->entry_count;
    for (size_t i = 0; i < creation->wanted.guest.unread.count; i++)
        vm_note(creation->wanted.guest.unread.items[i]);
    if (creation->wanted.guest.possible_addresses.count)
        return status_fail(&job->call->status, STATUS_INVALID,
                           "%s lets its platform choose among devices such as %s, which cannot be "
                           "booked; remove that, and ask for cards with flags",
                           job->id, creation->wanted.guest.possible_addresses.items[0]);
    if (devices.count && !creation->host)
        return status_fail(&job->call->status, STATUS_INVALID,
                           "%s has the host's device %s, so say which host with --connect or "
                           "--host, or remove it",
                           job->id, devices.items[0]);
    for (size_t i = 0; i < devices.count; i++) {
        const struct grant *held =
            job->booking ? vm_grant_of(job->booking->placements.items, devices.items[i]) : NULL;
        if (held && (size_t)held->entry < asked_count)
            continue;
        const struct host *host = vm_host(job, creation->host);
        if (!host)
            return false;
        const struct device *card = vm_card_of(host, devices.items[i]);
        if (card ? !pin_card(creation, card, asked_count)
                 : !check_unlisted(creation, host, devices.items[i]))
            return false;
    }
    return true;
}

static bool look(struct creation *creation)
{
    creation->link = vm_reach(creation->job, creation->host);
    return creation->link && vm_look(creation->job, creation->link, &creation->vm);
}

static bool refuse_namesake(struct creation *creation)
{
    creation->is_foreign = true;
    return status_fail(&creation->job->call->status, STATUS_ID_CONFLICT,
                       "%s has another VM called %s, which is left as it is", creation->host,
                       creation->job->id);
}

/* A rival books before it defines, so the books are read after the host. */
static bool check_name_is_free(struct creation *creation)
{
    struct vm_job *job = creation->job;
    if (!creation->host || job->booking)
        return true;
    if (!look(creation))
        return false;
    creation->has_checked_name = true;
    return !creation->vm.exists || job->platform->fills_existing ||
           (vm_booking_read(job) && (job->booking || refuse_namesake(creation)));
}

/* A VM that is made first and filled afterwards may have been adopted in between. */
static bool is_bare(const struct vm_job *job)
{
    return job->platform->fills_existing && job->booking && !job->booking->request->entry_count;
}

/* The server's advice is to release the booking, which would leave the VM without one. */
static bool explain_refusal(struct vm_job *job)
{
    if (job->call->status.code == STATUS_UNAVAILABLE)
        return vm_leave_unfinished(job);
    return job->booking && text_equal(job->booking->request->owner, job->platform->owner) &&
           session_forgive(job->call, STATUS_ID_CONFLICT) &&
           status_fail(&job->call->status, STATUS_ID_CONFLICT,
                       "%s is booked for another request, which berth show %s shows; give this VM "
                       "another name, or change that one with berth vm attach, detach or delete",
                       job->id, job->id);
}

/* The server judges whether it is a repeat, whatever hosts the booking names by now. */
static bool book(struct creation *creation)
{
    struct vm_job *job = creation->job;
    struct request *request = creation->request;
    for (int attempts = 0;;) {
        if (job->booking)
            request->hosts = job->booking->request->hosts;
        else if (creation->host)
            request->hosts = (struct names){&creation->host, 1};
        if (job->booking && job->platform->fills_existing && !request->project)
            request->project = job->booking->request->project; /* as it was adopted */
        creation->bare = is_bare(job) && request->entry_count ? job->booking->request : NULL;
        if (vm_booking_change(job, creation->bare ? "amend" : NULL, request))
            break;
        bool has_rival =
            !job->booking && !attempts++ && session_forgive(job->call, STATUS_ID_CONFLICT);
        if (!has_rival && !vm_booking_may_retry(job, &attempts))
            return explain_refusal(job);
        if (!vm_booking_read(job) || !check_booked_host(creation))
            return false;
    }
    if (job->queued && !vm_booking_await(job))
        return false;
    creation->booked = job->booking;
    creation->has_booked = job->is_booking_new || creation->bare;
    creation->host = job->booking->placements.items->host_name;
    return vm_booking_check_active(job);
}

/* Without a card or an identity to go by, a VM that may be older than its booking is another. */
static bool take_existing(struct creation *creation)
{
    const struct placement *placement = creation->booked->placements.items;
    const char *identity = creation->wanted.identity;
    bool is_same =
        identity ? text_equal(identity, creation->vm.identity)
                 : placement->grant_count || !creation->has_booked || creation->has_checked_name;
    return (is_same && !vm_first_lacking(&creation->vm, placement)) || refuse_namesake(creation);
}

static bool fill(struct creation *creation, const struct vm_fitting *fitting)
{
    struct vm_job *job = creation->job;
    struct placement *added = &creation->added;
    *added = vm_placement_without(job->call, fitting->placement, &(struct placement){0});
    size_t count = added->grant_count;
    added->grant_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!vm_has_grant(&creation->vm, &added->grants[i]))
            added->grants[added->grant_count++] = added->grants[i];
    return !creation->added.grant_count || vm_refit(job, creation->link, &creation->vm, fitting);
}

static bool define(struct creation *creation)
{
    struct vm_job *job = creation->job;
    struct vm_fitting fitting;
    if (!look(creation))
        return false;
    if (creation->vm.exists && !job->platform->fills_existing)
        return take_existing(creation);
    if (creation->vm.exists && !text_equal(creation->vm.identity, creation->wanted.identity))
        return refuse_namesake(creation);
    if (!vm_fit(creation->link, &creation->wanted, NULL, creation->booked->placements.items,
                &fitting))
        return false;
    if (creation->vm.exists)
        return fill(creation, &fitting);
    struct vm made = creation->wanted;
    creation->has_defined = job->platform->define(creation->link, &made, &fitting);
    if (creation->has_defined) {
        creation->wanted.identity = made.identity;
        return look(creation) &&
               (creation->vm.exists || status_fail(&job->call->status, STATUS_STATE_CHANGED,
                                                   "%s was undefined meanwhile", job->id));
    }
    const struct status refusal = job->call->status;
    if (refusal.code == STATUS_UNAVAILABLE || !look(creation))
        return false;
    job->call->status = refusal;
    return creation->vm.exists && take_existing(creation); /* a rival was quicker */
}

static bool check_still_booked(struct creation *creation)
{
    struct vm_job *job = creation->job;
    const struct placement *booked = creation->booked->placements.items;
    const struct placement *now = job->booking ? job->booking->placements.items : NULL;
    return (now && now->host == booked->host &&
            !vm_placement_without(job->call, booked, now).grant_count) ||
           status_fail(&job->call->status, STATUS_STATE_CHANGED,
                       "the allocation of %s was %s meanwhile", job->id,
                       now ? "changed" : "released");
}

static bool set_hosts(struct vm_job *job, struct names hosts)
{
    struct request request = *job->booking->request;
    request.hosts = hosts;
    return vm_booking_change(job, "amend", &request);
}

/* Frees the booking to move, which gives it its new generation. So it is tied first if it is not.
 */
static bool seal(struct creation *creation)
{
    struct vm_job *job = creation->job;
    const struct names lasting = creation->lasting_hosts, only = {&creation->host, 1};
    bool has_changed = creation->has_defined || creation->added.grant_count;
    for (int attempts = 0; vm_booking_read(job) && check_still_booked(creation);) {
        bool is_tied = !names_equal(&job->booking->request->hosts, &lasting);
        if ((!is_tied && !has_changed) || job->booking->state != ALLOCATION_ACTIVE)
            return true;
        if ((is_tied || set_hosts(job, only)) && set_hosts(job, lasting))
            return check_still_booked(creation);
        if (!session_forgive_absence(job->call) && !vm_booking_may_retry(job, &attempts))
            break;
    }
    return false;
}

static bool undo_definition(struct creation *creation)
{
    struct vm_job *job = creation->job;
    struct vm *vm = &creation->vm;
    struct vm_fitting fitting;
    if (!creation->has_defined && !creation->added.grant_count)
        return true;
    if (!look(creation))
        return false;
    if (!vm->exists)
        return true;
    if (creation->has_defined)
        return vm->is_running || !text_equal(vm->identity, creation->wanted.identity) ||
               job->platform->undefine(creation->link, vm, false);
    const struct placement rest =
        vm_placement_without(job->call, creation->booked->placements.items, &creation->added);
    return vm_fit(creation->link, vm, &creation->added, &rest, &fitting) &&
           vm_refit(job, creation->link, vm, &fitting);
}

static bool needs_booking(const struct creation *creation)
{
    const struct placement *placement = creation->booked->placements.items;
    bool is_holder = /* with no card to tell by, a rival has sealed it */
        !placement->grant_count && creation->is_foreign &&
        creation->job->booking->generation != creation->booked->generation;
    for (size_t i = 0; i < placement->grant_count; i++)
        is_holder |= vm_has_grant(&creation->vm, &placement->grants[i]);
    return creation->vm.exists &&
           (is_holder || (!creation->is_foreign && !creation->job->platform->fills_existing));
}

static const char *undo(void *context)
{
    struct creation *creation = context;
    struct vm_job *job = creation->job;
    if (!undo_definition(creation))
        return NULL;
    for (int attempts = 0; vm_booking_read(job);) {
        if (!job->booking)
            return "nothing is booked";
        if (!creation->has_booked || job->booking->created_ms != creation->booked->created_ms)
            return creation->is_foreign
                       ? "the allocation is not this command's and stays; berth release frees it"
                       : "its allocation is not this command's and stays; berth vm delete frees it";
        if (creation->link && !look(creation))
            break;
        if (creation->link ? needs_booking(creation)
                           : job->booking->generation != creation->booked->generation)
            return "it is in use by now, and stays booked";
        if (creation->bare ? vm_booking_change(job, "amend", creation->bare)
                           : vm_booking_release(job))
            return job->platform->fills_existing
                       ? "its cards are free again"
                       : "nothing is left of it, and its cards are free again";
        if (!vm_booking_may_retry(job, &attempts))
            break;
    }
    return NULL;
}

bool vm_create(struct vm_job *job, const char *file)
{
    struct invocation *call = job->call;
    struct creation creation = {.job = job};
    if (!vm_reach_begin(job))
        return false;
    vm_reach_by_file(job, file);
    if (!job->platform->read(call, job->given, file, &creation.wanted))
        return false;
    job->id = creation.wanted.guest.name;
    if (!make_request(&creation) || !vm_booking_read(job) || !find_host(&creation) ||
        !check_name_is_free(&creation) || !pin_cards(&creation))
        return false;
    vm_catch_signals();
    if (!book(&creation))
        return false;
    if (!vm_may_go_on(call) || !define(&creation) || !seal(&creation) || !vm_may_go_on(call) ||
        (flag_given(call, "start") && !vm_start(job, creation.link, &creation.vm)))
        return vm_fail(job, undo, &creation);
    if (!creation.request->entry_count)
        vm_note("it has no card, since none was asked for; berth vm attach adds one");
    bool is_repeat = !creation.has_booked && !creation.has_defined && !creation.added.grant_count;
    return vm_describe(job, &creation.vm, is_repeat ? ", and its definition is as it was" : "");
}
