#include "discovery/nvidia_mig.h"
#include "listing_input.h"

/* Each reader passes over the others' lines, so one input can stand for all four outputs. */
static bool read_all(const struct file *file, struct listing *listing, struct status *status)
{
    return nvidia_mig_read_names(file, listing, status) &&
           (nvidia_mig_read_profiles(file, file, listing, status) ||
            nvidia_mig_read_positions(file, listing, status));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_listing(read_all, TWO_CARDS, data, size);
}
