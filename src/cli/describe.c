#include "cli/describe.h"

#include <inttypes.h>

#include "cli/session.h"
#include "cli/table.h"
#include "model/predicate.h"

enum {
    FEW_NAMES = 4
};

static const char *describe_share(struct invocation *call, struct json share)
{
    int64_t percent = member_amount(share, "memory_percent");
    int64_t mib = member_amount(share, "memory_mib");
    int64_t cores = member_amount(share, "cores_percent");
    const char *memory = percent ? display_format(call, "%" PRId64 "%% of memory", percent)
                         : mib   ? display_exact_size(call, mib)
                                 : "";
    return display_join(call, memory, ", ",
                        cores ? display_format(call, "%" PRId64 "%% of cores", cores) : "");
}

static const char *with_remark(struct invocation *call, const char *text, const char *remark)
{
    return *remark ? display_format(call, "%s (%s)", text, remark) : text;
}

static const char *describe_entry(struct invocation *call, struct json entry)
{
    const char *kind = "";
    for (struct json model = json_items(json_get(entry, "models")); json_step(&model);)
        kind = display_join(call, kind, " or ", json_text(model) ? json_text(model) : "");
    kind = *kind ? kind : member_text(entry, "system");
    kind = *kind ? kind : member_text(entry, "type");
    const char *text = display_format(call, "%" PRId64 " x %s",
                                      json_integer(json_get(entry, "count"), 0, INT32_MAX, 1),
                                      *kind ? kind : "GPU");
    int64_t least_mib = member_amount(entry, "min_memory_mib");
    if (least_mib)
        text = display_format(call, "%s of at least %s", text, display_exact_size(call, least_mib));
    const char *part =
        display_join(call, describe_share(call, entry), ", ", member_text(entry, "mig_profile"));
    part = display_join(call, part, ", ", member_text(entry, "vgpu_profile"));
    return with_remark(call, text, display_join(call, member_text(entry, "sharing"), ": ", part));
}

static const char *describe_amounts(struct invocation *call, int64_t cpu_milli, int64_t memory_mib)
{
    const char *cores = display_format(call, "%s core%s", text_thousandths(cpu_milli).text,
                                       cpu_milli == 1000 ? "" : "s");
    const char *memory = display_format(call, "%s of memory", display_exact_size(call, memory_mib));
    return display_join(call, cpu_milli ? cores : "", ", ", memory_mib ? memory : "");
}

const char *describe_request(struct invocation *call, struct json request)
{
    const char *text = "";
    for (struct json entry = json_items(json_get(request, "devices")); json_step(&entry);)
        text = display_join(call, text, ", ", describe_entry(call, entry));
    text = display_join(call, text, ", ",
                        describe_amounts(call, member_amount(request, "cpu_milli"),
                                         member_amount(request, "memory_mib")));
    int64_t instances = member_amount(request, "instances");
    return instances > 1 ? display_format(call, "%" PRId64 " instances of %s", instances, text)
                         : text;
}

/* "" for a whole card. */
static const char *describe_part(struct invocation *call, struct json grant)
{
    struct json mig = json_get(grant, "mig");
    if (json_present(mig)) {
        const char *place = display_join(call, member_text(mig, "profile"), " at ",
                                         display_reading(call, json_get(mig, "start"), ""));
        bool exists = json_flag(json_get(mig, "exists"), false);
        return display_join(call, place, ", ", exists ? member_text(mig, "id") : "yet to be cut");
    }
    struct json vgpu = json_get(grant, "vgpu");
    if (json_present(vgpu))
        return display_join(
            call, member_text(vgpu, "profile"), ", ",
            display_join(call, member_text(vgpu, "uuid"), " on ", member_text(vgpu, "function")));
    const char *sharing = member_text(grant, "sharing");
    return text_equal(sharing, "hami")        ? describe_share(call, grant)
           : text_equal(sharing, "unlimited") ? "shared"
                                              : "";
}

const char *describe_grants(struct invocation *call, struct json grants)
{
    const char *text = "";
    for (struct json grant = json_items(grants); json_step(&grant);)
        text =
            display_join(call, text, ", ",
                         with_remark(call, member_text(grant, "id"), describe_part(call, grant)));
    return text;
}

const char *describe_placements(struct invocation *call, struct json placements)
{
    const char *text = "";
    int64_t count = 0;
    for (struct json placement = json_items(placements); json_step(&placement);)
        if (count++ < FEW_NAMES)
            text =
                display_join(call, text, "; ",
                             display_join(call, member_text(placement, "host"), ": ",
                                          describe_grants(call, json_get(placement, "devices"))));
    return count > FEW_NAMES ? display_format(call, "%s; %" PRId64 " more", text, count - FEW_NAMES)
                             : text;
}

const char *describe_cautions(struct invocation *call, struct json allocation)
{
    const char *text = "";
    struct json expiry = json_get(allocation, "expires_at");
    const char *evictor = member_text(allocation, "evicted_by");
    if (json_present(expiry))
        text = display_format(call, "lapses in %s", display_distance(call, expiry));
    struct json lease_end = json_get(allocation, "lease_ends_at");
    bool is_overdue = json_flag(json_get(allocation, "overdue"), false);
    if (json_present(lease_end))
        text = display_join(call, text, ", ",
                            display_join(call, is_overdue ? "overdue since" : "leased until", " ",
                                         display_time(call, lease_end)));
    if (json_flag(json_get(allocation, "degraded"), false))
        text = display_join(call, text, ", ", "degraded: a card is missing or unhealthy");
    if (json_flag(json_get(allocation, "contested"), false))
        text = display_join(call, text, ", ", "contested: another guest has its card");
    if (*evictor)
        text = display_join(call, text, ", ", display_format(call, "must leave for %s", evictor));
    return text;
}

const char *describe_standing(struct invocation *call, struct json standing)
{
    if (!json_present(standing))
        return "";
    const char *start = display_time(call, json_get(standing, "start_estimate"));
    return display_format(call, "number %s in the queue, %s%s",
                          text_grouped(member_amount(standing, "position")).text,
                          *start ? "to start at about " : "with no estimate", start);
}

const char *describe_window(struct invocation *call, struct json owner)
{
    struct json window = json_get(owner, "window");
    if (!json_present(window))
        return "";
    const char *text = display_join(
        call,
        display_format(call, "maintenance from %s", display_time(call, json_get(window, "from"))),
        " until ", display_time(call, json_get(window, "until")));
    const char *reason = member_text(window, "reason");
    return with_remark(call, text,
                       text_equal(reason, member_text(owner, "cordon_reason")) ? "" : reason);
}

const char *describe_guest(struct invocation *call, struct json allocation)
{
    struct json guest = json_get(allocation, "guest");
    return display_join(call, member_text(guest, "state"), " for ",
                        display_distance(call, json_get(guest, "since")));
}

void describe_field(const char *name, const char *value)
{
    if (*value)
        say("%-15s %s", name, value);
}

static const char *describe_ratio(struct invocation *call, struct json ratio, const char *what)
{
    double value = json_number(ratio, 1);
    return value != 1 ? display_format(call, "%g x %s", value, what) : "";
}

bool describe_settings(struct invocation *call, struct json settings)
{
    const struct label lines[] = {
        {"Added labels", display_labels(call, json_get(settings, "labels"))},
        {"Dedicated to", display_list(call, json_get(settings, "projects"), SIZE_MAX)},
        {"Overcommit",
         display_join(call, describe_ratio(call, json_get(settings, "cpu_overcommit"), "CPU"), ", ",
                      describe_ratio(call, json_get(settings, "memory_overcommit"), "memory"))},
        {"Per free GPU", describe_amounts(call, member_amount(settings, "cpu_milli_per_free_gpu"),
                                          member_amount(settings, "memory_mib_per_free_gpu"))},
        {"Connect", member_text(settings, "connect")},
    };
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        describe_field(lines[i].key, lines[i].value);
        any |= *lines[i].value != '\0';
    }
    return any;
}

static void add_grant(struct table *table, struct json grant)
{
    struct invocation *call = table->call;
    const char *part = describe_part(call, grant);
    int64_t mib = member_amount(grant, "memory_mib");
    if (!*part && json_present(grant))
        part = display_join(call, "all", " ", mib ? display_size(call, mib) : "");
    table_member(table, grant, "id");
    table_member(table, grant, "model");
    table_member(table, grant, "pci_address");
    table_text(table, part);
    bool unverified = json_flag(json_get(grant, "memory_unverified"), false);
    table_text(table, unverified ? "its memory is unknown, so the minimum is not verified" : NULL);
}

static void add_placements(struct table *table, struct json placements, const char *role,
                           bool numbered)
{
    for (struct json placement = json_items(placements); json_step(&placement);) {
        struct json grant = json_items(json_get(placement, "devices"));
        json_step(&grant); /* a placement without devices still has a row */
        do {
            table_text(table, role);
            table_text(table,
                       numbered ? text_grouped(member_amount(placement, "instance")).text : "");
            table_member(table, placement, "host");
            add_grant(table, grant);
        } while (json_step(&grant));
    }
}

bool describe_holdings(struct invocation *call, struct json allocation)
{
    struct table table =
        table_open(call, "MOVE?, >INSTANCE?, HOST, DEVICE?, MODEL?, PCI ADDRESS?, PART?, NOTE?");
    struct json destination = json_get(allocation, "destination");
    bool numbered = member_count(allocation, "placements") > 1;
    add_placements(&table, json_get(allocation, "placements"),
                   json_present(destination) ? "from" : NULL, numbered);
    add_placements(&table, destination, "to", numbered);
    return table_print(&table, stdout);
}

bool describe_outcome(struct invocation *call, struct json allocation)
{
    if (call->json)
        return session_print_json(call, allocation);
    const char *id = member_text(allocation, "id");
    const char *state = member_text(allocation, "state");
    struct json standing = json_get(allocation, "queue");
    if (json_present(standing)) {
        say("%s is %s.", id,
            display_join(call, describe_standing(call, standing), ": ",
                         member_text(standing, "reason")));
        puts("\nIt has no cards yet, so do not start the workload.");
        return true;
    }
    say("%s is %s.", id, with_remark(call, state, describe_cautions(call, allocation)));
    putchar('\n');
    if (!describe_holdings(call, allocation))
        return false;
    const char *next = text_equal(state, "reserved") ? "Confirm it before the workload starts."
                       : text_equal(state, "moving")
                           ? "Confirm it once the workload has moved, or abort the move."
                       : text_equal(state, "waiting")
                           ? "Do not start the workload while it is waiting for the room."
                           : NULL;
    if (next)
        printf("\n%s\n", next);
    return true;
}

bool describe_rejections(struct invocation *call, struct json rejections, FILE *stream)
{
    struct table table = table_open(call, "WHY NOT, >HOSTS, NEAREST MISS");
    for (struct json rejection = json_items(rejections); json_step(&rejection);) {
        const char *name = member_text(rejection, "predicate");
        const int64_t hosts = member_amount(rejection, "hosts");
        const char *failure = predicate_failure(name, (size_t)hosts);
        table_text(&table, failure ? failure : display_format(call, "rule %s", name));
        table_number(&table, hosts);
        table_member(&table, rejection, "example");
    }
    return table_print_below(&table, stream);
}
