#include "agent/settings.h"

/* The settings are applied, but no source that they name is read. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct status status;
    struct file file;
    if (!file_from_bytes("input", data, size, &file, &status))
        return 0;
    struct settings settings = settings_default();
    struct host *host = host_new("host");
    struct names problems = {0};
    if (host && settings_read(&settings, &file, &status) && settings_finish(&settings, &status)) {
        rules_declare(&settings.rules, host);
        rules_apply(&settings.rules, host, &problems);
        host_prepare(host, &status);
    }
    host_free(host);
    settings_clear(&settings);
    file_clear(&file);
    return 0;
}
