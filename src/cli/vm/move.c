/* A cold move: book, mark, shut down, carry, start, unmark, undefine, confirm.
 *
 * Both ends are booked throughout. Each step follows from what the two hosts have, and the mark
 * remembers that the VM ran, so a move that was cut off goes on where it was. */
#include "cli/display.h"
#include "cli/session.h"
#include "cli/vm/actions.h"
#include "cli/vm/booking.h"
#include "cli/vm/devices.h"
#include "cli/vm/reach.h"

struct end {
    const struct placement *placement;
    struct vm_link *link;
    struct vm vm;
};

struct move {
    struct vm_job *job;
    struct end from, to;
    bool has_booked;
    bool must_run;
};

static bool look(struct move *move, struct end *end)
{
    end->link = vm_reach(move->job, end->placement->host_name);
    return end->link && vm_look(move->job, end->link, &end->vm);
}

static bool set_mark(struct move *move, struct end *end, bool is_marked)
{
    return end->vm.is_marked == is_marked ||
           (move->job->platform->mark(end->link, &end->vm, is_marked) && look(move, end));
}

/* On another host, the address of a device that Berth did not choose is that of anything. */
static bool check_movable(struct move *move)
{
    struct vm_job *job = move->job;
    const struct end *from = &move->from;
    const struct guest *guest = &from->vm.guest;
    const struct names devices = vm_devices(job->call, &from->vm);
    for (size_t i = 0; i < devices.count; i++)
        if (!vm_grant_of(from->placement, devices.items[i]) ||
            names_contain_unsettled(&guest->plain_addresses, devices.items[i]))
            return status_fail(&job->call->status, STATUS_WRONG_STATE,
                               "%s cannot move: Berth cannot replace its device %s on another host",
                               job->id, devices.items[i]);
    for (size_t i = 0; i < guest->unread.count; i++)
        vm_note(guest->unread.items[i]);
    return !job->platform->check_movable || job->platform->check_movable(from->link, &from->vm);
}

static bool check_source(struct move *move)
{
    struct vm_job *job = move->job;
    if (!look(move, &move->from))
        return false;
    if (move->from.vm.exists)
        return check_movable(move) && vm_check_is_holder(job, &move->from.vm);
    return job->booking->state == ALLOCATION_MOVING ||
           status_fail(&job->call->status, STATUS_NOT_FOUND, "%s has no VM called %s",
                       move->from.link->host, job->id);
}

/* The server takes this for a repeat if a move to one of these hosts is under way. */
static bool book(struct move *move, const struct names *hosts)
{
    struct vm_job *job = move->job;
    move->has_booked = job->booking->state != ALLOCATION_MOVING;
    if (move->has_booked && !set_mark(move, &move->from, false)) /* of a move that was aborted */
        return false;
    struct json_writer *body = session_body(job->call);
    json_begin_object(body, NULL);
    json_offer_names(body, "hosts", hosts);
    json_end_object(body);
    if (!vm_booking_change(job, "move", NULL))
        return false;
    move->to.placement = job->booking->destination.items;
    return true;
}

static bool check_destination(struct move *move)
{
    struct vm_job *job = move->job;
    struct status *status = &job->call->status;
    const struct vm *vm = &move->from.vm, *copy = &move->to.vm;
    const char *from = move->from.placement->host_name, *to = move->to.placement->host_name;
    if (!look(move, &move->to) ||
        !launch_compose(job->call, job->platform->format, move->to.placement))
        return false;
    if (!copy->exists)
        return vm->exists || status_fail(status, STATUS_NOT_FOUND,
                                         "neither %s nor %s has a VM called %s", from, to, job->id);
    bool is_copy =
        vm->exists ? text_equal(vm->identity, copy->identity)
                   : job->platform->fills_existing || !vm_first_lacking(copy, move->to.placement);
    if (!is_copy)
        return status_fail(status, STATUS_ID_CONFLICT, "%s has another VM called %s", to, job->id);
    /* Taken for its own copy, the VM would be undefined. */
    if (vm->exists && text_equal(move->from.link->machine, move->to.link->machine))
        return status_fail(status, STATUS_INVALID, "the URIs of %s and %s both lead to %s", from,
                           to, move->to.link->machine);
    return !vm->is_running || !copy->is_running ||
           status_fail(status, STATUS_WRONG_STATE, "%s runs on both %s and %s; stop one", job->id,
                       from, to);
}

static const char *call_off(void *context)
{
    struct move *move = context;
    if (!move->has_booked)
        return "the move stays booked";
    return vm_booking_change(move->job, "abort", NULL) ? "the move is aborted" : NULL;
}

/* Gives the VM the cards of one end, on that end's host. `holder` is the end that has the VM. */
static bool bring(struct move *move, struct end *holder, struct end *end)
{
    struct vm_job *job = move->job;
    const struct end *other = end == &move->to ? &move->from : &move->to;
    struct vm_fitting fitting;
    if (holder == end && !vm_first_lacking(&end->vm, end->placement))
        return true;
    if (!vm_fit(end->link, &holder->vm, other->placement, end->placement, &fitting))
        return false;
    if (holder == end)
        return vm_refit(job, end->link, &end->vm, &fitting);
    return job->platform->carry(holder->link, end->link, &holder->vm, &fitting) && look(move, end);
}

static bool remove_at(struct move *move, struct end *end)
{
    struct vm_job *job = move->job;
    return look(move, end) && vm_power_off(job, end->link, &end->vm) &&
           (!end->vm.exists || job->platform->undefine(end->link, &end->vm, false));
}

/* Whether the books still give the VM that end, even if somebody has settled the move. */
static bool is_booked(const struct move *move, const struct end *end)
{
    const struct allocation *booking = move->job->booking;
    if (!booking)
        return false;
    bool is_ahead = end == &move->to && booking->state == ALLOCATION_MOVING;
    const struct placement *now = is_ahead ? booking->destination.items : booking->placements.items;
    return now->host == end->placement->host &&
           !vm_placement_without(move->job->call, end->placement, now).grant_count;
}

static bool check_still_booked(struct move *move)
{
    return vm_booking_read(move->job) &&
           (is_booked(move, &move->to) ||
            status_fail(&move->job->call->status, STATUS_STATE_CHANGED,
                        "the move of %s was called off meanwhile", move->job->id));
}

static bool go_forward(struct move *move)
{
    struct vm_job *job = move->job;
    struct invocation *call = job->call;
    struct end *from = &move->from, *to = &move->to;
    move->must_run = from->vm.is_running || from->vm.is_marked || to->vm.is_marked;
    if (to->vm.is_running)
        return true;
    if (from->vm.exists && (!vm_may_go_on(call) || !set_mark(move, from, move->must_run) ||
                            !vm_shut_down(job, from->link, &from->vm, flag_given(call, "force"))))
        return false;
    return vm_may_go_on(call) && check_still_booked(move) &&
           bring(move, from->vm.exists ? from : to, to) && vm_may_go_on(call) &&
           check_still_booked(move) && (!move->must_run || vm_start(job, to->link, &to->vm));
}

static const char *go_back(void *context)
{
    struct move *move = context;
    struct vm_job *job = move->job;
    struct invocation *call = job->call;
    struct end *from = &move->from, *to = &move->to;
    if (!vm_booking_read(job) || !look(move, from) || !look(move, to))
        return NULL;
    if (job->booking && !is_booked(move, from))
        return "its allocation has left the source meanwhile, so nothing is undone";
    if (to->vm.exists && from->vm.exists && !text_equal(to->vm.identity, from->vm.identity))
        to = NULL;
    if (!job->booking)
        return !to || !from->vm.exists || remove_at(move, to) ? "it has no allocation now" : NULL;
    if (to && !vm_power_off(job, to->link, &to->vm))
        return NULL;
    if (!bring(move, to && !from->vm.exists ? to : from, from) || (to && !remove_at(move, to)))
        return NULL;
    const char *state = "";
    if (move->must_run && !vm_start(job, from->link, &from->vm))
        state = display_format(call, ", where it does not start: %s", call->status.detail);
    if (!set_mark(move, from, false) || !vm_booking_read(job) ||
        (job->booking && job->booking->state == ALLOCATION_MOVING &&
         !vm_booking_change(job, "abort", NULL)))
        return NULL;
    return display_format(call, "the move is aborted, and it stays on %s%s", from->link->host,
                          state);
}

/* A source that somebody has started again is not stopped for this. */
static bool finish(struct move *move)
{
    struct vm_job *job = move->job;
    struct end *from = &move->from;
    if (!set_mark(move, &move->to, false) || !look(move, from))
        return false;
    if (from->vm.is_running)
        return status_fail(&job->call->status, STATUS_WRONG_STATE,
                           "%s has been started again on %s", job->id, from->link->host);
    if (!check_still_booked(move) || !remove_at(move, from))
        return false;
    for (int attempts = 0; !vm_booking_change(job, "confirm", NULL);)
        if (!vm_booking_may_retry(job, &attempts) || !check_still_booked(move))
            return false;
    return true;
}

static bool move_one(struct vm_job *job, const char *name, bool may_begin)
{
    struct invocation *call = job->call;
    struct move move = {.job = job};
    struct names hosts = {0};
    if (!flag_hosts(call, "to", &hosts) || !vm_reach_named(job, name) || !vm_booking_find(job))
        return false;
    bool is_moving = job->booking->state == ALLOCATION_MOVING;
    move.from.placement = job->booking->placements.items;
    if (job->given && !job->given->host && !vm_reach_is_of_booking(job))
        return false;
    if (!is_moving &&
        (!may_begin || names_contain_unsettled(&hosts, move.from.placement->host_name)))
        return look(&move, &move.from) &&
               (move.from.vm.exists ? vm_describe(job, &move.from.vm, " already")
                                    : check_source(&move));
    if (!check_source(&move) || !book(&move, &hosts))
        return false;
    if (!check_destination(&move))
        return vm_fail(job, call_off, &move);
    if (!go_forward(&move))
        return vm_fail(job, go_back, &move);
    if (!finish(&move))
        return call->status.code == STATUS_STATE_CHANGED ? vm_fail(job, go_back, &move)
                                                         : vm_leave_unfinished(job);
    return vm_describe(job, &move.to.vm,
                       display_format(call, ", and has left %s", move.from.link->host));
}

struct movers {
    struct invocation *call;
    struct names ids;
};

static void add_mover(void *context, struct json allocation)
{
    struct movers *movers = context;
    const char *from = flag_text(movers->call, "from");
    const char *owner = member_text(json_get(allocation, "request"), "owner");
    struct json home = json_items(json_get(allocation, "placements"));
    if (!json_step(&home) || (from && !text_equal(member_text(home, "host"), from)))
        return;
    const char *id = member_text(allocation, "id");
    for (const struct vm_platform *const *platform = movers->call->catalog->vm_platforms; *platform;
         platform++) {
        if (text_equal((*platform)->owner, owner)) {
            names_add(&movers->ids, movers->call->arena, id);
            return;
        }
    }
    vm_note(display_format(movers->call, "%s is moving too, but its owner runs no VMs", id));
}

/* One after another, and a failure does not stop the rest. With --json each prints its document. */
static bool move_all(const struct vm_job *model)
{
    struct invocation *call = model->call;
    struct movers movers = {.call = call};
    const char *path =
        client_query(call->arena, "/v1/allocations?state=moving", "host", flag_text(call, "from"));
    if (!session_walk(call, path, "allocations", add_mover, &movers))
        return false;
    if (!movers.ids.count && !call->json)
        say("No VM is moving.");
    size_t failures = 0;
    for (size_t i = 0; i < movers.ids.count; i++) {
        if (!vm_may_go_on(call))
            return false;
        if (i && !call->json)
            putchar('\n');
        struct vm_job job = *model;
        if (!move_one(&job, movers.ids.items[i], false)) {
            fflush(stdout);
            terminal_line(stderr, "berth: %s: %s", movers.ids.items[i], call->status.detail);
            session_forgive(call, call->status.code);
            failures++;
        }
        vm_job_close(&job);
    }
    return !failures || status_fail(&call->status, STATUS_FAILED, "%zu of %s failed", failures,
                                    display_count(call, (int64_t)movers.ids.count, "move"));
}

bool vm_move(struct vm_job *job, const char *name)
{
    vm_catch_signals();
    return name ? move_one(job, name, true) : move_all(job);
}
