#include "cli/request_flags.h"

#include <string.h>

#include "cli/fields.h"
#include "model/limits.h"
#include "system/file_kind.h"
#include "system/units.h"
#include "wire/record_json.h"

/* A count of 0 removes the entry. */
#define COUNT_FIELD FIELD_OF(entry, count), .initial.integer = 1, .most = LIMIT_DEVICES

static const struct field entry_extra_fields[] = {
    {COUNT_FIELD,
     .flag = {"gpus", "N", "how many distinct cards (1, if another of these flags is given)", 1}},
    {COUNT_FIELD, .flag = {"count", "N", "the same as --gpus, for any type", 16}},
    {.flag = {"share-memory", "SIZE", "a hami share of this size, or a percentage: 8GiB, 50%", 6}},
    {.flag = {"share-cores", "PERCENT", "the share's part of the card's cores", 7}},
};

static const struct field request_extra_fields[] = {
    {.flag = {"and", NULL, "the device flags after this describe another kind of device", 20}},
    {.flag = {"request", "FILE", .help = "start from this JSON request; - is standard input"}},
};

static const struct record_type entry_extras = {RECORD_OF(entry, entry_extra_fields)};
static const struct record_type request_extras = {RECORD_OF(request, request_extra_fields)};

/* An entry's flags repeat, since each may come again after --and. */
const struct record_flags request_flags[] = {{&entry_extras, true},
                                             {&entry_record, true},
                                             {&request_record, false},
                                             {&request_extras, false},
                                             {0}};

static bool read_share(struct invocation *call, struct entry *entry)
{
    const char *memory = flag_text(call, "share-memory"), *cores = flag_text(call, "share-cores");
    if (memory && !units_parse_share(memory, "--share-memory", &entry->memory_mib,
                                     &entry->memory_percent, &call->status))
        return verb_blame_usage(call);
    if (entry->count && entry->sharing == SHARING_HAMI && !entry->memory_mib &&
        !entry->memory_percent)
        return verb_misuse(call, "a hami share needs --share-memory, such as 8GiB or 50%%");
    return !cores ||
           units_parse_percent(cores, 0, "--share-cores", &entry->cores_percent, &call->status) ||
           verb_blame_usage(call);
}

static bool asks_for_share(const struct invocation *call)
{
    return flag_given(call, "share-memory") || flag_given(call, "share-cores");
}

/* A mode follows from its own flags, and what belonged to the former mode goes. */
static bool settle_mode(struct invocation *call, struct entry *entry)
{
    bool asks_for_mig = flag_given(call, "mig-profile");
    bool asks_for_vgpu = flag_given(call, "vgpu");
    if (!flag_given(call, "sharing") && (asks_for_share(call) || asks_for_mig || asks_for_vgpu))
        entry->sharing = asks_for_mig ? SHARING_MIG : asks_for_vgpu ? SHARING_VGPU : SHARING_HAMI;
    if (entry->sharing != SHARING_HAMI && asks_for_share(call))
        return verb_misuse(call, "--share-memory and --share-cores are for hami sharing only");
    if (entry->sharing != SHARING_MIG && asks_for_mig)
        return verb_misuse(call, "--mig-profile: is for mig sharing only");
    if (entry->sharing != SHARING_VGPU && asks_for_vgpu)
        return verb_misuse(call, "--vgpu: is for vgpu sharing only");
    if (entry->sharing != SHARING_VGPU)
        entry->vgpu_profile = NULL;
    if (entry->sharing != SHARING_HAMI)
        entry->memory_mib = entry->memory_percent = entry->cores_percent = 0;
    if (entry->sharing != SHARING_MIG)
        entry->mig_profile = NULL;
    return true;
}

static bool edit_entry(struct invocation *call, struct request *request, struct entry *entry)
{
    if (!entry)
        return status_no_memory(&call->status);
    if (!flag_exclude(call, "gpus", "count") ||
        !fields_apply(call, &entry_extras, entry, &request->arena) ||
        !fields_apply(call, &entry_record, entry, &request->arena) || !settle_mode(call, entry) ||
        !read_share(call, entry))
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
    if (!fields_touched(call, &entry_record) && !fields_touched(call, &entry_extras))
        return is_first || verb_misuse(call, "--and: must be followed by device flags");
    if (is_first)
        return edit_chosen_entry(call, request);
    if (flag_given(call, "entry"))
        return verb_misuse(call, "--entry: must come before --and");
    return edit_entry(call, request, request_add_entry(request));
}

/* The invocation is shown one stretch of its flags at a time. */
static bool edit_entries(struct invocation *call, struct request *request)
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

static struct request *read_request_file(const char *path, struct status *status)
{
    struct file file;
    if (!file_read(path, &file, status))
        return NULL;
    struct request *request = wire_parse_request(file.text, file.size, status);
    if (!request) {
        status_prefix(status, "%s: ", file.name);
        file_kind_blame(&file, FILE_REQUEST, status);
    }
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
    if (!fields_check_unset(call, request_flags) ||
        !fields_apply(call, &request_record, request, &request->arena) ||
        !edit_entries(call, request))
        return false;
    if (!request->group.name && (flag_given(call, "group-rule") || flag_given(call, "group-over")))
        return verb_misuse(call, "--group-rule and --group-over need --group");
    if (is_new && !request->entry_count && !request->cpu_milli && !request->memory_mib)
        return verb_misuse(call, "the request asks for nothing; give --gpus, --cpus or --request");
    return request_prepare(request, &call->status) || verb_blame_usage(call);
}

bool request_flags_write(struct invocation *call, const char *current, struct json_writer *writer)
{
    return request_flags_write_as(call, NULL, current, writer);
}

bool request_flags_write_as(struct invocation *call, const char *key, const char *current,
                            struct json_writer *writer)
{
    struct request *request = starting_point(call, current);
    bool valid = request && edit(call, request, !current && !flag_given(call, "request"));
    if (valid)
        wire_write_request(writer, key, request);
    request_free(request);
    return valid;
}
