#include "platforms/kubernetes/adapter/settings.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "model/limits.h"
#include "platforms/kubernetes/formats/kubevirt.h"
#include "system/config.h"

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool is_safe_url(const char *text)
{
    CURLU *url = curl_url();
    char *scheme = NULL, *host = NULL;
    bool is_safe =
        url && !strpbrk(text, "?#@") && !curl_url_set(url, CURLUPART_URL, text, 0) &&
        !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
        !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
        (text_equal(scheme, "https") || (text_equal(scheme, "http") && is_loopback(host)));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(url);
    return is_safe;
}

static bool check_server(const char *url, const char *key, struct status *status)
{
    (void)key;
    return is_safe_url(url) ||
           status_fail(status, STATUS_INVALID,
                       "api_server: must be like https://HOST:6443; http:// is only for a "
                       "proxy on loopback");
}

static bool check_file(const char *path, const char *key, struct status *status)
{
    return access(path, R_OK) == 0 || status_fail(status, STATUS_INVALID, "%s: cannot read %s: %s",
                                                  key, path, strerror(errno));
}

static bool check_resource(const char *name, const char *key, struct status *status)
{
    const char *slash = strchr(name, '/');
    return (slash && slash > name && slash[1] && !strpbrk(slash + 1, "/ \t,:")) ||
           status_fail(status, STATUS_INVALID, "%s: must be one resource, like nvidia.com/vgpu",
                       key);
}

#define RESOURCE_KEY(name, word)                                                                   \
    FIELD_AS(name, kube_settings, dialect.hami.word), .check_text = check_resource
#define FACTOR_KEY(member)                                                                         \
    FIELD_AS(#member, kube_settings, dialect.member), .initial.integer = 1, .least = 1,            \
                                                      .most = 65536
#define WAIT_KEY(name, member)                                                                     \
    FIELD_AS(name, kube_settings, member), .unit = UNIT_MS, .least = 1, .most = 300000

static const struct field keys[] = {
    {FIELD_OF(kube_settings, api_server), .check_text = check_server},
    {FIELD_OF(kube_settings, token_file), .check_text = check_file},
    {FIELD_OF(kube_settings, ca_file), .check_text = check_file},
    {FIELD_OF(kube_settings, cert_file), .check_text = check_file},
    {FIELD_OF(kube_settings, key_file), .check_text = check_file},
    {FIELD_OF(kube_settings, observe_only)},
    {FIELD_OF(kube_settings, node_lock), .initial.integer = true},
    {FIELD_OF(kube_settings, preemption), .initial.integer = true},
    {FIELD_OF(kube_settings, hami_lists_init_containers), .initial.integer = true},
    {WAIT_KEY("timeout", timeout_ms), .initial.integer = 10000},
    {WAIT_KEY("lock_wait", lock_wait_ms), .initial.integer = 15000},
    {FIELD_AS("gang_wait", kube_settings, gang_wait_ms), .unit = UNIT_MS, .least = 1000,
     .most = LIMIT_SECONDS * INT64_C(1000), .initial.integer = 300000},
    {RESOURCE_KEY("hami_resource_count_name", cards)},
    {RESOURCE_KEY("hami_resource_memory_name", memory)},
    {RESOURCE_KEY("hami_resource_memory_percentage_name", percent)},
    {RESOURCE_KEY("hami_resource_core_name", cores)},
    {FACTOR_KEY(hami_memory_factor)},
    {FIELD_AS("hami_default_memory", kube_settings, dialect.hami_default_memory_mib),
     .most = 1 << 24},
    {FIELD_AS("hami_default_cores", kube_settings, dialect.hami_default_cores), .most = 100},
    {FACTOR_KEY(volcano_memory_factor)},
    {FIELD_AS("kubevirt_gpus", kube_settings, dialect.kubevirt_gpus)},
    {FIELD_AS("kubevirt_vgpus", kube_settings, dialect.kubevirt_vgpus)},
};

static const struct field sections[] = {{FIELD_GROUP("kubernetes", kube_settings, keys)}};
static const struct record_type settings_record = {RECORD_OF(kube_settings, sections)};

struct kube_settings kube_settings_default(void)
{
    struct kube_settings settings = {0};
    record_init(&settings_record, &settings);
    return settings;
}

bool kube_settings_set(struct kube_settings *settings, const char *key, const char *value,
                       struct status *status)
{
    struct config_entry entry = {sections->name, "", key, value, 0};
    const struct field *field = config_find(&settings_record, &entry);
    if (!field)
        return config_unknown(&entry, status);
    if (!config_set(field, &entry, settings, &settings->arena, status) ||
        !kube_check_vm_resources(&settings->dialect, status))
        return false;
    size_t size = strlen(value);
    if (field->check_text == check_server && value[size - 1] == '/')
        settings->api_server = arena_format(&settings->arena, "%.*s", (int)size - 1, value);
    return !settings->arena.failed || status_no_memory(status);
}

bool kube_settings_check(const struct kube_settings *settings, struct status *status)
{
    bool expects_cluster =
        settings->token_file || settings->ca_file || settings->cert_file || settings->observe_only;
    if (expects_cluster && !settings->api_server)
        return status_fail(status, STATUS_INVALID, "[kubernetes] needs api_server");
    if (!settings->cert_file != !settings->key_file)
        return status_fail(status, STATUS_INVALID,
                           "[kubernetes] needs both cert_file and key_file, or neither");
    return true;
}
