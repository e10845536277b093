#include "discovery/pci_cards.h"

#include <string.h>

#include "discovery/cards.h"
#include "discovery/pci_models.h"
#include "model/text.h"

enum {
    CLASS_NETWORK = 0x02,
    CLASS_DISPLAY = 0x03,
    CLASS_BRIDGE = 0x06,
    CLASS_ACCELERATOR = 0x12,
    SUBCLASS_NVME = 0x0108
};

/* The makers of management controllers' and virtual machines' display adapters: Cirrus, Matrox,
 * QEMU, Microsoft, VMware, Huawei, ASPEED, virtio, QXL, Amazon and VirtualBox. */
static const uint32_t console_vendors[] = {0x1013, 0x102b, 0x1234, 0x1414, 0x15ad, 0x19e5,
                                           0x1a03, 0x1af4, 0x1b36, 0x1d0f, 0x80ee};

static bool is_of_class(const struct pci_function *function, uint32_t class_code)
{
    return function->class_code >> 8 == class_code;
}

static const char *compute_type(const struct pci_function *function)
{
    if (is_of_class(function, CLASS_ACCELERATOR)) /* as AMD's largest GPUs call themselves */
        return function->vendor == PCI_VENDOR_AMD ? "gpu" : "npu";
    for (size_t i = 0; i < COUNT_OF(console_vendors); i++)
        if (function->vendor == console_vendors[i])
            return NULL;
    return is_of_class(function, CLASS_DISPLAY) ? "gpu" : NULL;
}

bool pci_is_card(const struct pci_function *function)
{
    return !function->physical_function && compute_type(function);
}

/* A slice of a GPU has its own type, so that a request for a GPU never gets one. */
static const char *virtual_type(const struct pci_function *function,
                                const struct pci_extras *extras)
{
    const char *type = compute_type(function);
    if (function->vgpu_type.known || function->carries_mdevs) /* useless without a vGPU on it */
        return extras->vgpu && function->vgpu_type.value ? "vgpu" : NULL;
    if (!extras->sriov || (!type && !is_of_class(function, CLASS_NETWORK)))
        return NULL;
    return !type ? "nic" : text_equal(type, "gpu") ? "vgpu" : type;
}

/* NULL if the function is not to be listed. */
static const char *type_of(const struct pci_function *function, const struct pci_extras *extras)
{
    if (function->physical_function)
        return virtual_type(function, extras);
    if (function->class_code == SUBCLASS_NVME)
        return extras->nvme && !text_equal(function->driver, "nvme") ? "nvme" : NULL;
    return function->is_boot_display && !extras->boot_display ? NULL : compute_type(function);
}

static const char *pci_id_of(struct host *host, const struct pci_function *function)
{
    return arena_format(&host->arena, "%04x:%04x", function->vendor, function->product);
}

static void add_function(struct host *host, const struct pci_function *function, const char *type)
{
    struct device *device = host_add_device(host, function->address);
    if (!device)
        return;
    device->type = type;
    device->pci_address = device->id;
    device->parent = arena_text(&host->arena, function->physical_function);
    /* The driver gives only the type's number, which it spells so for mediated devices. */
    if (function->vgpu_type.value)
        device->model = arena_format(&host->arena, "nvidia-%d", function->vgpu_type.value);
}

static const char *card_address(const struct pci_function *function)
{
    return function->physical_function ? function->physical_function : function->address;
}

static void add_mdev(struct host *host, const struct mediated_device *mdev,
                     const struct pci_function *function)
{
    struct device *device = host_add_device(host, mdev->uuid);
    if (!device)
        return;
    device->type = "vgpu";
    device->model = arena_text(&host->arena, mdev->name ? mdev->name : mdev->type);
    device->mdev_type = arena_text(&host->arena, mdev->type);
    device->memory_mib = mdev->memory_mib;
    device->iommu_group = mdev->iommu_group;
    device->numa_node = function->numa_node;
    device->pci_id = pci_id_of(host, function);
    device->parent = arena_text(&host->arena, card_address(function));
}

void pci_cards_add(struct host *host, const struct sysfs *sysfs, const struct pci_extras *extras)
{
    for (size_t i = 0; i < sysfs->function_count; i++) {
        const struct pci_function *function = &sysfs->functions[i];
        const char *type = type_of(function, extras);
        if (type && !cards_named(host, function->address))
            add_function(host, function, type);
    }
    for (size_t i = 0; extras->vgpu && i < sysfs->mdev_count; i++) {
        const struct mediated_device *mdev = &sysfs->mdevs[i];
        const struct pci_function *function = sysfs_function(sysfs, mdev->function);
        if (function && compute_type(function) && !cards_named(host, mdev->uuid))
            add_mdev(host, mdev, function);
    }
}

void pci_cards_describe(struct host *host, const struct sysfs *sysfs)
{
    for (size_t i = 0; i < host->device_count; i++) {
        struct device *device = &host->devices[i];
        const struct pci_function *function = sysfs_function(sysfs, device->pci_address);
        if (!function)
            continue;
        device->pci_id = pci_id_of(host, function);
        device->driver = arena_text(&host->arena, function->driver);
        if (function->numa_node.known)
            device->numa_node = function->numa_node;
        if (function->iommu_group.known)
            device->iommu_group = function->iommu_group;
    }
}

/* The listed card of which the function is a part, as an audio or USB function is. */
static struct device *card_in_slot(const struct host *host, const struct pci_function *function)
{
    size_t slot_size = strlen(function->address) - 1;
    for (size_t i = 0; !function->physical_function && i < host->device_count; i++) {
        struct device *card = &host->devices[i];
        if (card_is_physical(card) && strncmp(card->pci_address, function->address, slot_size) == 0)
            return card;
    }
    return NULL;
}

/* A guest gets a group only when no member has a host driver. Hypervisors detach the functions that
 * they are given, so a card's own do no harm, but any other device does. */
static void relate_in_group(struct host *host, const struct pci_function *function)
{
    if (is_of_class(function, CLASS_BRIDGE) || cards_at(host, function->address))
        return;
    struct device *own = card_in_slot(host, function);
    if (own && optional_same(own->iommu_group, function->iommu_group)) {
        names_add(&own->companions, &host->arena, function->address);
        return;
    }
    if (!function->driver || driver_passes_through(function->driver))
        return;
    for (size_t i = 0; i < host->device_count; i++) {
        struct device *card = &host->devices[i];
        if (card_is_passed_through(card) && optional_same(card->iommu_group, function->iommu_group))
            cards_mark_sick(host, card,
                            arena_format(&host->arena, "its IOMMU group also has %s, on driver %s",
                                         function->address, function->driver));
    }
}

static size_t count_steps(const char *route, size_t size)
{
    size_t steps = 0;
    for (size_t i = 0; i < size; i++)
        steps += route[i] == '/';
    return steps;
}

/* The kinds are nvidia-smi's. Below a switch's upstream port come one of its downstream ports and
 * the card, so a longer way leads through further switches. */
static enum link_kind kind_between(const struct pci_function *a, const struct pci_function *b)
{
    size_t same = 0;
    while (a->route[same] && a->route[same] == b->route[same])
        same++;
    size_t steps = count_steps(a->route, same); /* the shared ones, and the first that differs */
    if (steps <= 1)
        return a->numa_node.value == b->numa_node.value ? LINK_NODE : LINK_SYS;
    if (steps == 2)
        return LINK_PHB;
    bool one_switch = count_steps(a->route, strlen(a->route)) <= steps + 1 &&
                      count_steps(b->route, strlen(b->route)) <= steps + 1;
    return one_switch ? LINK_PIX : LINK_PXB;
}

static const struct pci_function *routed_card(const struct sysfs *sysfs, const struct device *card)
{
    const struct pci_function *function = sysfs_function(sysfs, card->pci_address);
    return function && function->route && pci_is_card(function) ? function : NULL;
}

static void link_cards(struct host *host, const struct sysfs *sysfs)
{
    for (size_t i = 0; i < host->device_count; i++) {
        const struct pci_function *a = routed_card(sysfs, &host->devices[i]);
        for (size_t j = i + 1; a && j < host->device_count; j++) {
            const struct pci_function *b = routed_card(sysfs, &host->devices[j]);
            const char *ids[] = {host->devices[i].id, host->devices[j].id};
            if (b && !cards_link(host, ids[0], ids[1]))
                host_add_link(host, ids[0], ids[1], kind_between(a, b), 0);
        }
    }
}

void pci_cards_relate(struct host *host, const struct sysfs *sysfs)
{
    for (size_t i = 0; i < host->device_count; i++) {
        const struct device *parent = cards_at(host, host->devices[i].parent);
        if (parent)
            host->devices[i].parent = parent->id;
    }
    for (size_t i = 0; i < sysfs->function_count; i++)
        relate_in_group(host, &sysfs->functions[i]);
    link_cards(host, sysfs);
}

struct device *pci_cards_owner(const struct host *host, const struct sysfs *sysfs, const char *name)
{
    struct device *device = cards_named(host, name);
    if (device)
        return device;
    for (size_t i = 0; i < sysfs->mdev_count; i++)
        if (text_equal_nocase(sysfs->mdevs[i].uuid, name))
            name = sysfs->mdevs[i].function;
    const struct pci_function *function = sysfs_function(sysfs, name);
    if (!function)
        return NULL;
    device = cards_at(host, card_address(function));
    if (device)
        return device;
    device = card_in_slot(host, function);
    return device && optional_same(device->iommu_group, function->iommu_group) ? device : NULL;
}
