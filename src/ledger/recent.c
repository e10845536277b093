#include "ledger/recent.h"

/* A slot outlasts the allocations that use it, so a large request is not kept. */
enum {
    MOST_BYTES = 4096
};

struct request *recent_share(struct recent *recent, struct request *request)
{
    if (arena_size(&request->arena) > MOST_BYTES)
        return request;
    struct digest digest = request_digest(request);
    struct recent_slot *slot = &recent->slots[digest.low % RECENT_SLOTS];
    if (!slot->request || !digest_equal(slot->digest, digest)) {
        request_free(slot->request);
        *slot = (struct recent_slot){digest, request_retain(request)};
    }
    return slot->request;
}

void recent_clear(struct recent *recent)
{
    for (size_t i = 0; i < RECENT_SLOTS; i++) {
        request_free(recent->slots[i].request);
        recent->slots[i].request = NULL;
    }
}
