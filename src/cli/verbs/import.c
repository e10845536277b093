#include <string.h>

#include "cli/phrase.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "formats/hosts_csv.h"
#include "formats/hosts_json.h"
#include "formats/kube_node.h"
#include "model/limits.h"
#include "wire/host_json.h"

struct import {
    struct invocation *call;
    struct file file;
    struct host_defaults defaults;
    struct host_list hosts;
};

static bool read_csv(struct import *import)
{
    return hosts_csv_read(&import->file, &import->defaults, &import->hosts, &import->call->status);
}

static bool read_json(struct import *import)
{
    return hosts_json_read(&import->file, &import->defaults, &import->hosts, &import->call->status);
}

static bool read_kube_nodes(struct import *import)
{
    struct kube_node_options options = {.defaults = import->defaults};
    return flag_integer(import->call, "volcano-memory-factor", 1, LIMIT_AMOUNT,
                        &options.volcano_memory_factor) &&
           kube_nodes_read(&import->file, &options, &import->hosts, &import->call->status);
}

static const struct format {
    const char *name;
    const char *extension; /* of the files that need no --format */
    bool (*read)(struct import *import);
} formats[] = {
    {"hosts-csv", ".csv", read_csv},
    {"json", ".json", read_json},
    {"kube-nodes", NULL, read_kube_nodes},
};

static bool choose_format(struct invocation *call, int *format)
{
    const char *names[COUNT_OF(formats)];
    const char *extension = strrchr(verb_operand(call, 0), '.');
    *format = -1;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        names[i] = formats[i].name;
        if (extension && text_equal_nocase(extension, formats[i].extension))
            *format = (int)i;
    }
    return flag_choice(call, "format", names, COUNT_OF(names), format) &&
           (*format >= 0 ||
            verb_misuse(call, "--format: is required, as the file's name does not tell"));
}

static bool read_hosts(struct import *import)
{
    struct invocation *call = import->call;
    int format;
    int sharing = SHARING_EXCLUSIVE;
    if (!choose_format(call, &format) ||
        !flag_choice(call, "sharing", sharing_names, SHARING_COUNT, &sharing) ||
        !flag_mib(call, "gpu-memory", &import->defaults.gpu_memory_mib))
        return false;
    import->defaults.sharing = (enum sharing)sharing;
    return file_read(verb_operand(call, 0), &import->file, &call->status) &&
           formats[format].read(import);
}

struct tally {
    int64_t devices;
    int64_t unsized_gpus;
    int64_t unsized_hosts;
};

static struct tally tally_devices(const struct host_list *hosts)
{
    struct tally tally = {0};
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = hosts->items[i];
        tally.unsized_hosts += !host->cpu_milli || !host->memory_mib;
        for (size_t j = 0; j < host->device_count; j++, tally.devices++)
            tally.unsized_gpus += host->devices[j].is_gpu && !host->devices[j].memory_mib;
    }
    return tally;
}

static void print_notes(const struct import *import)
{
    for (size_t i = 0; i < import->hosts.notes.count; i++)
        terminal_line(stderr, "berth: note: %s", import->hosts.notes.items[i]);
    struct tally tally = tally_devices(&import->hosts);
    if (tally.unsized_hosts)
        terminal_line(stderr, "berth: note: %s without CPU or memory will refuse requests for it",
                      phrase_count(import->call, tally.unsized_hosts, "host"));
    if (tally.unsized_gpus)
        terminal_line(stderr, "berth: note: the memory of %s is unknown; --gpu-memory supplies it",
                      phrase_count(import->call, tally.unsized_gpus, "GPU"));
}

static struct json_writer *write_hosts(struct json_writer *writer, const struct host_list *hosts)
{
    json_begin_object(writer, NULL);
    json_begin_array(writer, "hosts");
    for (size_t i = 0; i < hosts->count; i++)
        wire_write_host(writer, NULL, hosts->items[i], HOST_INVENTORY);
    json_end_array(writer);
    json_end_object(writer);
    return writer;
}

static bool deliver(struct invocation *call, const struct host_list *hosts)
{
    if (flag_given(call, "print"))
        return session_print_written(call,
                                     write_hosts(&(struct json_writer){.indents = true}, hosts));
    write_hosts(session_body(call), hosts);
    struct json result;
    const char *path =
        session_query_switch(call, "/v1/hosts", "take_over", flag_given(call, "take-over"));
    if (!session_change(call, "POST", path, &result))
        return false;
    if (call->json)
        return session_print_json(call, result);
    say("Imported %s with %s: %s new, %s already known.",
        phrase_count(call, (int64_t)hosts->count, "host"),
        phrase_count(call, tally_devices(hosts).devices, "device"),
        text_grouped(member_amount(result, "created")).text,
        text_grouped(member_amount(result, "updated")).text);
    return true;
}

static bool run(struct invocation *call)
{
    struct import import = {.call = call};
    bool done = read_hosts(&import);
    if (done) {
        print_notes(&import);
        done = deliver(call, &import.hosts);
    }
    host_list_clear(&import.hosts);
    file_clear(&import.file);
    return done;
}

static const struct option_spec options[] = {
    {"format", "NAME", "hosts-csv (for .csv), json (for .json) or kube-nodes", false},
    {"sharing", "MODE",
     "where the file does not say: exclusive (the default), unlimited, hami or mig", false},
    {"gpu-memory", "SIZE", "each GPU's memory, where the file does not say", false},
    {"volcano-memory-factor", "N", "for kube-nodes, the Volcano plugin's gpuMemoryFactor (1)",
     false},
    {"take-over", NULL, "also replace inventories that another source registered", false},
    {"print", NULL, "print the hosts as JSON, and call no server", false},
    {0},
};

const struct verb import_verb = {
    {.name = "berth import",
     .operands = "FILE",
     .summary = "Register the hosts of a file, all or none.",
     .details =
         "A CSV file needs the columns name and gpus, and may have model, gpu_memory, cpus,\n"
         "memory, sharing, slots, zone and labels. A known host's inventory is replaced; its\n"
         "allocations, cordons and settings stay. The file - is standard input.\n",
     .examples = "berth import hosts.csv --gpu-memory 80GiB\n"
                 "berth import hosts.csv --sharing hami --print\n"
                 "kubectl get nodes -o json | berth import --format kube-nodes -\n",
     .least_operands = 1,
     .most_operands = 1,
     .options = {options, reason_option}},
    run,
};
