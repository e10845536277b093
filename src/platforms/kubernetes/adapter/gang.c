#include "platforms/kubernetes/adapter/gang.h"

#include <stdio.h>
#include <stdlib.h>

#include "ledger/queue.h"
#include "model/text.h"
#include "platforms/kubernetes/adapter/gang_members.h"
#include "platforms/kubernetes/adapter/gang_vacancies.h"
#include "platforms/kubernetes/adapter/lock.h"
#include "platforms/kubernetes/adapter/turn.h"

enum {
    LOOK_MS = 2000,   /* between looks at a gang without news */
    NODES_PER_MS = 64 /* a look at many members and nodes makes that pause longer */
};

/* It lasts while the gang has unbound pods or vacancies. */
struct gang {
    struct kube_entry entry; /* by the id of its first part */
    struct kube *kube;
    struct kube_pod_id key;
    char namespace_name[LIMIT_NAME_BYTES + 1], name[LIMIT_NAME_BYTES + 1];
    int64_t due_ms;
    int64_t patient_until_ms; /* for members that have yet to ask again after a list */
    struct status why;        /* it is not in the queue */
    struct kube_vacancies vacancies;
};

static struct kube_pod_id part_id(const char *namespace_name, const char *gang, size_t index)
{
    char part[32];
    snprintf(part, sizeof part, "gang-%zu", index + 1);
    return kube_pod_id(namespace_name, gang, part);
}

static const struct allocation *find_part(const struct gang *gang, size_t index)
{
    return kube_find(gang->kube, part_id(gang->namespace_name, gang->name, index).text);
}

static struct gang *find_gang(struct kube *kube, const char *namespace_name, const char *name)
{
    return kube_table_find(&kube->gangs, part_id(namespace_name, name, 0).text);
}

static struct gang *open_gang(struct kube *kube, const struct kube_pod *pod)
{
    struct gang *gang = find_gang(kube, pod->namespace_name, pod->gang);
    if (gang || !(gang = calloc(1, sizeof *gang)))
        return gang;
    gang->kube = kube;
    gang->key = part_id(pod->namespace_name, pod->gang, 0);
    gang->entry.key = gang->key.text;
    snprintf(gang->namespace_name, sizeof gang->namespace_name, "%s", pod->namespace_name);
    snprintf(gang->name, sizeof gang->name, "%s", pod->gang);
    kube_table_add(&kube->gangs, &gang->entry);
    return gang;
}

static void close_gang(struct gang *gang)
{
    kube_table_remove(&gang->kube->gangs, &gang->entry);
    free(gang->vacancies.items);
    free(gang);
}

/* One look at a gang. */
struct look {
    struct gang *gang;
    struct kube *kube;
    struct kube_members members;
    size_t kept_count; /* of the first members, whose holds stay */
};

static int64_t since_ms(const struct look *look, const struct kube_parts *parts)
{
    return amount_min(look->members.since_ms,
                      kube_vacancies_since_ms(&look->gang->vacancies, parts));
}

/* Puts these parts, which may be none, in the place of the old ones and of the holds that do not
 * stay. It is one change, so the gang is first in line for the room that it gives up. */
static bool replace_parts(struct look *look, const struct kube_parts *parts, struct status *status)
{
    struct kube_members *members = &look->members;
    struct queue_entry *entries =
        arena_array(&members->arena, KUBE_PART_LIMIT + members->unbound_count, sizeof *entries);
    size_t count = 0;
    for (size_t i = look->kept_count; entries && i < members->unbound_count; i++)
        if (kube_find(look->kube, members->unbound[i]->pod->id))
            entries[count++] = (struct queue_entry){.id = members->unbound[i]->pod->id};
    for (size_t i = 0; entries && i < KUBE_PART_LIMIT; i++) {
        struct kube_pod_id id = part_id(look->gang->namespace_name, look->gang->name, i);
        if (i < parts->count || kube_find(look->kube, id.text))
            entries[count++] =
                (struct queue_entry){arena_text(&members->arena, id.text),
                                     i < parts->count ? parts->items[i].request : NULL,
                                     since_ms(look, parts), members->bound_count > 0};
    }
    if (members->arena.failed)
        return status_no_memory(status);
    if (!count)
        return true;
    struct call call = kube_ledger_call(look->kube, NULL);
    bool ok = ledger_enqueue(look->kube->ledger, &call, entries, count, status);
    kube_note_change(look->kube, ok ? NULL : status);
    for (size_t i = look->kept_count; ok && i < members->unbound_count; i++)
        members->unbound[i]->hold = (struct kube_hold){0};
    return ok;
}

static bool are_in_books(const struct look *look, const struct kube_parts *parts,
                         enum allocation_state state)
{
    const struct gang *gang = look->gang;
    const bool is_running = look->members.bound_count > 0;
    for (size_t i = 0; i < parts->count; i++) {
        const struct allocation *part = find_part(gang, i);
        if (!part || part->state != state ||
            (state == ALLOCATION_QUEUED &&
             (part->completes_gang != is_running ||
              (is_running && part->created_ms > since_ms(look, parts)))) ||
            !kube_asks_the_same(part->request, parts->items[i].request))
            return false;
    }
    return !find_part(gang, parts->count);
}

static bool each_has_room(struct kube *kube, const struct kube_parts *parts)
{
    struct arena arena = {0};
    struct placements unused;
    struct status status;
    bool fits = true;
    for (size_t i = 0; fits && i < parts->count; i++)
        fits = placer_decide(ledger_placer(kube->ledger), parts->items[i].request, &arena, &unused,
                             &status);
    arena_clear(&arena);
    return fits;
}

static void hand_out(struct look *look, const struct kube_parts *parts)
{
    struct call call = kube_ledger_call(look->kube, NULL);
    struct status status;
    for (size_t i = 0; i < parts->count; i++) {
        struct kube_pod_id id = part_id(look->gang->namespace_name, look->gang->name, i);
        bool ok =
            ledger_hand_over(look->kube->ledger, &call, id.text, &parts->items[i].members, &status);
        kube_note_change(look->kube, ok ? NULL : &status);
    }
    kube_vacancies_fill(&look->gang->vacancies, parts);
    for (size_t i = look->kept_count; i < look->members.member_count; i++)
        kube_hold_find(look->members.unbound[i]);
}

/* So that their events say where the gang now stands. */
static void wake_members(const struct look *look)
{
    for (size_t i = look->kept_count; i < look->members.member_count; i++)
        kube_pending_wake(look->members.unbound[i]);
}

/* The reasons for which a kind of node is chosen, from the best. */
enum merit {
    MERIT_GRANTED,
    MERIT_HAS_ROOM, /* where it does not wait already */
    MERIT_QUEUED,
    MERIT_MAY_WAIT,
    MERIT_COUNT
};

static bool try_parts(struct look *look, const struct kube_parts *parts, enum merit merit)
{
    if (merit == MERIT_GRANTED)
        return are_in_books(look, parts, ALLOCATION_RESERVED);
    const bool is_queued = are_in_books(look, parts, ALLOCATION_QUEUED);
    if (merit == MERIT_QUEUED)
        return is_queued;
    if (merit == MERIT_HAS_ROOM && (is_queued || !each_has_room(look->kube, parts)))
        return false;
    const bool is_new = !find_part(look->gang, 0);
    if (!replace_parts(look, parts, &look->gang->why))
        return false;
    if (is_new)
        wake_members(look);
    return true;
}

/* There is a choice of parts for each kind of node that the first member may have. */
static bool line_up(struct look *look)
{
    struct kube_members *members = &look->members;
    struct kube_pending *const *waiting = members->unbound + look->kept_count;
    const size_t count = members->member_count - look->kept_count;
    const struct kube_kinds kinds = kube_member_kinds(waiting[0], &members->arena);
    const size_t choice_count = kinds.count ? kinds.count : 1;
    struct kube_parts *choices = arena_array(&members->arena, choice_count, sizeof *choices);
    if (!choices)
        return status_no_memory(&look->gang->why);
    for (size_t i = 0; i < choice_count; i++)
        if (!kube_parts_make(&choices[i], waiting, count,
                             kinds.count ? kinds.items[i].nodes.items[0] : NULL, &look->gang->why))
            kube_parts_clear(&choices[i]);
    const struct kube_parts *chosen = NULL;
    for (enum merit merit = 0; merit < MERIT_COUNT; merit++)
        for (size_t i = 0; !chosen && i < choice_count; i++)
            if (choices[i].count && (merit != MERIT_HAS_ROOM || choice_count > 1) &&
                try_parts(look, &choices[i], merit))
                chosen = &choices[i];
    if (chosen && are_in_books(look, chosen, ALLOCATION_RESERVED))
        hand_out(look, chosen);
    for (size_t i = 0; i < choice_count; i++)
        kube_parts_clear(&choices[i]);
    look->gang->due_ms +=
        (int64_t)(count * choice_count * kube_offer_nodes(waiting[0]->offer)->count / NODES_PER_MS);
    return chosen;
}

/* Once a member is bound, the others need not wait for any that are missing. */
static bool is_whole(const struct kube_members *members, struct status *why)
{
    if (members->dissenter)
        return status_fail(why, STATUS_INVALID, "%s gives berth/gang-size as %zu, and %s as %d",
                           members->unbound[0]->pod->name, members->size, members->dissenter,
                           members->other_size);
    return members->bound_count || members->member_count >= members->size ||
           status_fail(why, STATUS_NO_FIT,
                       "kube-scheduler has offered nodes for %zu of its %zu pods with GPUs",
                       members->member_count, members->size);
}

static bool awaits_questions(const struct look *look)
{
    const struct kube_members *members = &look->members;
    for (size_t i = look->kept_count; i < members->member_count; i++)
        if (!members->unbound[i]->offer)
            return kube_now_ms(look->kube) < look->gang->patient_until_ms;
    return false;
}

/* Until a member is bound, holds stay only while every member has one. */
static void look_at(struct look *look)
{
    struct gang *gang = look->gang;
    const struct kube_members *members = &look->members;
    gang->due_ms = kube_now_ms(look->kube) + LOOK_MS;
    if (members->arena.failed) {
        (void)status_no_memory(&gang->why);
        return;
    }
    if (!members->bound_count)
        gang->vacancies.count = 0;
    look->kept_count =
        members->bound_count || members->holder_count >= members->size ? members->holder_count : 0;
    const struct status told = gang->why;
    bool may_wait = is_whole(members, &gang->why) && look->kept_count < members->member_count;
    if (may_wait && find_part(gang, 0) && awaits_questions(look))
        return;
    if (may_wait && line_up(look)) {
        gang->why = (struct status){0};
        return;
    }
    struct status unused;
    replace_parts(look, &(struct kube_parts){0}, &unused);
    if ((may_wait || members->dissenter) && !text_equal(told.detail, gang->why.detail))
        wake_members(look);
}

static bool is_due(const struct gang *gang)
{
    const struct allocation *part = find_part(gang, 0);
    return kube_now_ms(gang->kube) >= gang->due_ms || (part && part->state != ALLOCATION_QUEUED);
}

/* Of its parts, the one that starts last has the reason. */
static const char *say_standing(const struct gang *gang, struct arena *arena)
{
    struct standing last = {0};
    int32_t position = 0;
    const struct allocation *part;
    for (size_t i = 0; (part = find_part(gang, i)) && part->state == ALLOCATION_QUEUED; i++) {
        struct standing standing =
            queue_standing(ledger_queue(gang->kube->ledger), (struct allocation *)part, true);
        if (!position ||
            (last.start_ms && (!standing.start_ms || standing.start_ms > last.start_ms)))
            last = standing;
        position = position ? position : standing.position;
    }
    if (position)
        return arena_format(arena, "gang %s is number %s in the queue: %s", gang->name,
                            text_grouped(position).text, last.reason);
    return find_part(gang, 0)
               ? arena_format(arena, "gang %s has room, and waits for its pods to ask", gang->name)
               : arena_format(arena, "gang %s is not in the queue: %s", gang->name,
                              gang->why.detail);
}

const char *kube_gang_ask(struct kube_pending *member, bool has_news, struct arena *arena)
{
    struct kube *kube = member->kube;
    struct gang *gang = open_gang(kube, member->pod);
    if (!gang)
        return NULL;
    struct look look = {gang, kube, kube_members_of(kube, gang->namespace_name, gang->name), 0};
    const struct kube_members *members = &look.members;
    if (has_news || is_due(gang) || !find_part(gang, 0))
        look_at(&look);
    bool is_spare = false;
    for (size_t i = members->member_count; !members->dissenter && i < members->unbound_count; i++)
        is_spare |= members->unbound[i] == member;
    arena_clear(&look.members.arena);
    return is_spare ? arena_format(arena, "gang %s has its %zu pods, and this is one more",
                                   gang->name, members->size)
                    : say_standing(gang, arena);
}

bool kube_gang_is_in_books(struct kube *kube, const struct kube_pod *pod)
{
    return pod->gang && kube_find(kube, part_id(pod->namespace_name, pod->gang, 0).text);
}

void kube_gang_restore(struct kube_pending *member)
{
    struct gang *gang = open_gang(member->kube, member->pod);
    const struct allocation *part = gang ? find_part(gang, 0) : NULL;
    if (!part)
        return;
    gang->patient_until_ms = kube_now_ms(member->kube) + KUBE_HOLD_SECONDS * INT64_C(1000);
    if (part->created_ms >= member->pod->created_ms) /* unless it joined later */
        member->since_ms = amount_min(member->since_ms, part->created_ms);
}

/* A replacement that waits already gets its age before the room comes free. */
void kube_gang_note_loss(struct kube *kube, const struct kube_pod *pod, bool is_gone)
{
    const struct allocation *held = kube_find(kube, pod->id);
    const bool leaves_vacancy = is_gone && pod->node && kube_is_taken(held) && kube_writes(kube) &&
                                text_equal(held->request->gang, pod->gang);
    struct gang *gang =
        leaves_vacancy ? open_gang(kube, pod) : find_gang(kube, pod->namespace_name, pod->gang);
    if (!gang)
        return;
    if (leaves_vacancy)
        kube_vacancies_add(&gang->vacancies, held);
    if (leaves_vacancy && find_part(gang, 0)) {
        struct look look = {gang, kube, kube_members_of(kube, gang->namespace_name, gang->name), 0};
        look_at(&look);
        arena_clear(&look.members.arena);
    }
    gang->due_ms = 0;
}

bool kube_gang_may_bind(struct kube *kube, const struct kube_pod *pod)
{
    if (!pod->gang)
        return true;
    struct kube_members members = kube_members_of(kube, pod->namespace_name, pod->gang);
    bool are_ready = !members.arena.failed && members.holder_count >= members.size;
    for (size_t i = 0; are_ready && i < members.holder_count; i++)
        are_ready = kube_bind_is_open(kube, members.unbound[i]->pod->id);
    for (size_t i = 0; are_ready && !members.bound_count && i < members.holder_count; i++) {
        const struct kube_pod *member = members.unbound[i]->pod;
        struct kube_terms terms;
        struct status why;
        are_ready = kube_hold_serves(kube, member, kube_find(kube, member->id), &terms, NULL, &why);
        if (!are_ready)
            kube_withdraw(kube, member->id, why.detail);
    }
    arena_clear(&members.arena);
    return are_ready || members.bound_count;
}

bool kube_gang_keeps_room(struct kube *kube, const char *id, int64_t generation)
{
    const struct allocation *own = kube_find(kube, id);
    if (!own || !own->request->gang || !own->request->ttl_seconds || !kube_pending_find(kube, id))
        return false;
    struct kube_members members = kube_members_of(kube, own->request->project, own->request->gang);
    arena_clear(&members.arena);
    struct call call = kube_ledger_call(kube, "the pod was not bound");
    call.generation = generation;
    struct status status;
    if (members.bound_count <= 1)
        return false;
    bool ok = ledger_hand_over(kube->ledger, &call, id, &(struct names){&id, 1}, &status);
    kube_note_change(kube, ok ? NULL : &status);
    return ok;
}

bool kube_gang_awaits_plugin(struct kube *kube, const struct kube_pod *pod, const char *node)
{
    if (!pod->gang || !(kube_lock_is_stuck(kube, node) || kube_turn_is_stuck(kube, node)))
        return false;
    struct kube_members members = kube_members_of(kube, pod->namespace_name, pod->gang);
    arena_clear(&members.arena);
    return members.bound_count > 0;
}

bool kube_gang_has_part(struct kube *kube, const struct allocation *allocation)
{
    const struct request *request = allocation->request;
    if (!request->gang || !find_gang(kube, request->project, request->gang))
        return false;
    for (size_t i = 0; i < KUBE_PART_LIMIT; i++)
        if (text_equal(allocation->id, part_id(request->project, request->gang, i).text))
            return true;
    return false;
}

void kube_gangs_tick(struct kube *kube)
{
    for (struct gang *gang = kube_table_from(&kube->gangs, ""), *next; gang; gang = next) {
        next = kube_table_next(&gang->entry);
        if (!is_due(gang))
            continue;
        struct look look = {gang, kube, kube_members_of(kube, gang->namespace_name, gang->name), 0};
        look_at(&look);
        if (!look.members.unbound_count && !gang->vacancies.count && !find_part(gang, 0))
            close_gang(gang);
        arena_clear(&look.members.arena);
    }
}

void kube_gangs_clear(struct kube *kube)
{
    for (struct gang *gang; (gang = kube_table_from(&kube->gangs, ""));)
        close_gang(gang);
}
