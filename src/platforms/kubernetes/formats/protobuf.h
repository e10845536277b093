/* Changes to the metadata of an object in Kubernetes' binary form, which leave its other bytes. */
#ifndef BERTH_PLATFORMS_KUBERNETES_FORMATS_PROTOBUF_H
#define BERTH_PLATFORMS_KUBERNETES_FORMATS_PROTOBUF_H

#include "model/arena.h"

struct kube_bytes {
    const char *data;
    size_t size;
};

/* Each may be NULL. The first two replace the object's, and the others are added. */
struct kube_amendment {
    const char *uid, *version;
    const char *finalizer;
    const char *annotation, *value;
};

/* In the arena. Its `data` is NULL if the object is not in that form, or memory runs out. */
struct kube_bytes kube_protobuf_amend(struct kube_bytes object, const struct kube_amendment *change,
                                      struct arena *arena);

#endif
