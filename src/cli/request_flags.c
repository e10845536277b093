#include "cli/request_flags.h"

#include <string.h>

#include "cli/entry_flags.h"
#include "model/limits.h"
#include "system/file.h"
#include "wire/request_json.h"

const struct option_spec request_options[] = {
    {"cpus", "CORES", "CPU for each instance: 8, 0.5, 500m", false},
    {"memory", "SIZE", "host memory for each instance", false},
    {"instances", "N", "place this many, all or none", false},
    {"locality", "RULE", "any, numa (one node) or nvlink (connected GPUs)", false},
    {"share-cards", NULL, "let different kinds of device land on one shared card", false},
    {"policy", "NAME", "pack, binpack, spread or lowload", false},
    {"zone", "NAME", "only hosts of this zone", false},
    {"host", "NAME,...", "only these hosts", true},
    {"exclude-host", "NAME,...", "none of these hosts", true},
    {"prefer-host", "NAME,...", "these hosts first", true},
    {"label", "KEY=VALUE,...", "only hosts with these labels", true},
    {"exclude-label", "KEY=VALUE,...", "no host with one of these labels", true},
    {"prefer-label", "KEY=VALUE,...", "hosts with these labels first", true},
    {"avoid-label", "KEY=VALUE,...", "hosts with these labels last", true},
    {"group", "NAME", "belong to this group of allocations", false},
    {"group-rule", "RULE", "apart (the default) or together", false},
    {"group-over", "KEY", "host (the default), zone or a label's key", false},
    {"project", "NAME", "the project whose quota pays", false},
    {"owner", "NAME", "the platform that runs the workload, for reconciling", false},
    {"priority", "N", "a plan may evict workloads of lower priority", false},
    {"movable", NULL, "a plan or a drain may move it", false},
    {"ttl", "DURATION", "only reserve, and lapse unless confirmed in this time", false},
    {"request", "FILE", "start from this JSON request; - is standard input", false},
    {0},
};

#define REQUEST_FIELD(flag, kind, member) FIELD(flag, kind, struct request, member)

static const struct field request_fields[] = {
    {REQUEST_FIELD("cpus", FIELD_CPU, cpu_milli)},
    {REQUEST_FIELD("memory", FIELD_MIB, memory_mib)},
    {REQUEST_FIELD("instances", FIELD_INTEGER, instances), .least = 1, .most = LIMIT_INSTANCES},
    {REQUEST_FIELD("locality", FIELD_CHOICE, locality), .words = locality_names,
     .most = LOCALITY_COUNT},
    {REQUEST_FIELD("share-cards", FIELD_SWITCH, share_cards)},
    {REQUEST_FIELD("policy", FIELD_CHOICE, policy), .words = policy_names, .most = POLICY_COUNT},
    {REQUEST_FIELD("zone", FIELD_TEXT, zone)},
    {REQUEST_FIELD("host", FIELD_NAMES, hosts)},
    {REQUEST_FIELD("exclude-host", FIELD_NAMES, exclude_hosts)},
    {REQUEST_FIELD("prefer-host", FIELD_NAMES, prefer_hosts)},
    {REQUEST_FIELD("label", FIELD_LABELS, require_labels)},
    {REQUEST_FIELD("exclude-label", FIELD_LABELS, exclude_labels)},
    {REQUEST_FIELD("prefer-label", FIELD_LABELS, prefer_labels)},
    {REQUEST_FIELD("avoid-label", FIELD_LABELS, avoid_labels)},
    {REQUEST_FIELD("group", FIELD_TEXT, group.name)},
    {REQUEST_FIELD("group-rule", FIELD_CHOICE, group.rule), .words = group_rule_names,
     .most = GROUP_RULE_COUNT},
    {REQUEST_FIELD("group-over", FIELD_TEXT, group.over)},
    {REQUEST_FIELD("project", FIELD_TEXT, project)},
    {REQUEST_FIELD("owner", FIELD_TEXT, owner)},
    {REQUEST_FIELD("priority", FIELD_INTEGER, priority), .least = INT32_MIN, .most = INT32_MAX},
    {REQUEST_FIELD("movable", FIELD_SWITCH, movable)},
    {REQUEST_FIELD("ttl", FIELD_SECONDS, ttl_seconds)},
    {0},
};

static struct request *read_request_file(const char *path, struct status *status)
{
    struct file file;
    if (!file_read(path, &file, status))
        return NULL;
    struct request *request = wire_parse_request(file.text, file.size, status);
    if (!request)
        status_prefix(status, "%s: ", file.name);
    file_clear(&file);
    return request;
}

/* Not prepared. NULL with the status set. */
static struct request *starting_point(struct invocation *call, const char *current)
{
    const char *path = flag_text(call, "request");
    struct request *base = NULL;
    if (path || current) {
        base = path ? read_request_file(path, &call->status)
                    : wire_parse_request(current, strlen(current), &call->status);
        if (!base)
            return NULL;
    }
    struct request *request = base ? request_clone(base) : request_new();
    request_free(base);
    return request || status_no_memory(&call->status) ? request : NULL;
}

static bool edit(struct invocation *call, struct request *request, bool is_new)
{
    static const struct request defaults = {
        .instances = 1, .policy = POLICY_DEFAULT, .group.over = "host"};
    if (!fields_check_unset(call, request_fields, entry_fields) ||
        !fields_apply(call, request_fields, request, &defaults, &request->arena) ||
        !entry_flags_apply(call, request))
        return false;
    if (!request->group.name && (flag_given(call, "group-rule") || flag_given(call, "group-over")))
        return verb_misuse(call, "--group-rule and --group-over need --group");
    if (is_new && !request->entry_count && !request->cpu_milli && !request->memory_mib)
        return verb_misuse(call, "the request asks for nothing; give --gpus, --cpus or --request");
    return request_prepare(request, &call->status) || verb_blame_usage(call);
}

bool request_flags_write(struct invocation *call, const char *current, struct json_writer *writer)
{
    struct request *request = starting_point(call, current);
    bool valid = request && edit(call, request, !current && !flag_given(call, "request"));
    if (valid)
        wire_write_request(writer, NULL, request);
    request_free(request);
    return valid;
}
