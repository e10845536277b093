#include "cli/entry_flags.h"

#include <string.h>

#include "cli/request_flags.h"
#include "model/limits.h"
#include "system/units.h"

/* All repeat, since each may come again after --and. */
const struct option_spec device_options[] = {
    {"gpus", "N", "how many distinct cards (1, if another of these flags is given)", true},
    {"model", "NAME,...", "any of these models; a100 matches NVIDIA A100-SXM4-80GB", true},
    {"min-memory", "SIZE", "the least memory that each card must offer", true},
    {"strict-memory", NULL, "never take a card whose memory is unknown", true},
    {"sharing", "MODE", "exclusive (the default), unlimited, hami or mig", true},
    {"share-memory", "SIZE", "a hami share of this size, or a percentage: 8GiB, 50%", true},
    {"share-cores", "PERCENT", "the share's part of the card's cores", true},
    {"mig-profile", "NAME", "a MIG instance of this profile, such as 3g.40gb", true},
    {"exclude-model", "NAME,...", "none of these models", true},
    {"vendor", "NAME", "only this vendor's", true},
    {"system", "NAME", "only cards of this system, such as h100_sxm", true},
    {"device", "ID,...", "only these devices", true},
    {"exclude-device", "ID,...", "none of these devices", true},
    {"path", "PATH", "only the device with this path", true},
    {"type", "WORD", "gpu (the default), nic, nvme, usb, npu or another type", true},
    {"count", "N", "the same as --gpus, for any type", true},
    {"and", NULL, "the device flags after this describe another kind of device", true},
    {0},
};

#define ENTRY_FIELD(flag, kind, member) FIELD(flag, kind, struct entry, member)

const struct field entry_fields[] = {
    {ENTRY_FIELD("gpus", FIELD_INTEGER, count), .most = LIMIT_DEVICES},
    {ENTRY_FIELD("count", FIELD_INTEGER, count), .most = LIMIT_DEVICES},
    {ENTRY_FIELD("model", FIELD_NAMES, models)},
    {ENTRY_FIELD("min-memory", FIELD_MIB, min_memory_mib)},
    {ENTRY_FIELD("strict-memory", FIELD_SWITCH, strict_memory)},
    {ENTRY_FIELD("sharing", FIELD_CHOICE, sharing), .words = sharing_names, .most = SHARING_COUNT},
    {ENTRY_FIELD("mig-profile", FIELD_TEXT, mig_profile)},
    {ENTRY_FIELD("exclude-model", FIELD_NAMES, exclude_models)},
    {ENTRY_FIELD("vendor", FIELD_TEXT, vendor)},
    {ENTRY_FIELD("system", FIELD_TEXT, system)},
    {ENTRY_FIELD("device", FIELD_NAMES, ids)},
    {ENTRY_FIELD("exclude-device", FIELD_NAMES, exclude_ids)},
    {ENTRY_FIELD("path", FIELD_TEXT, path)},
    {ENTRY_FIELD("type", FIELD_TEXT, type)},
    {0},
};

static bool read_percent(struct invocation *call, const char *flag, int64_t least, int32_t *percent)
{
    const char *text = flag_text(call, flag + 2);
    if (!text)
        return true;
    size_t length = strlen(text);
    const char *number =
        arena_format(call->arena, "%.*s", (int)length - (length && text[length - 1] == '%'), text);
    int64_t value;
    if (!number)
        return status_no_memory(&call->status);
    if (!units_parse_integer(number, least, 100, flag, &value, &call->status))
        return verb_blame_usage(call);
    *percent = (int32_t)value;
    return true;
}

static bool read_share(struct invocation *call, struct entry *entry)
{
    const char *memory = flag_text(call, "share-memory");
    if (memory) {
        entry->memory_mib = entry->memory_percent = 0;
        if (strchr(memory, '%') ? !read_percent(call, "--share-memory", 1, &entry->memory_percent)
                                : !flag_mib(call, "share-memory", &entry->memory_mib))
            return false;
    }
    if (entry->count && entry->sharing == SHARING_HAMI && !entry->memory_mib &&
        !entry->memory_percent)
        return verb_misuse(call, "a hami share needs --share-memory, such as 8GiB or 50%%");
    return read_percent(call, "--share-cores", 0, &entry->cores_percent);
}

static bool asks_for_share(const struct invocation *call)
{
    return flag_given(call, "share-memory") || flag_given(call, "share-cores");
}

/* A mode follows from its own flags, and what belonged to the former mode goes. */
static bool settle_mode(struct invocation *call, struct entry *entry)
{
    bool asks_for_mig = flag_given(call, "mig-profile");
    if (!flag_given(call, "sharing") && (asks_for_share(call) || asks_for_mig))
        entry->sharing = asks_for_mig ? SHARING_MIG : SHARING_HAMI;
    if (entry->sharing != SHARING_HAMI && asks_for_share(call))
        return verb_misuse(call, "--share-memory and --share-cores are for hami sharing only");
    if (entry->sharing != SHARING_MIG && asks_for_mig)
        return verb_misuse(call, "--mig-profile: is for mig sharing only");
    if (entry->sharing != SHARING_HAMI)
        entry->memory_mib = entry->memory_percent = entry->cores_percent = 0;
    if (entry->sharing != SHARING_MIG)
        entry->mig_profile = NULL;
    return true;
}

static bool edit_entry(struct invocation *call, struct request *request, struct entry *entry)
{
    static const struct entry defaults = {.count = 1, .type = "gpu"};
    if (!entry)
        return status_no_memory(&call->status);
    if (!flag_exclude(call, "gpus", "count") ||
        !fields_apply(call, entry_fields, entry, &defaults, &request->arena) ||
        !settle_mode(call, entry) || !read_share(call, entry))
        return false;
    if (flag_given(call, "gpus") && !text_equal_nocase(entry->type, "gpu"))
        return verb_misuse(call,
                           "--gpus: these devices are of type %s; use --count, and --and "
                           "between kinds of device",
                           entry->type);
    if (entry->count == 0) {
        size_t after = (size_t)(&request->entries[--request->entry_count] - entry);
        memmove(entry, entry + 1, after * sizeof *entry);
    }
    return true;
}

static bool edit_chosen_entry(struct invocation *call, struct request *request)
{
    int64_t index = -1;
    if (flag_given(call, "entry"))
        return flag_integer(call, "entry", 0, (int64_t)request->entry_count - 1, &index) &&
               edit_entry(call, request, &request->entries[index]);
    const char *type = flag_given(call, "type") ? flag_text(call, "type") : "gpu";
    struct entry *chosen = NULL;
    for (size_t i = 0; i < request->entry_count; i++) {
        if (!text_equal_nocase(request->entries[i].type, type))
            continue;
        if (chosen)
            return verb_misuse(call, "the request has several kinds of %s; choose with --entry",
                               type);
        chosen = &request->entries[i];
    }
    bool names_a_kind = flag_given(call, "type") || flag_given(call, "gpus");
    if (!chosen && !names_a_kind && request->entry_count == 1)
        chosen = request->entries;
    if (!chosen && !names_a_kind && (request->entry_count || flag_given(call, "unset")))
        return verb_misuse(call, "the request has no GPUs to change; give --gpus or --type");
    return edit_entry(call, request, chosen ? chosen : request_add_entry(request));
}

static bool check_repeats(struct invocation *call)
{
    const struct options *options = &call->options;
    for (size_t i = 0; i < options->count; i++) {
        const struct given_option *given = &options->given[i];
        bool is_list = !given->spec->argument || strstr(given->spec->argument, "...");
        if (!is_list && flag_text(call, given->spec->name) != given->value)
            return verb_misuse(call, "--%s: is given twice; put --and between kinds of device",
                               given->spec->name);
    }
    return true;
}

static bool apply_stretch(struct invocation *call, struct request *request, bool is_first)
{
    if (!check_repeats(call))
        return false;
    if (!fields_touched(call, entry_fields) && !asks_for_share(call))
        return is_first || verb_misuse(call, "--and: must be followed by device flags");
    if (is_first)
        return edit_chosen_entry(call, request);
    if (flag_given(call, "entry"))
        return verb_misuse(call, "--entry: must come before --and");
    return edit_entry(call, request, request_add_entry(request));
}

/* The invocation is shown one stretch of its flags at a time. */
bool entry_flags_apply(struct invocation *call, struct request *request)
{
    struct given_option *all = call->options.given;
    size_t count = call->options.count;
    bool valid = true;
    for (size_t start = 0, end = 0; valid && count && start <= count; start = ++end) {
        while (end < count && !text_equal(all[end].spec->name, "and"))
            end++;
        call->options.given = all + start;
        call->options.count = end - start;
        valid = apply_stretch(call, request, start == 0);
    }
    call->options.given = all;
    call->options.count = count;
    return valid;
}
