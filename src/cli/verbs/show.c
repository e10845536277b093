#include "cli/conditions.h"
#include "cli/describe.h"
#include "cli/flag_words.h"
#include "cli/inventory.h"
#include "cli/launch.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "model/request.h"

/* Any value of a request, in few words, so that a newer server's fields show too. */
static const char *in_words(struct invocation *call, struct json value)
{
    const char *text = "";
    switch (json_kind(value)) {
    case JSON_TEXT:
        return json_text(value);
    case JSON_NUMBER:
        return display_format(call, "%.15g", json_number(value, 0));
    case JSON_FLAG:
        return json_flag(value, false) ? "yes" : "no";
    case JSON_ARRAY:
        for (struct json item = json_items(value); json_step(&item);)
            text = display_join(call, text, ",", in_words(call, item));
        return text;
    case JSON_OBJECT:
        for (struct json member = json_members(value); json_step(&member);)
            text = display_join(
                call, text, ",",
                display_format(call, json_kind(member) == JSON_OBJECT ? "%s (%s)" : "%s=%s",
                               member.key, in_words(call, member)));
        return text;
    default:
        return text;
    }
}

/* As the flag that sets it, which is also the name by which berth amend --unset takes it away. */
static void show_term(struct invocation *call, const struct record_type *type, struct json member,
                      const char *remark)
{
    const struct field *field = type ? field_at_path(type, member.key) : NULL;
    if (field && field->type == FIELD_RECORD) {
        for (struct json part = json_members(member); json_step(&part);)
            show_term(call, field->record, part, remark);
        return;
    }
    const char *flag = field ? field->flag.name : NULL;
    const char *name =
        flag ? display_format(call, "--%s", flag) : display_code(call, member.key, ' ');
    const char *value = flag && !field->flag.argument ? ""
                        : field && field->unit == UNIT_SECONDS
                            ? display_format(call, "%s", text_duration(json_amount(member)).text)
                            : in_words(call, member);
    describe_field("", display_join(call, display_join(call, name, " ", value), " ", remark));
}

static void show_other_terms(struct invocation *call, const struct record_type *type,
                             struct json object, struct names told, const char *remark)
{
    for (struct json member = json_members(object); json_step(&member);)
        if (!names_contain_unsettled(&told, member.key))
            show_term(call, type, member, remark);
}

static void show_request(struct invocation *call, struct json request)
{
    const char *told[] = {"devices", "cpu_milli", "memory_mib", "instances"};
    const char *told_of_entry[] = {
        "count",      "type",           "sharing",       "models",      "min_memory_mib",
        "memory_mib", "memory_percent", "cores_percent", "mig_profile", "vgpu_profile"};
    describe_field("Request", describe_request(call, request));
    int index = 0;
    for (struct json entry = json_items(json_get(request, "devices")); json_step(&entry); index++)
        show_other_terms(
            call, &entry_record, entry, (struct names){told_of_entry, COUNT_OF(told_of_entry)},
            member_count(request, "devices") > 1 ? display_format(call, "(entry %d)", index) : "");
    show_other_terms(call, &request_record, request, (struct names){told, COUNT_OF(told)}, "");
}

static void show_guest(struct invocation *call, struct json allocation)
{
    struct json guest = json_get(allocation, "guest");
    const char *measure = member_text(guest, "idle_by");
    if (json_present(guest))
        describe_field("Guest", display_format(call, "%s, since %s%s%s",
                                               display_join(call, member_text(guest, "name"), ", ",
                                                            describe_guest(call, allocation)),
                                               display_time(call, json_get(guest, "since")),
                                               *measure ? ", by the load of its " : "", measure));
}

static bool show_allocation(struct invocation *call, struct json allocation)
{
    if (call->json)
        return session_print_json(call, allocation);
    describe_field("Allocation", member_text(allocation, "id"));
    describe_field("State", display_join(call, member_text(allocation, "state"), ", ",
                                         describe_cautions(call, allocation)));
    if (json_present(json_get(allocation, "waiting_reason")))
        describe_field("Held back", member_text(allocation, "waiting_reason"));
    describe_field("Turn", describe_standing(call, json_get(allocation, "queue")));
    describe_field("Held back", member_text(json_get(allocation, "queue"), "reason"));
    show_guest(call, allocation);
    describe_field("Created", display_time(call, json_get(allocation, "created_at")));
    describe_field("Generation", display_reading(call, json_get(allocation, "generation"), ""));
    show_request(call, json_get(allocation, "request"));
    if (member_count(allocation, "placements"))
        putchar('\n');
    return describe_holdings(call, allocation);
}

static void show_host_fields(struct invocation *call, struct json host)
{
    const char *cores = display_cores_of(call, member_amount(host, "cpu_milli_allocated"),
                                         member_amount(host, "cpu_milli"));
    const char *memory = display_size_of(call, member_amount(host, "memory_mib_allocated"),
                                         member_amount(host, "memory_mib"));
    size_t links = member_count(host, "links");
    describe_field("Host", member_text(host, "name"));
    describe_field("State", display_join(call, member_text(host, "state"), ": ",
                                         member_text(host, "cordon_reason")));
    describe_field("Window", describe_window(call, host));
    describe_field("Zone", member_text(host, "zone"));
    describe_field("Labels", display_labels(call, json_get(host, "labels")));
    describe_field("Source", member_text(host, "source"));
    describe_field("Owner", member_text(host, "owner"));
    describe_field("Stale after", display_reading(call, json_get(host, "heartbeat_ttl_seconds"),
                                                  "s without a heartbeat"));
    describe_field("CPUs", *cores ? display_format(call, "%s allocated", cores) : "none");
    describe_field("Memory", *memory ? display_format(call, "%s allocated", memory) : "none");
    describe_field("Load", display_reading(call, json_get(host, "utilization_percent"), "%"));
    describe_field("Links", links ? display_count(call, (int64_t)links, "pair") : "");
    describe_settings(call, json_get(host, "settings"));
}

static const char *describe_mixing(const char *code)
{
    static const char *const words[VGPU_MIXING_COUNT] = {
        "one profile at a time", "one size at a time", "any mix of profiles"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(vgpu_mixing_names[i], code))
            return words[i];
    return code;
}

/* A host's cards are mostly alike, so those that repeat the one before are left out. */
static bool show_vgpu_profiles(struct invocation *call, struct json host)
{
    struct table table =
        table_open(call, "MODEL, VGPU PROFILE, TYPE, >MEMORY, >MOST ON A CARD, A CARD HOLDS");
    const char *last = "";
    for (struct json device = json_items(json_get(host, "devices")); json_step(&device);) {
        struct json vgpu = json_get(device, "vgpu");
        const char *model = member_text(device, *member_text(device, "model") ? "model" : "id");
        const char *kind = display_join(call, model, " ", member_text(vgpu, "mixing"));
        if (!member_count(vgpu, "profiles") || text_equal(kind, last) ||
            !text_equal(member_text(device, "sharing"), "vgpu"))
            continue;
        last = kind;
        for (struct json profile = json_items(json_get(vgpu, "profiles")); json_step(&profile);) {
            table_text(&table, model);
            table_member(&table, profile, "name");
            table_member(&table, profile, "type");
            table_text(&table, display_size(call, member_amount(profile, "memory_mib")));
            table_number(&table, member_amount(profile, "max_instances"));
            table_text(&table, describe_mixing(member_text(vgpu, "mixing")));
        }
    }
    return table_print_below(&table, stdout);
}

static bool show_host(struct invocation *call, const char *name)
{
    struct holders holders = {0};
    struct json host;
    int64_t cordoned_ms = 0;
    if ((!call->json && (!holders_fetch(call, name, &holders) ||
                         !conditions_fetch_cordon_time(call, name, &cordoned_ms))) ||
        !session_ask(call, "GET", client_path(call->arena, "/v1/hosts/%s", name), &host))
        return false;
    if (call->json)
        return session_print_json(call, host);
    show_host_fields(call, host);
    conditions_explain(call, host, cordoned_ms);
    struct table table = table_open(call, "PCI ADDRESS?, >NUMA?, " DEVICE_HEADINGS);
    unsigned bars = 0;
    for (struct json device = json_items(json_get(host, "devices")); json_step(&device);) {
        table_member(&table, device, "pci_address");
        table_text(&table, display_reading(call, json_get(device, "numa_node"), ""));
        device_add_cells(&table, host, device, &holders);
        bars |= 1U << device_bar(device);
    }
    if (!table_print_below(&table, stdout))
        return false;
    bars_explain(bars, stdout);
    return show_vgpu_profiles(call, host);
}

static bool run(struct invocation *call)
{
    const char *name = verb_operand(call, 0);
    if (!name == !flag_given(call, "host"))
        return verb_misuse(call, "expected either NAME or --host");
    if (flag_given(call, "format") || flag_given(call, "instance") ||
        flag_given(call, "destination"))
        return launch_show(call, name);
    if (!name)
        return show_host(call, flag_text(call, "host"));
    struct json allocation;
    if (session_ask(call, "GET", client_path(call->arena, "/v1/allocations/%s", name), &allocation))
        return show_allocation(call, allocation);
    if (!session_forgive_absence(call))
        return false;
    if (show_host(call, name))
        return true;
    if (call->status.code == STATUS_NOT_FOUND)
        status_set(&call->status, STATUS_NOT_FOUND, "there is no allocation or host %s", name);
    return false;
}

static const struct option_spec options[] = {
    {"host", "NAME", "show this host, even if an allocation has its name", false},
    {0},
};

const struct verb show_verb = {
    {.name = "berth show",
     .operands = "[NAME]",
     .summary = "Show one allocation or host in full.",
     .details = "A request's further terms are shown as the flags that set them. Generation\n"
                "rises with each change of an allocation; --if-generation takes it.\n",
     .examples = "berth show vm-1\n"
                 "berth show gpu-17 --json\n",
     .most_operands = 1,
     .options = {options}},
    .run = run,
    .complete = launch_complete,
};
