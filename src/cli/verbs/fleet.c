#include <math.h>

#include "cli/describe.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"

static const char *describe_hosts(struct invocation *call, struct json fleet)
{
    const char *states = "";
    for (struct json state = json_members(json_get(fleet, "hosts_by_state")); json_step(&state);)
        if (json_amount(state))
            states = display_join(
                call, states, ", ",
                display_format(call, "%s %s", text_grouped(json_amount(state)).text, state.key));
    int64_t hosts = json_amount(json_required(json_get(fleet, "hosts")));
    return hosts ? states : "none; add some with berth-agent or berth import";
}

static const char *describe_best_host(struct invocation *call, struct json host)
{
    if (!json_present(host))
        return "";
    const char *model = member_text(host, "model");
    int64_t mib = member_amount(host, "memory_mib");
    const char *text =
        display_format(call, "%s, with %s x %s", member_text(host, "name"),
                       text_grouped(member_amount(host, "gpus")).text, *model ? model : "GPU");
    text = display_join(call, text, " of ", mib ? display_size(call, mib) : "");
    const char *system = member_text(host, "system");
    return *system ? display_format(call, "%s (%s)", text, system) : text;
}

/* The server gives thousandths of a card, and sums of them are exact. */
static int64_t thousandths(struct json row, const char *key)
{
    return llround(json_number(json_get(row, key), 0) * 1000);
}

/* Room is rounded down, so that 0.96 of a card does not pass for a whole one. */
static const char *room_text(struct invocation *call, int64_t thousandths)
{
    return display_format(call, "%s.%d", text_grouped(thousandths / 1000).text,
                          (int)(thousandths % 1000 / 100));
}

static const char *held_text(struct invocation *call, int64_t thousandths)
{
    return room_text(call, thousandths + 99);
}

/* An older server does not say. */
static bool tells_use(struct json row)
{
    return json_present(json_get(row, "held_cards"));
}

static const char *describe_gpus(struct invocation *call, struct json models)
{
    int64_t total = 0, free = 0, unavailable = 0, held = 0, room = 0, stranded = 0;
    for (struct json row = json_items(models); json_step(&row);) {
        if (!text_equal_nocase(member_text(row, "type"), "gpu") || !tells_use(row))
            continue;
        total += member_amount(row, "total");
        free += member_amount(row, "free");
        unavailable += member_amount(row, "unavailable");
        held += thousandths(row, "held_cards");
        room += thousandths(row, "free_cards");
        stranded += thousandths(row, "stranded_cards");
    }
    if (!total)
        return "";
    return display_format(call, "%s: %s in use, %s free, %s unavailable, %s room, %s stranded",
                          text_grouped(total).text, held_text(call, held), text_grouped(free).text,
                          text_grouped(unavailable).text, room_text(call, room),
                          room_text(call, stranded));
}

static bool print_models(struct invocation *call, struct json models)
{
    struct table table = table_open(call, "MODEL, TYPE?, SHARING, SYSTEM?, >TOTAL, >FREE, "
                                          ">UNAVAILABLE, >ROOM, >STRANDED, >LOAD?, >IN USE?");
    for (struct json row = json_items(models); json_step(&row);) {
        table_member(&table, row, "model");
        table_unusual(&table, member_text(row, "type"), "gpu");
        table_member(&table, row, "sharing");
        table_member(&table, row, "system");
        table_number(&table, member_amount(row, "total"));
        table_number(&table, member_amount(row, "free"));
        table_number(&table, member_amount(row, "unavailable"));
        table_text(&table, room_text(call, thousandths(row, "free_cards")));
        table_text(&table, room_text(call, thousandths(row, "stranded_cards")));
        table_text(&table, display_reading(call, json_get(row, "utilization_percent"), "%"));
        table_text(&table, tells_use(row) ? held_text(call, thousandths(row, "held_cards")) : "");
    }
    return table_print_below(&table, stdout);
}

static bool run(struct invocation *call)
{
    struct json fleet;
    if (!session_ask(call, "GET", "/v1/fleet", &fleet))
        return false;
    if (call->json)
        return session_print_json(call, fleet);
    describe_field("Hosts", describe_hosts(call, fleet));
    if (member_amount(json_get(fleet, "hosts_by_state"), "unreconciled"))
        describe_field("Restored", "hosts take no work until berth reconcile or berth uncordon");
    describe_field("GPUs", describe_gpus(call, json_get(fleet, "models")));
    describe_field("Allocations", text_grouped(member_amount(fleet, "allocations")).text);
    describe_field("Mean load", display_reading(call, json_get(fleet, "utilization_percent"), "%"));
    describe_field("Best host", describe_best_host(call, json_get(fleet, "best_host")));
    if (!print_models(call, json_get(fleet, "models")))
        return false;
    if (member_count(fleet, "models"))
        puts("\nFREE counts whole cards. ROOM adds what is left of shared ones.\n"
             "STRANDED is room that lacks the CPU, memory or slots to go with it.\n"
             "UNAVAILABLE cards take no new work, but may still be IN USE.");
    return true;
}

const struct verb fleet_verb = {
    {.name = "berth fleet",
     .summary = "Sum up the fleet by model of card.",
     .details = "FREE cards have no holder, and UNAVAILABLE ones take no work. ROOM also counts\n"
                "the free parts of shared cards. STRANDED is the part of it that lacks slots,\n"
                "CPU or memory to go with it. IN USE is what allocations hold, on unavailable\n"
                "cards too. The best host has most GPUs, then most memory each.\n",
     .examples = "berth fleet\n"
                 "berth fleet --json\n"},
    .run = run,
};
