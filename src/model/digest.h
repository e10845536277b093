/* A 128-bit fingerprint of a sequence of values. Equal digests are taken for equal contents. */
#ifndef BERTH_MODEL_DIGEST_H
#define BERTH_MODEL_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/values.h"

/* Start from zero and add. */
struct digest {
    uint64_t high;
    uint64_t low;
};

void digest_bytes(struct digest *digest, const void *bytes, size_t size);
void digest_number(struct digest *digest, int64_t number);
/* NULL differs from "". */
void digest_text(struct digest *digest, const char *text);
void digest_names(struct digest *digest, const struct names *names);
void digest_labels(struct digest *digest, const struct labels *labels);

#define digest_numbers(digest, ...)                                                                \
    digest_bytes(digest, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))

static inline int digest_compare(struct digest a, struct digest b)
{
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static inline bool digest_equal(struct digest a, struct digest b)
{
    return a.high == b.high && a.low == b.low;
}

#endif
