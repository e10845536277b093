/* What a PCI id says about a card that no driver describes. */
#ifndef BERTH_DISCOVERY_PCI_MODELS_H
#define BERTH_DISCOVERY_PCI_MODELS_H

#include "model/host.h"

enum {
    PCI_VENDOR_AMD = 0x1002,
    PCI_VENDOR_NVIDIA = 0x10de,
    PCI_VENDOR_INTEL = 0x8086
};

/* Fills in the vendor, model and memory that the host's devices lack: from a table of data-centre
 * cards, else from the system's PCI id database. A model that neither has is its id, so that
 * different unknown models are not taken for one. */
void pci_models_complete(struct host *host);

/* The product in a name such as "GA102GL [A40]". NULL when memory runs out. */
const char *pci_product_name(struct arena *arena, const char *name);

#endif
