#include "discovery/pci_models.h"
#include "discovery/vendor.h"

static bool ask(struct vendor *vendor, struct round *round, struct listing *listing,
                struct status *status)
{
    static const char *const arguments[] = {
        "--showid", "--showuniqueid", "--showproductname", "--showbus",           "--showmeminfo",
        "vram",     "--showuse",      "--showtemp",        "--showdriverversion", "--json",
        NULL};
    return vendor_run(vendor, round, arguments, rocm_json_read, listing, status);
}

const struct vendor_kind rocm_smi = {"rocm-smi", "amdgpu", PCI_VENDOR_AMD, {0, 1}, ask};
