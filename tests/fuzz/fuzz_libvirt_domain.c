#include <assert.h>

#include "formats/libvirt_domain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct libvirt_domain domain;
    struct status status;
    if (libvirt_domain_read((const char *)data, size, "input", &arena, &domain, &status))
        assert(domain.name && domain.memory_mib >= 0 && domain.cpu_milli >= 0);
    arena_clear(&arena);
    return 0;
}
