/* What the fuzz targets of the discovery sources share. */
#ifndef BERTH_TESTS_LISTING_INPUT_H
#define BERTH_TESTS_LISTING_INPUT_H

#include <assert.h>
#include <string.h>

#include "discovery/cards.h"
#include "discovery/nvidia_mig.h"

/* `cards` is a listing in XML for the reader to add to, or NULL. Whatever a reader accepts must
 * make a valid host, and a refusal must name the file. */
static inline int fuzz_listing(listing_reader *read, const char *cards, const uint8_t *data,
                               size_t size)
{
    struct status status;
    struct file file;
    struct listing listing;
    if (!file_from_bytes("input", data, size, &file, &status))
        return 0;
    struct host *host = host_new("host");
    struct file first = {"cards", (char *)cards, cards ? strlen(cards) : 0, 0};
    bool is_ready = listing_init(&listing, &status) && host &&
                    (!cards || nvidia_xml_read(&first, &listing, &status));
    assert(is_ready);
    if (!read(&file, &listing, &status)) {
        assert(strncmp(status.detail, "input:", strlen("input:")) == 0);
    } else if (nvidia_mig_finish(&listing, &status)) {
        bool is_valid = cards_merge(host, listing.host, &status) && host_prepare(host, &status);
        assert(is_valid);
    }
    host_free(host);
    listing_clear(&listing);
    file_clear(&file);
    return 0;
}

#define TWO_CARDS                                                                                  \
    "<nvidia_smi_log><gpu><uuid>GPU-aaaa</uuid><mig_mode><current_mig>Enabled</current_mig>"       \
    "</mig_mode><mig_devices><mig_device><gpu_instance_id>2</gpu_instance_id></mig_device>"        \
    "</mig_devices></gpu><gpu><uuid>GPU-bbbb</uuid></gpu></nvidia_smi_log>"

#endif
