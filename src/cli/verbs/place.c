/* Booking an allocation, and changing its request. */
#include <string.h>

#include "cli/describe.h"
#include "cli/next_steps.h"
#include "cli/request_flags.h"
#include "cli/session.h"
#include "cli/turn.h"
#include "cli/verbs.h"
#include "wire/record_json.h"

static const char *allocation_path(struct invocation *call)
{
    return client_path(call->arena, "/v1/allocations/%s", verb_operand(call, 0));
}

static bool place(struct invocation *call)
{
    struct json allocation;
    bool waits = flag_given(call, "wait");
    if (waits && !flag_given(call, "queue") && !flag_given(call, "request"))
        return verb_misuse(call, "--wait: needs --queue");
    struct json_writer *body = session_body(call);
    if (!request_flags_write(call, NULL, body))
        return false;
    const char *request = arena_text(call->arena, json_writer_text(body, &call->status));
    if (!session_change(call, "PUT", allocation_path(call), &allocation)) {
        if (call->status.code == STATUS_NO_FIT)
            call->advice = next_steps(call, verb_operand(call, 0), request, false);
        return false;
    }
    if (call->session->http_status == 200 && !call->json)
        fputs("This request was already placed under this id.\n", stderr);
    const struct patience patience = {
        .on_interrupt =
            "Ctrl-C leaves it there, and it still gets its cards; berth release takes it out."};
    return (!waits || turn_await(call, &patience, &allocation)) &&
           describe_outcome(call, allocation);
}

static const struct option_spec place_options[] = {
    {"wait", NULL, "with --queue: return only once it has its cards", false},
    {0},
};

const struct verb place_verb = {
    {.name = "berth place",
     .operands = "ID",
     .summary = "Choose a host and cards for a workload, and book them.",
     .details = "Repeating the command is safe. If nothing fits, it says why, whether waiting\n"
                "would help and what to do next, and exits with 3.\n"
                "With --queue it joins the queue instead, and stays there if --wait is cut off.\n",
     .examples = "berth place vm-1 --gpus 2 --min-memory 40GiB --model A100\n"
                 "berth place notebook --share-memory 8GiB --share-cores 25 --ttl 5m\n"
                 "berth place infer-1 --mig-profile 3g.40gb --project vision\n"
                 "berth place train --instances 4 --gpus 8 --cpus 64 --locality nvlink\n"
                 "berth place vm-2 --gpus 1 --and --type nic --locality numa\n"
                 "berth place train-2 --gpus 8 --lease 12h --queue --wait\n"
                 "berth place vm-3 --request request.json\n",
     .least_operands = 1,
     .most_operands = 1,
     .records = request_flags,
     .options = {place_options, reason_option}},
    .run = place,
};

/* The server keeps these when they are left out, so --unset would seem to work. */
static bool leaves_terms_in_time(struct invocation *call)
{
    static const struct label terms[] = {{"lease", "berth renew changes a lease"},
                                         {"booking", "make a new request"},
                                         {"queue", "make a new request"}};
    struct names unset = {0};
    if (!flag_names(call, "unset", &unset))
        return false;
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (flag_given(call, terms[i].key) || names_contain_unsettled(&unset, terms[i].key))
            return verb_misuse(call, "--%s: an amendment cannot change it; %s", terms[i].key,
                               terms[i].value);
    return true;
}

static bool changes_only_ttl(const char *current, struct json_writer *body)
{
    struct status status;
    const char *wanted = json_writer_text(body, &status);
    struct request *old = wire_parse_request(current, strlen(current), &status);
    struct request *new = wanted ? wire_parse_request(wanted, body->size, &status) : NULL;
    if (old && new)
        new->ttl_seconds = old->ttl_seconds;
    bool is_so = old && new &&request_equal(old, new);
    request_free(old);
    request_free(new);
    return is_so;
}

/* What else the flags ask for is still done. */
static bool heed_vain_ttl(struct invocation *call, struct json allocation, const char *current)
{
    const char *state = member_text(allocation, "state");
    if (!flag_given(call, "ttl") || !(text_equal(state, "active") || text_equal(state, "moving")))
        return true;
    const char *id = verb_operand(call, 0);
    const char *advice = display_format(call,
                                        "--ttl is for reservations, and %s is %s; to give it a "
                                        "lease, run berth renew %s --lease %s",
                                        id, state, id, flag_text(call, "ttl"));
    if (changes_only_ttl(current, &call->session->body))
        return status_fail(&call->status, STATUS_WRONG_STATE, "%s", advice);
    terminal_line(stderr, "berth: warning: %s", advice);
    return true;
}

/* The change is sent with the generation that was read, so that it undoes nobody else's. */
static bool amend(struct invocation *call)
{
    struct json allocation;
    if (!leaves_terms_in_time(call) ||
        !session_ask(call, "GET", allocation_path(call), &allocation))
        return false;
    call->session->if_match = member_amount(allocation, "generation");
    const char *current = session_keep(call, json_required(json_get(allocation, "request")));
    const char *path = client_path(call->arena, "/v1/allocations/%s/amend", verb_operand(call, 0));
    return current && request_flags_write(call, current, session_body(call)) &&
           heed_vain_ttl(call, allocation, current) &&
           session_change(call, "POST", path, &allocation) && describe_outcome(call, allocation);
}

static const struct option_spec amend_options[] = {
    {"unset", "FLAG,...", "return what these flags set to its default", true},
    {"entry", "N", "which kind of device the flags change, from 0, if it is unclear", false},
    {0},
};

const struct verb amend_verb = {
    {.name = "berth amend",
     .operands = "ID",
     .summary = "Resize or change an allocation where it is.",
     .details = "Only what the flags name changes, and every card that still serves is kept.\n"
                "--gpus 0 detaches a kind of device, and --and attaches another. If the host\n"
                "lacks the room, nothing changes and the exit status is 3.\n"
                "A lease is changed with berth renew.\n",
     .examples = "berth amend vm-1 --gpus 4 --memory 256GiB\n"
                 "berth amend notebook --share-memory 16GiB\n"
                 "berth amend vm-1 --type nic\n"
                 "berth amend vm-1 --priority 10 --unset movable\n",
     .least_operands = 1,
     .most_operands = 1,
     .records = request_flags,
     .options = {amend_options, generation_option, reason_option}},
    .run = amend,
};
