#include "model/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/card_name.h"
#include "model/limits.h"
#include "model/text.h"

const char *const sharing_names[SHARING_COUNT] = {"exclusive", "unlimited", "hami", "mig", "vgpu"};

static const struct {
    const char *name, *label, *phrase, *advice;
} bars[BAR_COUNT] = {
    [BAR_NONE] = {"none", "takes work", "takes work", NULL},
    [BAR_MISSING] = {"missing", "missing", "is unhealthy: it is missing from its host's inventory",
                     "Its host no longer lists it. Put it back, or release what holds it and "
                     "uncordon it, so that it is forgotten."},
    [BAR_UNHEALTHY] = {"unhealthy", "unhealthy", "is unhealthy",
                       "It takes work again once its host reports it healthy."},
    [BAR_CORDONED] = {"cordoned", "cordoned", "is cordoned",
                      "To open it, run `berth uncordon HOST DEVICE`."},
    [BAR_DUPLICATE] = {"duplicate", "listed by another host too",
                       "is also registered under another host name",
                       "If the host was renamed, remove its old name with `berth remove-host`."},
    [BAR_UNKNOWN_HOLDER] = {"unknown_holder", "used by a guest with no allocation",
                            "is attached to a guest that has no allocation",
                            "Book the guest with `berth adopt`, or take the card away from it."},
    [BAR_CHANGED] = {"changed", "reconfigured while in use",
                     "has holders from before its mode or geometry changed",
                     "Undo the change of its mode or profiles, or release its earlier holders."},
    [BAR_IOMMU] = {"iommu_group", "its IOMMU group is in use",
                   "is in an IOMMU group that another guest holds",
                   "Cards of one IOMMU group can only go to one guest. It opens when the others "
                   "are released."},
    [BAR_PARENT] = {"parent", "in use whole or in parts",
                    "cannot be held together with its parent or virtual functions",
                    "A card goes either whole or as its virtual functions. It opens when the "
                    "other kind is released."},
};

enum bar bar_named(const char *name)
{
    for (enum bar bar = BAR_NONE; bar < BAR_COUNT; bar++)
        if (text_equal(bars[bar].name, name))
            return bar;
    return BAR_NONE;
}

const char *bar_name(enum bar bar)
{
    return bars[bar].name;
}

const char *bar_label(enum bar bar)
{
    return bars[bar].label;
}

const char *bar_phrase(enum bar bar)
{
    return bars[bar].phrase;
}

const char *bar_advice(enum bar bar)
{
    return bars[bar].advice;
}

struct places device_places(const struct device *device)
{
    return device->sharing == SHARING_MIG
               ? (struct places){device->mig->places, device->mig->place_count}
               : (struct places){device->vgpu->places, device->vgpu->profile_count};
}

int32_t device_most_vgpus(const struct device *device, uint32_t mask)
{
    int32_t most = vgpu_ceiling(device->vgpu, mask);
    return device->slots ? (int32_t)amount_min(device->slots, most) : most;
}

static int64_t part_of(int64_t part, int64_t whole, int64_t scale)
{
    return part >= whole ? scale : part * scale / whole;
}

int64_t device_fill(const struct device *device, const struct card_use *use, int64_t scale)
{
    if (use->holders == 0)
        return 0;
    switch (device->sharing) {
    case SHARING_UNLIMITED:
        /* Without a cap, each holder brings the card nearer to full. */
        return part_of(use->holders, device->slots ? device->slots : use->holders + 1, scale);
    case SHARING_HAMI:
    case SHARING_MIG:
        return part_of(use->memory_mib, device->memory_mib, scale);
    case SHARING_VGPU:
        return part_of(use->holders, device_most_vgpus(device, use->mig_mask), scale);
    default:
        return scale;
    }
}

/* Reads 1 to `most` hexadecimal digits and then the character `end`. */
static bool read_hex(const char **text, size_t most, char end, unsigned long *value)
{
    size_t digits = strspn(*text, "0123456789abcdefABCDEF");
    if (digits == 0 || digits > most || (*text)[digits] != end)
        return false;
    *value = strtoul(*text, NULL, 16);
    *text += digits + 1;
    return true;
}

bool pci_address_normalize(const char *text, char address[PCI_ADDRESS_SIZE])
{
    unsigned long domain = 0, bus, slot, function;
    const char *given = text;
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    if ((has_domain && !read_hex(&text, 8, ':', &domain)) || !read_hex(&text, 2, ':', &bus) ||
        !read_hex(&text, 2, '.', &slot) || !read_hex(&text, 1, '\0', &function))
        return false;
    /* Most are in that form already, and printing them would slow a large load. */
    if (text - given == sizeof "0000:0b:00.0" && given[4] == ':' && !strpbrk(given, "ABCDEF"))
        memcpy(address, given, sizeof "0000:0b:00.0");
    else
        snprintf(address, PCI_ADDRESS_SIZE, "%04lx:%02lx:%02lx.%lx", domain, bus, slot, function);
    return true;
}

bool pci_address_read(const char *text, char address[PCI_ADDRESS_SIZE])
{
    if (strncasecmp(text, "pci", 3) == 0 && text[3] && strchr("_@-:", text[3]))
        text += 4;
    char plain[PCI_ADDRESS_SIZE + sizeof ".0"];
    size_t length = strlen(text);
    if (length < sizeof "b:0.0" - 1 || length >= PCI_ADDRESS_SIZE)
        return false;
    memcpy(plain, text, length + 1);
    if (length == sizeof "0000_0b_00_0" - 1 && text[4] == '_' && text[7] == '_' &&
        text[10] == '_') {
        plain[4] = plain[7] = ':';
        plain[10] = '.';
    } else if (text[length - 3] == ':' && !strchr(text, '.')) {
        memcpy(plain + length, ".0", sizeof ".0");
    }
    return pci_address_normalize(plain, address);
}

bool device_type_is_metered(const char *type)
{
    static const char *const types[] = {"gpu", "vgpu", "mdev", "npu"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal_nocase(type, types[i]))
            return true;
    return false;
}

bool device_has_uuid(const struct device *device)
{
    const char *id = device->id;
    if (text_begins(id, "GPU-"))
        return true;
    const size_t digits_and_dashes = 36;
    return (strncasecmp(id, "GPU-", 4) == 0 || strncasecmp(id, "MIG-", 4) == 0) &&
           strlen(id + 4) == digits_and_dashes &&
           strspn(id + 4, "0123456789abcdefABCDEF-") == digits_and_dashes;
}

bool pci_address_settle(const char **text, struct arena *arena, const char *field,
                        struct status *status)
{
    char address[PCI_ADDRESS_SIZE];
    if (!*text)
        return true;
    if (!pci_address_normalize(*text, address))
        return status_fail(status, STATUS_INVALID, "%s: \"%s\" is not like 0000:0b:00.0", field,
                           *text);
    if (strcmp(*text, address) != 0)
        *text = arena_text(arena, address);
    return *text || status_no_memory(status);
}

bool pci_addresses_settle(struct names *addresses, struct arena *arena, const char *field,
                          struct status *status)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (!pci_address_settle(&addresses->items[i], arena, field, status))
            return false;
    /* Again, since two spellings may have become one. */
    return names_settle(addresses, addresses->count, field, status);
}

static bool check_device(void *record, struct arena *arena, struct status *status)
{
    struct device *device = record;
    if ((device->memory_mib && !number_check(device->memory_reserved_mib, 0, device->memory_mib,
                                             "memory_reserved_mib", status)) ||
        !pci_address_settle(&device->pci_address, arena, "pci_address", status) ||
        !pci_addresses_settle(&device->companions, arena, "companions", status))
        return false;
    if (device->telemetry)
        telemetry_drop_absurd(device->telemetry);
    if (device->sharing == SHARING_MIG && !device->mig)
        device->mig = arena_array(arena, 1, sizeof *device->mig);
    if (device->sharing == SHARING_VGPU && !device->vgpu)
        device->vgpu = arena_array(arena, 1, sizeof *device->vgpu);
    if (arena->failed)
        return status_no_memory(status);
    return (!device->mig ||
            mig_prepare(device->mig, arena, device->model, device->memory_mib, status)) &&
           (!device->vgpu || vgpu_prepare(device->vgpu, arena, status));
}

static union field_value get_system(const void *record)
{
    return (union field_value){.text = card_name_system(((const struct device *)record)->model)};
}

static union field_value get_blocked(const void *record)
{
    const struct device *device = record;
    return (union field_value){.text = device->bar == BAR_NONE ? NULL : bar_name(device->bar)};
}

static union field_value get_contested(const void *device)
{
    return (union field_value){.integer = device_is_contested(device)};
}

static union field_value get_vgpus_most(const void *record)
{
    const struct device *device = record;
    bool is_known = device->sharing == SHARING_VGPU && device->vgpu;
    return (union field_value){
        .optional = {is_known ? device_most_vgpus(device, device->use.mig_mask) : 0, is_known}};
}

static const struct field device_fields[] = {
    {FIELD_OF(device, id), .traits = FIELD_ALWAYS, .check_text = text_require_name},
    {FIELD_OF(device, type), .traits = FIELD_ALWAYS, .initial.text = "gpu"},
    {FIELD_OF(device, vendor)},
    {FIELD_OF(device, model)},
    {FIELD_OF(device, path), .check_text = text_check_prose},
    {FIELD_OF(device, sharing), .traits = FIELD_ALWAYS, FIELD_WORDS(sharing_names)},
    {FIELD_OF(device, memory_mib), .traits = FIELD_ALWAYS},
    {FIELD_OF(device, memory_reserved_mib), .traits = FIELD_ALWAYS},
    {FIELD_OF(device, slots), .least = 1}, /* zero could mean no holder or no cap */
    {FIELD_OF(device, healthy), .traits = FIELD_ALWAYS, .initial.integer = true},
    {FIELD_OF(device, health_reason), .check_text = text_check_prose},
    {FIELD_OF(device, numa_node)},
    {FIELD_OF(device, iommu_group)},
    {FIELD_OF(device, pci_address)},
    {FIELD_OF(device, pci_id)},
    {FIELD_OF(device, driver)},
    {FIELD_OF(device, parent)},
    {FIELD_OF(device, mdev_type)},
    {FIELD_OF(device, companions)},
    {FIELD_TYPED("mig", FIELD_POINTER, device, mig), .record = &mig_record, .traits = FIELD_INLINE},
    {FIELD_OF(device, guests), .traits = FIELD_PRIVATE | FIELD_REPORTED},
    {FIELD_FROM("system", FIELD_TEXT, get_system), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_OF(device, missing), .traits = FIELD_ALWAYS_SERVED},
    {FIELD_OF(device, cordoned), .traits = FIELD_KEPT | FIELD_ALWAYS},
    {FIELD_OF(device, cordon_reason), .traits = FIELD_KEPT | FIELD_ALWAYS | FIELD_PRIVATE,
     .check_text = text_check_prose},
    {FIELD_TYPED("window", FIELD_RECORD, device, maintenance), .record = &window_record,
     .traits = FIELD_KEPT},
    {FIELD_OF(device, claim), .traits = FIELD_KEPT | FIELD_HIDDEN, .most = INT64_MAX},
    {FIELD_OF(device, failures), .traits = FIELD_KEPT | FIELD_HIDDEN},
    {FIELD_OF(device, failed_at_ms), .traits = FIELD_KEPT | FIELD_HIDDEN, .unit = UNIT_TIME},
    {FIELD_FROM("blocked", FIELD_TEXT, get_blocked), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_FROM("contested", FIELD_FLAG, get_contested), .traits = FIELD_DERIVED},
    {FIELD_AS("holders", device, use.holders), .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_AS("memory_allocated_mib", device, use.memory_mib),
     .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_AS("cores_allocated_percent", device, use.cores_percent),
     .traits = FIELD_DERIVED | FIELD_ALWAYS},
    {FIELD_TYPED("telemetry", FIELD_POINTER, device, telemetry), .record = &telemetry_record,
     .traits = FIELD_TRANSIENT | FIELD_ALWAYS_SERVED},
    {FIELD_TYPED("vgpu", FIELD_POINTER, device, vgpu), .record = &vgpu_record},
    {FIELD_FROM("vgpus_most", FIELD_OPTIONAL, get_vgpus_most), .traits = FIELD_DERIVED},
};

const struct record_type device_record = {RECORD_OF(device, device_fields), .check = check_device};
