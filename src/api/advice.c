#include "api/advice.h"

#include "ledger/queue.h"
#include "placement/plan.h"
#include "wire/record_json.h"

static const char *const action_names[ADVICE_ACTION_COUNT] = {"place", "queue", "plan", "seek_plan",
                                                              "change"};

static struct advice_step *add_step(struct advice *advice, enum advice_action action,
                                    const struct request *request, const char *detail)
{
    advice->steps[advice->step_count] = (struct advice_step){action, detail, .request = request};
    return &advice->steps[advice->step_count++];
}

static void add_sentence(struct exchange *exchange, struct advice *advice, const char *lead,
                         const char *rest)
{
    if (advice->detail)
        advice->detail = arena_format(&exchange->arena, "%s %s%s.", advice->detail, lead, rest);
}

static const char *describe(struct arena *arena, enum prospect prospect, const char *reason)
{
    if (prospect == PROSPECT_FITS)
        return "It fits now.";
    if (prospect == PROSPECT_BUSY)
        return "It would fit once what it needs comes free.";
    if (prospect == PROSPECT_CLOSED)
        return arena_format(arena, "Only closed or faulty hardware could take it: %s.", reason);
    return arena_format(arena, "Waiting would not help. Even if nobody held anything: %s.", reason);
}

static bool advise_queue(struct exchange *exchange, struct advice *advice)
{
    struct status full;
    if (!ledger_queue_has_room(exchange->ledger, exchange->request, &full)) {
        add_sentence(exchange, advice, "It cannot wait: ", full.detail);
        return true;
    }
    struct standing standing;
    if (!(advice->queued = request_clone(exchange->request)))
        return status_no_memory(&exchange->status);
    advice->queued->queue = true;
    if (!request_prepare(advice->queued, &exchange->status) ||
        !queue_foretell(ledger_queue(exchange->ledger), advice->queued,
                        exchange->call.project != NULL, &standing, &exchange->status))
        return false;
    struct advice_step *step = add_step(advice, ADVICE_QUEUE, advice->queued,
                                        arena_text(&exchange->arena, standing.reason));
    bool starts_at_once = standing.start_ms == exchange->fleet->now_ms;
    step->position = starts_at_once ? 0 : standing.position;
    step->start_ms = starts_at_once ? 0 : standing.start_ms;
    return true;
}

static bool advise_plan(struct exchange *exchange, bool seeks, struct advice *advice)
{
    if (!seeks) {
        add_step(advice, ADVICE_SEEK_PLAN, exchange->request, "moves or evictions may make room");
        return true;
    }
    struct plan *plan = &advice->plan;
    struct status why;
    if (!plan_request(ledger_placer(exchange->ledger), exchange->request, plan, &why)) {
        if (why.code == STATUS_SEARCH_LIMIT)
            add_sentence(exchange, advice, "The search for a way to make room gave up", "");
        return why.code != STATUS_NO_MEMORY || status_no_memory(&exchange->status);
    }
    advice->has_plan = true;
    char text[STATUS_DETAIL_SIZE] = "";
    if (plan->move_count)
        text_append(text, sizeof text, "%zu move%s%s", plan->move_count,
                    text_plural((int64_t)plan->move_count), plan->eviction_count ? " and " : "");
    if (plan->eviction_count)
        text_append(text, sizeof text, "%zu eviction%s", plan->eviction_count,
                    text_plural((int64_t)plan->eviction_count));
    add_step(advice, ADVICE_PLAN, exchange->request, arena_text(&exchange->arena, text));
    return true;
}

/* One that must wait is offered only in place of a request that cannot. */
static void advise_changes(struct exchange *exchange, struct advice *advice)
{
    struct placer *placer = ledger_placer(exchange->ledger);
    struct alternatives *found = &advice->alternatives;
    struct status full;
    alternatives_find(placer, exchange->request, false, found);
    bool must_wait = !found->count && advice->prospect != PROSPECT_BUSY &&
                     ledger_queue_has_room(exchange->ledger, exchange->request, &full);
    if (must_wait)
        alternatives_find(placer, exchange->request, true, found);
    for (struct alternative *other = found->items; other < found->items + found->count; other++) {
        other->request->queue |= must_wait;
        add_step(advice, ADVICE_CHANGE, other->request,
                 arena_format(&exchange->arena, "%s, which %s", other->text,
                              must_wait ? "can wait in the queue" : "fits now"));
    }
}

bool advice_find(struct exchange *exchange, bool seeks_plan, struct advice *advice)
{
    if (!request_forbid_gang(exchange->request, &exchange->status) ||
        !prospect_of(ledger_placer(exchange->ledger), exchange->request, &advice->prospect,
                     &exchange->status))
        return false;
    const enum prospect prospect = advice->prospect;
    advice->detail = describe(&exchange->arena, prospect, exchange->status.detail);
    if (prospect == PROSPECT_FITS) {
        add_step(advice, ADVICE_PLACE, exchange->request, "it fits now");
        return true;
    }
    if ((prospect != PROSPECT_NEVER && !advise_queue(exchange, advice)) ||
        (prospect == PROSPECT_BUSY && !exchange->call.project &&
         !advise_plan(exchange, seeks_plan, advice)))
        return false;
    advise_changes(exchange, advice);
    return !exchange->arena.failed || status_no_memory(&exchange->status);
}

void advice_clear(struct advice *advice)
{
    arena_clear(&advice->plan.arena);
    request_free(advice->queued);
    alternatives_clear(&advice->alternatives);
}

void advice_write(struct exchange *exchange, const struct advice *advice,
                  void (*add)(void *context, const struct advice_step *step), void *context)
{
    struct json_writer *reply = &exchange->json;
    json_put_text(reply, "verdict", prospect_names[advice->prospect]);
    json_put_text(reply, "detail", advice->detail);
    json_begin_array(reply, "steps");
    for (size_t i = 0; i < advice->step_count; i++) {
        const struct advice_step *step = &advice->steps[i];
        json_begin_object(reply, NULL);
        json_put_text(reply, "action", action_names[step->action]);
        json_put_text(reply, "detail", step->detail);
        json_offer_integer(reply, "position", step->position);
        if (step->start_ms)
            json_put_time(reply, "start_estimate", step->start_ms);
        wire_write_request(reply, "request", step->request);
        if (add)
            add(context, step);
        json_end_object(reply);
    }
    json_end_array(reply);
}
