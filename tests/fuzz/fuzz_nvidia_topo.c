#include "discovery/listing.h"
#include "listing_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_listing(nvidia_topo_read, TWO_CARDS, data, size);
}
