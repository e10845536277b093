/* An object is a magic number and an envelope, all of whose fields have a length. Two messages
 * written one after the other are read as merged, so the change is simply appended. */
#include "platforms/kubernetes/formats/protobuf.h"

#include <stdint.h>
#include <string.h>

enum {
    ENVELOPE_OBJECT = 2,
    OBJECT_METADATA = 1,
    METADATA_UID = 5,
    METADATA_VERSION = 6,
    METADATA_ANNOTATION = 12,
    METADATA_FINALIZER = 14,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    HAS_LENGTH = 2, /* a field's wire type */
    HEAD_LIMIT = 16
};

static const char magic[] = "k8s"; /* with its NUL */

static struct kube_bytes joined(struct kube_bytes first, struct kube_bytes second,
                                struct arena *arena)
{
    char *data = arena_array(arena, first.size + second.size + 1, 1);
    if (!data)
        return (struct kube_bytes){0};
    if (first.size)
        memcpy(data, first.data, first.size);
    if (second.size)
        memcpy(data + first.size, second.data, second.size);
    return (struct kube_bytes){data, first.size + second.size};
}

static void add_field(struct kube_bytes *message, int number, struct kube_bytes value,
                      struct arena *arena)
{
    if (!value.data)
        return;
    unsigned char head[HEAD_LIMIT] = {(unsigned char)(number << 3 | HAS_LENGTH)};
    size_t size = 1, left = value.size;
    for (; left >= 0x80; left >>= 7)
        head[size++] = (unsigned char)(left | 0x80);
    head[size++] = (unsigned char)left;
    *message =
        joined(joined(*message, (struct kube_bytes){(char *)head, size}, arena), value, arena);
}

static struct kube_bytes bytes_of(const char *text)
{
    return (struct kube_bytes){text, text ? strlen(text) : 0};
}

/* Takes the first field from `rest`, and returns its number or -1. */
static int take_field(struct kube_bytes *rest, struct kube_bytes *value)
{
    const unsigned char *bytes = (const unsigned char *)rest->data;
    if (bytes[0] >= 0x80 || (bytes[0] & 7) != HAS_LENGTH)
        return -1;
    uint64_t size = 0;
    size_t at = 1;
    do {
        if (at == rest->size || at > 5)
            return -1;
        size |= (uint64_t)(bytes[at] & 0x7f) << 7 * (at - 1);
    } while (bytes[at++] >= 0x80);
    if (size > rest->size - at)
        return -1;
    *value = (struct kube_bytes){rest->data + at, size};
    *rest = (struct kube_bytes){value->data + size, rest->size - at - size};
    return bytes[0] >> 3;
}

struct kube_bytes kube_protobuf_amend(struct kube_bytes object, const struct kube_amendment *change,
                                      struct arena *arena)
{
    if (object.size <= sizeof magic || memcmp(object.data, magic, sizeof magic) != 0)
        return (struct kube_bytes){0};
    struct kube_bytes entry = {0}, metadata = {0}, amended = {magic, sizeof magic};
    add_field(&entry, ENTRY_KEY, bytes_of(change->annotation), arena);
    add_field(&entry, ENTRY_VALUE, bytes_of(change->value), arena);
    add_field(&metadata, METADATA_UID, bytes_of(change->uid), arena);
    add_field(&metadata, METADATA_VERSION, bytes_of(change->version), arena);
    add_field(&metadata, METADATA_ANNOTATION, entry, arena);
    add_field(&metadata, METADATA_FINALIZER, bytes_of(change->finalizer), arena);
    bool has_object = false;
    int last = 0;
    for (struct kube_bytes rest = {object.data + sizeof magic, object.size - sizeof magic}, value;
         rest.size;) {
        const int number = take_field(&rest, &value);
        if (number <= last)
            return (struct kube_bytes){0};
        last = number;
        if (number == ENVELOPE_OBJECT)
            add_field(&value, OBJECT_METADATA, metadata, arena);
        has_object |= number == ENVELOPE_OBJECT;
        add_field(&amended, number, value, arena);
    }
    return has_object && !arena->failed ? amended : (struct kube_bytes){0};
}
