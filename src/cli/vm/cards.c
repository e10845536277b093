/* Adding and removing cards. One is booked before the VM gets it, and freed after it has gone. */
#include "cli/display.h"
#include "cli/vm/actions.h"
#include "cli/vm/booking.h"
#include "cli/vm/devices.h"
#include "cli/vm/reach.h"
#include "system/uuid.h"

struct change {
    struct vm_job *job;
    struct vm_link *link;
    struct vm vm;
    struct placement cards; /* those that come or go */
    bool has_booked;
};

static bool begin(struct change *change, const char *name)
{
    struct vm_job *job = change->job;
    if (!vm_reach_named(job, name) || !vm_booking_require(job) || !vm_reach_is_of_booking(job))
        return false;
    change->link = vm_reach(job, job->booking->placements.items->host_name);
    vm_catch_signals();
    return change->link && vm_look(job, change->link, &change->vm) &&
           (change->vm.exists ||
            status_fail(&job->call->status, STATUS_NOT_FOUND, "%s has no VM called %s",
                        change->link->host, job->id));
}

/* The booking's request for the kept cards alone, by id if `is_exact`, and for the added entries.
 */
static struct request *rewrite(struct vm_job *job, const struct placement *kept,
                               const struct request *added, bool is_exact)
{
    const struct request *old = job->booking->request;
    struct request *request = request_clone(old);
    if (!vm_keep(job, (struct vm_records){.request = request}))
        return NULL;
    request->entries = NULL;
    request->entry_count = 0;
    request->share_cards |= added && added->share_cards;
    for (size_t i = 0; i < old->entry_count + (added ? added->entry_count : 0); i++) {
        bool is_old = i < old->entry_count;
        struct entry entry = is_old ? old->entries[i] : added->entries[i - old->entry_count];
        struct names ids = {0};
        int32_t count = 0;
        for (size_t j = 0; j < kept->grant_count; j++) {
            const struct grant *grant = &kept->grants[j];
            if ((size_t)grant->entry != i)
                continue;
            count++;
            names_add(&ids, &request->arena, grant->device_id);
            if (grant->sharing == SHARING_VGPU)
                names_add(&ids, &request->arena,
                          grant->vgpu_uuid ? grant->vgpu_uuid : grant->vgpu_function);
        }
        if (is_old) {
            entry.count = count;
            entry.ids = is_exact ? ids : entry.ids;
        }
        struct entry *slot = entry.count ? request_add_entry(request) : NULL;
        if (slot)
            *slot = entry;
    }
    return request;
}

/* Left to itself, the server might exchange a card that the VM is using for one that suits better.
 * So the kept ones are asked for by id first, and as before once nothing else is left to choose. */
static bool amend(struct vm_job *job, const struct placement *kept, const struct request *added)
{
    const struct request *exact = rewrite(job, kept, added, true);
    const struct request *lasting = exact ? rewrite(job, kept, added, false) : NULL;
    return lasting && vm_booking_change(job, "amend", exact) &&
           vm_booking_change(job, "amend", lasting);
}

static bool take_out(struct change *change)
{
    struct vm_job *job = change->job;
    struct vm_fitting fitting;
    struct placement rest =
        vm_placement_without(job->call, job->booking->placements.items, &change->cards);
    return vm_fit(change->link, &change->vm, &change->cards, &rest, &fitting) &&
           (!vm_first_surplus(&change->vm, &fitting) ||
            vm_refit(job, change->link, &change->vm, &fitting));
}

/* An agent that follows the host may have freed them already. */
static bool set_free(struct change *change)
{
    struct vm_job *job = change->job;
    for (int attempts = 0; vm_booking_require(job);) {
        const struct placement *held = job->booking->placements.items;
        struct placement rest = vm_placement_without(job->call, held, &change->cards);
        if (rest.grant_count == held->grant_count || amend(job, &rest, NULL))
            return true;
        if (!vm_booking_may_retry(job, &attempts))
            break;
    }
    return false;
}

static const char *undo_attach(void *context)
{
    struct change *change = context;
    struct vm_job *job = change->job;
    if (!vm_booking_require(job) || !vm_look(job, change->link, &change->vm) || !take_out(change))
        return NULL;
    if (!change->has_booked)
        return "the card was booked before and stays so; berth vm detach frees it";
    return set_free(change) ? "its cards are as they were" : NULL;
}

/* Whether an earlier run has booked what is asked for, and was cut off before the VM had it all. */
static bool find_unfinished(struct change *change, const struct request *asked)
{
    const struct request *booked = change->job->booking->request;
    const struct placement *held = change->job->booking->placements.items;
    if (booked->entry_count < asked->entry_count)
        return false;
    size_t first = booked->entry_count - asked->entry_count;
    for (size_t i = 0; i < asked->entry_count; i++)
        if (!digest_equal(record_digest(&entry_record, &booked->entries[first + i]),
                          record_digest(&entry_record, &asked->entries[i])))
            return false;
    change->cards = vm_placement_without(change->job->call, held, &(struct placement){0});
    size_t count = 0;
    for (size_t i = 0; i < change->cards.grant_count; i++)
        if ((size_t)held->grants[i].entry >= first)
            change->cards.grants[count++] = held->grants[i];
    change->cards.grant_count = count;
    for (size_t i = 0; i < change->vm.partial.count; i++)
        if (vm_grant_of(&change->cards, change->vm.partial.items[i]))
            return true;
    return vm_first_lacking(&change->vm, &change->cards) != NULL;
}

static bool book(struct change *change, const struct request *asked)
{
    struct vm_job *job = change->job;
    const struct placement *before = job->booking->placements.items;
    for (size_t i = 0; change->vm.is_running && i < asked->entry_count; i++)
        if (asked->entries[i].sharing == SHARING_VGPU)
            return status_fail(&job->call->status, STATUS_WRONG_STATE,
                               "a vGPU is made when its VM starts, so shut %s down first", job->id);
    if (find_unfinished(change, asked))
        return true;
    if (!amend(job, before, asked))
        return false;
    change->has_booked = true;
    change->cards = vm_placement_without(job->call, job->booking->placements.items, before);
    return true;
}

static bool put_in(struct change *change)
{
    struct vm_job *job = change->job;
    struct vm_fitting fitting;
    if (!vm_may_go_on(job->call) ||
        !vm_fit(change->link, &change->vm, NULL, job->booking->placements.items, &fitting) ||
        !vm_refit(job, change->link, &change->vm, &fitting) || !vm_booking_require(job))
        return false;
    return !vm_placement_without(job->call, &change->cards, job->booking->placements.items)
                .grant_count ||
           status_fail(&job->call->status, STATUS_STATE_CHANGED,
                       "the allocation of %s was changed meanwhile", job->id);
}

bool vm_attach(struct vm_job *job, const char *name)
{
    struct change change = {.job = job};
    const struct request *asked = vm_request_of_flags(job);
    if (!asked)
        return false;
    if (!asked->entry_count)
        return verb_misuse(job->call, "attach: say what with --gpus, --type or --device");
    if (!begin(&change, name) || !book(&change, asked))
        return false;
    return put_in(&change) ? vm_describe(job, &change.vm, "") : vm_fail(job, undo_attach, &change);
}

/* A card that has gone already is no fault, so that the command can be repeated. */
static bool add_named(struct change *change, const char *text)
{
    struct vm_job *job = change->job;
    struct invocation *call = job->call;
    const struct placement *held = job->booking->placements.items;
    char address[PCI_ADDRESS_SIZE];
    const char *name = pci_address_read(text, address) ? address : text;
    const struct grant *grant = vm_grant_of(held, name);
    const struct device *card = vm_card_of(held->host, name);
    if (!grant && !card && !uuid_is_canonical(name)) /* a vGPU's is forgotten once it is free */
        return status_fail(&call->status, STATUS_NOT_FOUND, "%s has no device %s", held->host_name,
                           text);
    if (!grant && vm_has_grant(&change->vm, &(struct grant){name, .device = (struct device *)card}))
        return status_fail(&call->status, STATUS_WRONG_STATE,
                           "%s has %s without an allocation; berth adopt records that", job->id,
                           text);
    if (!grant) {
        vm_note(display_format(call, "%s does not have %s", job->id, text));
        return true;
    }
    struct placement *cards = &change->cards;
    bool is_one_vgpu = !card || text_equal(grant->vgpu_function, name);
    for (size_t i = 0; i < held->grant_count; i++) {
        if (&held->grants[i] != grant && (is_one_vgpu || held->grants[i].device != card))
            continue; /* a card stands for all its vGPUs */
        cards->grants = arena_grow(call->arena, cards->grants, cards->grant_count, sizeof *grant);
        if (!cards->grants)
            return status_no_memory(&call->status);
        cards->grants[cards->grant_count++] = held->grants[i];
    }
    return true;
}

bool vm_detach(struct vm_job *job, const char *name)
{
    struct change change = {.job = job};
    if (!begin(&change, name))
        return false;
    change.cards.host = job->booking->placements.items->host;
    for (size_t i = 2; verb_operand(job->call, i); i++)
        if (!add_named(&change, verb_operand(job->call, i)))
            return false;
    if (!take_out(&change) || !set_free(&change))
        return (job->call->status.code == STATUS_UNAVAILABLE ||
                job->call->status.code == STATUS_IN_USE) &&
               vm_leave_unfinished(job);
    return vm_describe(job, &change.vm, "");
}
