#include "model/digest.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void digest_bytes(struct digest *digest, const void *bytes, size_t size)
{
    XXH128_hash_t part = XXH3_128bits(bytes, size);
    const uint64_t chain[] = {digest->high, digest->low, part.high64, part.low64};
    XXH128_hash_t whole = XXH3_128bits(chain, sizeof chain);
    *digest = (struct digest){whole.high64, whole.low64};
}

void digest_number(struct digest *digest, int64_t number)
{
    digest_bytes(digest, &number, sizeof number);
}

void digest_text(struct digest *digest, const char *text)
{
    digest_bytes(digest, text ? text : "", text ? strlen(text) + 1 : 0);
}

void digest_names(struct digest *digest, const struct names *names)
{
    digest_number(digest, (int64_t)names->count);
    for (size_t i = 0; i < names->count; i++)
        digest_text(digest, names->items[i]);
}

void digest_labels(struct digest *digest, const struct labels *labels)
{
    digest_number(digest, (int64_t)labels->count);
    for (size_t i = 0; i < labels->count; i++) {
        digest_text(digest, labels->items[i].key);
        digest_text(digest, labels->items[i].value);
    }
}
