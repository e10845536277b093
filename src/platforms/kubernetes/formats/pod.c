#include "platforms/kubernetes/formats/pod.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/kubevirt.h"
#include "platforms/kubernetes/formats/quantity.h"
#include "platforms/kubernetes/formats/text.h"
#include "system/units.h"
#include "wire/timestamp.h"

enum {
    GANG_NAME_LIMIT = 63,
    GANG_SIZE_LIMIT = 256,
    CARD_MIB_LIMIT = 1 << 24 /* above any card, and below any size that was meant as bytes */
};

static const struct kube_words hami_words = {KUBE_NVIDIA_CARDS, "nvidia.com/gpumem",
                                             "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"};
static const struct kube_words volcano = {KUBE_VOLCANO_CARDS, "volcano.sh/vgpu-memory",
                                          "volcano.sh/vgpu-memory-percentage",
                                          "volcano.sh/vgpu-cores"};
static const char hamis_devices[] = "hami.io/vgpu-devices-allocated";
static const char volcanos_devices[] = "volcano.sh/vgpu-ids-new";

/* With the plugins' defaults in place of what is not set. */
static struct kube_dialect completed(struct kube_dialect dialect)
{
    struct kube_words *words = &dialect.hami;
    words->cards = words->cards ? words->cards : hami_words.cards;
    words->memory = words->memory ? words->memory : hami_words.memory;
    words->percent = words->percent ? words->percent : hami_words.percent;
    words->cores = words->cores ? words->cores : hami_words.cores;
    dialect.hami_memory_factor = amount_max(dialect.hami_memory_factor, 1);
    dialect.volcano_memory_factor = amount_max(dialect.volcano_memory_factor, 1);
    return dialect;
}

/* A walk over the init containers and then the others. */
struct walk {
    struct json spec, container;
    enum kube_role role;
};

static struct walk walk_containers(struct json spec)
{
    return (struct walk){spec, json_items(json_get(spec, "initContainers")), KUBE_INIT};
}

static bool walk_on(struct walk *walk)
{
    if (walk->role == KUBE_MAIN)
        return json_step(&walk->container);
    if (json_step(&walk->container)) {
        const char *restart = json_text(json_get(walk->container, "restartPolicy"));
        walk->role = text_equal(restart, "Always") ? KUBE_SIDECAR : KUBE_INIT;
        return true;
    }
    walk->role = KUBE_MAIN;
    walk->container = json_items(json_get(walk->spec, "containers"));
    return json_step(&walk->container);
}

static struct json resource_list(struct json container, const char *which)
{
    return json_get(json_get(container, "resources"), which);
}

/* A request is what is scheduled. An extended resource's equals its limit. */
static struct json resource(struct json container, const char *name)
{
    struct json request = json_get(resource_list(container, "requests"), name);
    return json_present(request) ? request : json_get(resource_list(container, "limits"), name);
}

static bool is_among(const char *key, const struct kube_words *words)
{
    return text_equal(key, words->cards) || text_equal(key, words->memory) ||
           text_equal(key, words->percent) || text_equal(key, words->cores);
}

static bool is_mig(const char *key)
{
    return text_begins(key, KUBE_NVIDIA_MIG);
}

static bool is_legacy(const char *key)
{
    return text_equal(key, "volcano.sh/gpu-memory") || text_equal(key, "volcano.sh/gpu-number");
}

/* Beside a HAMi that has renamed its count, NVIDIA's plugin can go on serving the usual name. */
static bool is_count(const char *key, const struct kube_dialect *dialect)
{
    return text_equal(key, dialect->hami.cards) || text_equal(key, KUBE_NVIDIA_CARDS) ||
           text_equal(key, KUBE_NVIDIA_SLICES) || text_equal(key, volcano.cards);
}

bool kube_is_container_resource(const struct kube_dialect *dialect, const char *resource)
{
    struct kube_dialect whole = completed(*dialect);
    return is_count(resource, &whole) || is_among(resource, &whole.hami) || is_mig(resource) ||
           is_among(resource, &volcano) || is_legacy(resource);
}

static void survey_list(struct json list, const struct kube_dialect *dialect, struct kube_pod *pod)
{
    for (struct json item = json_members(list); json_step(&item);) {
        if (json_kind(item) == JSON_TEXT && text_equal(json_text(item), "0"))
            continue;
        pod->is_volcano |= is_among(item.key, &volcano) || is_legacy(item.key);
        if (is_count(item.key, dialect) && !pod->count_resource)
            pod->count_resource = arena_text(&pod->arena, item.key);
        if (kube_is_container_resource(dialect, item.key) || kube_vm_type(dialect, item.key))
            pod->wants_gpus = true;
        else if (strchr(item.key, '/'))
            names_add(&pod->other_resources, &pod->arena, item.key);
    }
}

/* Lists the containers, and finds whether and in whose words they want GPUs. It reads no amount but
 * zero, so that a pod with a bad one is still known for a GPU pod. */
static void survey(struct json spec, const struct kube_dialect *dialect, struct kube_pod *pod)
{
    for (struct walk walk = walk_containers(spec); walk_on(&walk);) {
        struct kube_container *containers =
            arena_grow(&pod->arena, pod->containers, pod->container_count, sizeof *containers);
        if (!containers)
            return;
        pod->containers = containers;
        containers[pod->container_count++].role = walk.role;
        survey_list(resource_list(walk.container, "limits"), dialect, pod);
        survey_list(resource_list(walk.container, "requests"), dialect, pod);
    }
}

/* The most that the containers have at any one time, as the kubelet counts it. */
static int64_t peak_of(struct json spec, const char *name, enum kube_unit unit)
{
    int64_t running = 0, peak = 0;
    for (struct walk walk = walk_containers(spec); walk_on(&walk) && peak <= JSON_INTEGER_LIMIT;) {
        int64_t total = running + kube_quantity(resource(walk.container, name), unit, 0);
        if (walk.role != KUBE_INIT)
            running = total;
        peak = total > peak ? total : peak;
    }
    return peak;
}

static int32_t peak_cards(struct json spec, const char *name)
{
    int64_t peak = peak_of(spec, name, KUBE_WHOLE);
    if (peak <= LIMIT_DEVICES)
        return (int32_t)peak;
    json_fail(spec, "asks for more than %d of %s", LIMIT_DEVICES, name);
    return 0;
}

static struct kube_share read_share(struct json container, const struct kube_dialect *dialect,
                                    const struct kube_pod *pod)
{
    const struct kube_words *words = pod->is_volcano ? &volcano : &dialect->hami;
    int64_t unit_mib =
        pod->is_volcano ? dialect->volcano_memory_factor : dialect->hami_memory_factor;
    struct json memory = resource(container, words->memory);
    struct json percentage = resource(container, words->percent);
    int64_t units = kube_quantity(memory, KUBE_WHOLE, 0);
    int64_t percent = kube_quantity(percentage, KUBE_WHOLE, 0);
    int64_t cores = kube_quantity(resource(container, words->cores), KUBE_WHOLE, 0);
    if (units > CARD_MIB_LIMIT / unit_mib && unit_mib > 1)
        json_fail(memory, "counts units of %s MiB, and no card has %s of them",
                  text_grouped(unit_mib).text, text_grouped(units).text);
    else if (units > CARD_MIB_LIMIT)
        json_fail(memory, "counts MiB, not bytes, so this is %s MiB; for 16 GiB write 16384",
                  text_grouped(units).text);
    if (percent > 100)
        json_fail(percentage, "must be at most 100");
    if (!json_ok(container))
        return (struct kube_share){0};
    /* Given both, HAMi goes by the size and Volcano by the percentage. */
    bool is_sized = units && !(pod->is_volcano && percent);
    return (struct kube_share){is_sized ? units * unit_mib : 0, is_sized ? 0 : (int32_t)percent,
                               cores < CARD_CORES ? (int32_t)cores : CARD_CORES};
}

/* HAMi's webhook gives all cores to a container that names neither them nor a part of the memory.
 * It runs before the scheduler's defaults apply, so it comes first here too. */
static void add_hamis_defaults(struct json object, const struct kube_dialect *dialect,
                               struct kube_share *share)
{
    bool is_sized = share->memory_mib || share->memory_percent;
    if (!json_present(resource(object, dialect->hami.cores)))
        share->cores_percent =
            !is_sized || share->memory_percent == 100 ? CARD_CORES : dialect->hami_default_cores;
    if (!is_sized)
        share->memory_mib = dialect->hami_default_memory_mib;
}

static void read_container(struct json object, const struct kube_dialect *dialect,
                           const struct kube_pod *pod, struct kube_container *container)
{
    const char *count_name = pod->is_volcano ? volcano.cards : dialect->hami.cards;
    int64_t cards = pod->count_resource
                        ? kube_quantity(resource(object, pod->count_resource), KUBE_WHOLE, 0)
                        : 0;
    struct kube_share share = read_share(object, dialect, pod);
    /* The kubelet calls a device plugin only for the count. HAMi's webhook adds it. */
    if (!cards && (share.memory_mib || share.memory_percent || share.cores_percent))
        json_fail(object, "asks for GPU memory or cores but for no card; add %s: 1%s", count_name,
                  pod->other_resources.count && !pod->is_volcano
                      ? ", or set hami_resource_count_name if HAMi has renamed that"
                      : "");
    if (!cards || !json_ok(object))
        return;
    container->has_default_memory = !share.memory_mib && !share.memory_percent;
    if (!pod->is_volcano)
        add_hamis_defaults(object, dialect, &share);
    if (!share.memory_mib && !share.memory_percent)
        share.memory_percent = 100;
    container->cards = (int32_t)cards;
    container->share = share;
}

static void count_mig(struct json spec, const char *key, struct kube_pod *pod)
{
    const char *name = key + strlen(KUBE_NVIDIA_MIG);
    char *profile = arena_copy(&pod->arena, name, strlen(name) + 1, 1);
    if (!profile)
        return;
    kube_text_mig_profile(profile);
    for (size_t i = 0; i < pod->mig_count_count; i++)
        if (text_equal(pod->mig_counts[i].profile, profile))
            return;
    if (pod->mig_count_count == LIMIT_MIG_PROFILES)
        json_fail(spec, "asks for more than %d MIG profiles", LIMIT_MIG_PROFILES);
    struct kube_mig_count *counts =
        arena_grow(&pod->arena, pod->mig_counts, pod->mig_count_count, sizeof *counts);
    if (!counts)
        return;
    pod->mig_counts = counts;
    counts[pod->mig_count_count++] = (struct kube_mig_count){profile, peak_cards(spec, key)};
}

static void count_vm_devices(struct json spec, const char *key, const char *type,
                             struct kube_pod *pod)
{
    for (size_t i = 0; i < pod->vm_count_count; i++)
        if (text_equal(pod->vm_counts[i].resource, key))
            return;
    int32_t count = peak_cards(spec, key);
    struct kube_vm_count *counts =
        count ? arena_grow(&pod->arena, pod->vm_counts, pod->vm_count_count, sizeof *counts) : NULL;
    if (!counts)
        return;
    pod->vm_counts = counts;
    counts[pod->vm_count_count++] =
        (struct kube_vm_count){arena_text(&pod->arena, key), type, count};
}

static void read_other_limits(struct json spec, struct json container,
                              const struct kube_dialect *dialect, struct kube_pod *pod)
{
    for (struct json item = json_members(resource_list(container, "limits")); json_step(&item);) {
        if (is_mig(item.key))
            count_mig(spec, item.key, pod);
        else if (kube_vm_type(dialect, item.key))
            count_vm_devices(spec, item.key, kube_vm_type(dialect, item.key), pod);
        else if (is_legacy(item.key))
            json_fail(item, "is of Volcano's legacy GPU sharing; use %s and %s", volcano.cards,
                      volcano.memory);
        else if (pod->is_volcano && is_among(item.key, &dialect->hami) &&
                 kube_quantity(item, KUBE_WHOLE, 0))
            json_fail(item, "cannot be mixed with Volcano's resources in one pod");
        else if (is_count(item.key, dialect) && !text_equal(item.key, pod->count_resource) &&
                 kube_quantity(item, KUBE_WHOLE, 0))
            json_fail(item, "cannot be mixed with %s in one pod", pod->count_resource);
        else if (kube_text_is_card_amount(item.key) &&
                 names_contain_unsettled(&pod->other_resources, item.key))
            json_fail(item, "is not a resource that Berth knows; if HAMi has renamed one, give it "
                            "in the hami_resource_ settings");
    }
}

/* Reads the amounts of a surveyed pod. */
static void read_resources(struct json spec, const struct kube_dialect *dialect,
                           struct kube_pod *pod)
{
    pod->cpu_milli = peak_of(spec, "cpu", KUBE_MILLI);
    /* Rounded down, so that Berth never refuses for memory what kube-scheduler has accepted. */
    pod->memory_mib = peak_of(spec, "memory", KUBE_BYTES) >> 20;
    pod->peak_cards = pod->count_resource ? peak_cards(spec, pod->count_resource) : 0;
    struct walk walk = walk_containers(spec);
    for (size_t i = 0; i < pod->container_count && walk_on(&walk); i++) {
        read_other_limits(spec, walk.container, dialect, pod);
        read_container(walk.container, dialect, pod, &pod->containers[i]);
    }
}

struct kube_pod_id kube_pod_id(const char *namespace_name, const char *name, const char *uid)
{
    struct kube_pod_id id;
    snprintf(id.text, sizeof id.text, "%.63s_%.126s_%.64s", namespace_name, name, uid);
    return id;
}

bool kube_is_name(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    size_t size = text ? strspn(text, allowed) : 0;
    return size > 0 && size <= 253 && !text[size] && *text != '.';
}

static const char *read_name(struct json value, struct arena *arena)
{
    const char *name = json_text_copy(value, arena);
    if (name && !kube_is_name(name))
        json_fail(value, "\"%s\" is not a Kubernetes name", name);
    return name;
}

static void read_identity(struct json object, struct kube_pod *pod)
{
    struct json metadata = json_get(object, "metadata");
    pod->name = read_name(json_required(json_get(metadata, "name")), &pod->arena);
    pod->uid = read_name(json_required(json_get(metadata, "uid")), &pod->arena);
    pod->version = json_text_copy(json_get(metadata, "resourceVersion"), &pod->arena);
    const char *namespace_name = read_name(json_get(metadata, "namespace"), &pod->arena);
    pod->namespace_name = namespace_name ? namespace_name : "default";
    if (json_ok(object))
        pod->id =
            arena_text(&pod->arena, kube_pod_id(pod->namespace_name, pod->name, pod->uid).text);
    const char *node = json_text(json_get(json_get(object, "spec"), "nodeName"));
    pod->node = node && *node ? arena_text(&pod->arena, node) : NULL;
    const char *phase = json_text(json_get(json_get(object, "status"), "phase"));
    pod->is_finished = text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}

/* 0 if the pod does not say. */
static int64_t read_time(struct json object, const char *key)
{
    const char *text = json_text(kube_metadata(object, key));
    int64_t wall_ms;
    return text && timestamp_parse(text, &wall_ms) ? wall_ms : 0;
}

static void read_progress(struct json object, struct kube_pod *pod)
{
    struct json spec = json_get(object, "spec"), status = json_get(object, "status");
    const char *scheduler = json_text(json_get(spec, "schedulerName"));
    pod->scheduler = arena_text(&pod->arena, scheduler ? scheduler : "default-scheduler");
    pod->is_touched = json_present(json_get(kube_metadata(object, "annotations"), "berth/touched"));
    pod->created_ms = read_time(object, "creationTimestamp");
    pod->disruption = (struct kube_disruption){
        .nominated_node = json_text_copy(json_get(status, "nominatedNodeName"), &pod->arena),
        .grace_ends_ms = read_time(object, "deletionTimestamp"),
        .never_preempts = text_equal(json_text(json_get(spec, "preemptionPolicy")), "Never")};
    for (struct json condition = json_items(json_get(status, "conditions"));
         json_step(&condition);) {
        pod->disruption.is_ready |= text_equal(json_text(json_get(condition, "type")), "Ready") &&
                                    text_equal(json_text(json_get(condition, "status")), "True");
        const char *message = pod->node ? NULL : json_text(json_get(condition, "message"));
        pod->was_refused |= message && strstr(message, "Berth: ");
        pod->lacks_counted_cards |= message && (strstr(message, "Insufficient nvidia.com/") ||
                                                strstr(message, "Insufficient volcano.sh/"));
    }
}

/* A status without a name says that the item needs no claim. */
static void read_claims(struct json object, struct kube_pod *pod)
{
    struct json claims = json_get(json_get(object, "spec"), "resourceClaims");
    struct json statuses = json_get(json_get(object, "status"), "resourceClaimStatuses");
    pod->claims = json_room(claims, LIMIT_NAMES, sizeof *pod->claims, &pod->arena);
    for (struct json item = json_items(claims); json_step(&item);) {
        struct kube_pod_claim claim = {
            .alias = read_name(json_required(json_get(item, "name")), &pod->arena),
            .name = read_name(json_get(item, "resourceClaimName"), &pod->arena)};
        claim.is_from_template = !claim.name;
        bool is_needed = true;
        for (struct json made = json_items(statuses); !claim.name && json_step(&made);) {
            if (!text_equal(json_text(json_get(made, "name")), claim.alias))
                continue;
            claim.name = read_name(json_get(made, "resourceClaimName"), &pod->arena);
            is_needed = claim.name != NULL;
        }
        if (is_needed)
            pod->claims[pod->claim_count++] = claim;
    }
}

static struct names read_list(struct json annotations, const char *key, struct kube_pod *pod)
{
    return kube_text_list(json_text(json_get(annotations, key)), &pod->arena);
}

/* Berth has one policy for hosts and cards, so the first that is named counts. Close links and
 * NUMA nodes need no policy of their own. */
static void read_policy(struct json annotations, const char *key, struct kube_pod *pod)
{
    struct names words = read_list(annotations, key, pod);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool packs = text_equal_nocase(word, "binpack");
        if (packs || text_equal_nocase(word, "spread")) {
            if (pod->policy == POLICY_DEFAULT)
                pod->policy = packs ? POLICY_BINPACK : POLICY_SPREAD;
        } else if (text_equal_nocase(word, "mutex")) {
            pod->wants_idle_cards = true;
        } else if (!text_equal_nocase(word, "topology-aware") && !text_equal_nocase(word, "numa")) {
            json_fail(json_get(annotations, key),
                      "\"%s\" is none of binpack, spread, mutex, topology-aware and numa", word);
        }
    }
}

static void read_modes(struct json annotations, const char *key, struct kube_pod *pod)
{
    pod->modes = read_list(annotations, key, pod);
    for (size_t i = 0; i < pod->modes.count; i++) {
        const char *mode = pod->modes.items[i];
        if (!text_equal(mode, "hami-core") && !text_equal(mode, "mig") && !text_equal(mode, "mps"))
            json_fail(json_get(annotations, key), "\"%s\" is none of hami-core, mig and mps", mode);
    }
}

static void read_numa_bind(struct json annotation, struct kube_pod *pod)
{
    const char *text = json_text(annotation);
    bool binds = false;
    struct status fault;
    if (text && *text && !units_parse_bool(text, "its value", &binds, &fault))
        json_fail(annotation, "must be true or false, not \"%s\"", text);
    pod->locality = binds ? LOCALITY_NUMA : LOCALITY_ANY;
}

static struct names read_models(struct json annotations, const char *key, struct kube_pod *pod)
{
    struct names models = read_list(annotations, key, pod);
    for (size_t i = 0; i < models.count; i++)
        models.items[i] = kube_text_model(models.items[i]);
    return models;
}

/* The pod's own scheduler's annotation, or else the other's, which can mean nothing else. */
static struct names read_ids(struct json annotations, const char *hamis, const char *volcanos,
                             struct kube_pod *pod)
{
    struct names ids = read_list(annotations, pod->is_volcano ? volcanos : hamis, pod);
    return ids.count ? ids : read_list(annotations, pod->is_volcano ? hamis : volcanos, pod);
}

/* "watts=700, seats=1". Only what is valid is kept, since a pod that runs is adopted with it. */
static void read_uses(struct json annotation, struct kube_pod *pod)
{
    struct names items = kube_text_list(json_text(annotation), &pod->arena);
    if (items.count > LIMIT_USES)
        json_fail(annotation, "can name at most %d resources", LIMIT_USES);
    pod->uses =
        json_ok(annotation) ? arena_array(&pod->arena, items.count, sizeof *pod->uses) : NULL;
    for (size_t i = 0; pod->uses && json_ok(annotation) && i < items.count; i++) {
        struct names pair = kube_text_split(items.items[i], '=', &pod->arena);
        struct status fault;
        if (pair.count != 2 || !text_require_name(pair.items[0], "name", &fault)) {
            json_fail(annotation, "\"%s\" is not like watts=700", items.items[i]);
            return;
        }
        const char *name = pair.items[0];
        int64_t amount = kube_text_number(pair.items[1], LIMIT_AMOUNT, annotation, name);
        for (size_t j = 0; j < pod->use_count; j++)
            if (text_equal(pod->uses[j].resource, name))
                json_fail(annotation, "%s is listed twice", name);
        if (json_ok(annotation))
            pod->uses[pod->use_count++] = (struct use){name, amount};
    }
}

static void read_wishes(struct json annotations, struct kube_pod *pod)
{
    bool is_volcano = pod->is_volcano;
    pod->models = read_models(annotations, "nvidia.com/use-gputype", pod);
    pod->exclude_models = read_models(annotations, "nvidia.com/nouse-gputype", pod);
    pod->ids = read_ids(annotations, "nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid", pod);
    pod->exclude_ids =
        read_ids(annotations, "nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid", pod);
    read_modes(annotations, is_volcano ? "volcano.sh/vgpu-mode" : "nvidia.com/vgpu-mode", pod);
    read_numa_bind(json_get(annotations, "nvidia.com/numa-bind"), pod);
    read_policy(annotations, "hami.io/gpu-scheduler-policy", pod);
    read_policy(annotations, "hami.io/node-scheduler-policy", pod);
    read_policy(annotations, "volcano.sh/vgpu-podgroup-policy", pod);
}

static void read_chain(struct json annotation, struct kube_pod *pod)
{
    struct names names = kube_text_list(json_text(annotation), &pod->arena);
    struct status fault;
    if (names.count > 1)
        json_fail(annotation, "must name one chain, not %zu", names.count);
    else if (names.count && !text_check_name(names.items[0], "the name", &fault))
        json_fail(annotation, "%s", fault.detail);
    else if (names.count)
        pod->chain = names.items[0];
}

static void read_lease(struct json annotation, struct kube_pod *pod)
{
    struct names words = kube_text_list(json_text(annotation), &pod->arena);
    struct status fault;
    int64_t ms = 0;
    if (words.count == 0)
        return;
    if (words.count > 1 || !units_parse_duration_ms(words.items[0], "", &ms, &fault) || ms < 1000 ||
        ms / 1000 > LIMIT_SECONDS)
        json_fail(annotation, "must be a time from 1s to 366d, such as 90m or 12h, not \"%s\"",
                  json_text(annotation));
    else
        pod->lease_seconds = ms / 1000;
}

static void read_gang(struct json annotations, struct kube_pod *pod)
{
    struct json name = json_get(annotations, "berth/gang");
    struct json size = json_get(annotations, "berth/gang-size");
    struct names names = kube_text_list(json_text(name), &pod->arena);
    struct names sizes = kube_text_list(json_text(size), &pod->arena);
    struct status fault;
    int64_t count = 0;
    if (!names.count && !sizes.count)
        return;
    if (!names.count)
        json_fail(size, "needs berth/gang, the gang's name");
    else if (names.count > 1 || !kube_is_name(names.items[0]) ||
             strlen(names.items[0]) > GANG_NAME_LIMIT)
        json_fail(name, "must be a name like a pod's, of up to %d characters, not \"%s\"",
                  GANG_NAME_LIMIT, json_text(name));
    else if (!sizes.count)
        json_fail(name, "needs berth/gang-size, the number of the gang's pods");
    else if (sizes.count > 1 ||
             !units_parse_integer(sizes.items[0], 1, GANG_SIZE_LIMIT, "", &count, &fault))
        json_fail(size, "must be a whole number from 1 to %d, not \"%s\"", GANG_SIZE_LIMIT,
                  json_text(size));
    else
        pod->gang = names.items[0];
    pod->gang_size = (int32_t)count;
}

static void read_param_object(struct json root, void *context)
{
    struct kube_pod *pod = context;
    pod->params = json_labels(root, &pod->arena);
}

static void read_param_list(struct json annotation, struct kube_pod *pod)
{
    struct names pairs = kube_text_list(json_text(annotation), &pod->arena);
    if (pairs.count > LIMIT_LABELS)
        json_fail(annotation, "has %zu pairs, and the limit is %d", pairs.count, LIMIT_LABELS);
    for (size_t i = 0; i < pairs.count && json_ok(annotation); i++) {
        char *key = (char *)pairs.items[i], *equals = strchr(key, '='); /* it is the pod's copy */
        if (!equals) {
            json_fail(annotation, "must be KEY=VALUE,... or a JSON object, and has \"%s\"", key);
            return;
        }
        *equals = '\0';
        if (labels_get(&pod->params, text_trim(key)))
            json_fail(annotation, "%s is given twice", key);
        labels_set(&pod->params, &pod->arena, text_trim(key), text_trim(equals + 1));
    }
}

static void read_params(struct json annotation, struct kube_pod *pod)
{
    const char *text = json_text(annotation);
    if (text && text[strspn(text, " \t\r\n")] == '{')
        kube_text_document(annotation, read_param_object, pod);
    else
        read_param_list(annotation, pod);
    struct status fault;
    if (json_ok(annotation) && !pod->arena.failed && !labels_check(&pod->params, "params", &fault))
        json_fail(annotation, "%s", fault.detail);
    if (!json_ok(annotation) || pod->arena.failed)
        pod->params = (struct labels){0};
}

/* A pod that cannot be placed may still be running, so its fault is only noted. */
static void read_request(struct json object, const struct kube_dialect *dialect,
                         struct kube_pod *pod)
{
    struct json_document document;
    struct status fault;
    object = kube_isolate(object, &document, &fault);
    struct json spec = json_get(object, "spec");
    struct json annotations = kube_metadata(object, "annotations");
    const char *given = pod->is_volcano ? volcanos_devices : hamis_devices;
    pod->devices = arena_text(&pod->arena, json_text(json_get(annotations, given)));
    pod->mig_devices =
        arena_text(&pod->arena, json_text(json_get(annotations, "hami.io/vgpu-mig-allocations")));
    pod->priority = (int32_t)json_integer(json_get(spec, "priority"), INT32_MIN, INT32_MAX, 0);
    /* The plugin strikes out what it has served, and may then fail to change the phase. */
    const char *unserved = json_text(json_get(annotations, "volcano.sh/devices-to-allocate"));
    pod->awaits_volcano =
        unserved && strchr(unserved, ',') &&
        text_equal(json_text(json_get(annotations, "volcano.sh/bind-phase")), "allocating") &&
        !text_equal(json_text(json_get(json_get(object, "status"), "phase")), "Running");
    read_progress(object, pod);
    read_resources(spec, dialect, pod);
    read_wishes(annotations, pod);
    read_uses(json_get(annotations, "berth/uses"), pod);
    read_lease(json_get(annotations, "berth/lease"), pod);
    read_gang(annotations, pod);
    read_chain(json_get(annotations, "berth/chain"), pod);
    read_params(json_get(annotations, "berth/params"), pod);
    if (document.failed)
        pod->fault = arena_text(&pod->arena, fault.detail);
}

/* A pod that was given cards holds them, under whatever name it asked. */
static void find_given_cards(struct json object, struct kube_pod *pod)
{
    if (pod->wants_gpus || !pod->node || !pod->other_resources.count)
        return;
    struct json annotations = kube_metadata(object, "annotations");
    pod->is_volcano = json_present(json_get(annotations, volcanos_devices));
    const char *devices =
        json_text(json_get(annotations, pod->is_volcano ? volcanos_devices : hamis_devices));
    pod->wants_gpus = devices && strchr(devices, ',');
}

struct kube_pod *kube_pod_read(struct json object, const struct kube_dialect *dialect,
                               struct status *status)
{
    struct kube_pod *pod = calloc(1, sizeof *pod);
    if (!pod) {
        (void)status_no_memory(status);
        return NULL;
    }
    struct json_document document;
    object = kube_isolate(object, &document, status);
    pod->policy = POLICY_DEFAULT;
    read_identity(object, pod);
    struct kube_dialect whole = completed(*dialect);
    survey(json_get(object, "spec"), &whole, pod);
    find_given_cards(object, pod);
    pod->memory_unit_mib = pod->is_volcano ? whole.volcano_memory_factor : 1;
    read_claims(object, pod);
    if (json_ok(object) && (pod->wants_gpus || pod->claim_count))
        read_request(object, &whole, pod);
    if (pod->arena.failed)
        json_no_memory(object);
    if (json_ok(object))
        return pod;
    kube_pod_free(pod);
    return NULL;
}

void kube_pod_free(struct kube_pod *pod)
{
    if (!pod)
        return;
    arena_clear(&pod->arena);
    free(pod);
}
