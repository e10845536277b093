/* What a running gang's lost members held. Replacements that ask for the same take over their age,
 * so a gang gets back early only what it has waited for once. */
#ifndef BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_VACANCIES_H
#define BERTH_PLATFORMS_KUBERNETES_ADAPTER_GANG_VACANCIES_H

#include "platforms/kubernetes/adapter/gang_parts.h"

/* Ready when zeroed. The caller frees `items`. */
struct kube_vacancies {
    struct kube_vacancy {
        struct digest shape;
        int64_t since_ms;
    } * items;
    size_t count;
};

/* There are never more than the gang's size. Without memory it is not noted. */
void kube_vacancies_add(struct kube_vacancies *vacancies, const struct allocation *lost);

/* When the oldest of those that the parts would fill got its cards, or TIME_NEVER unless there is
 * one for each instance. */
int64_t kube_vacancies_since_ms(struct kube_vacancies *vacancies, const struct kube_parts *parts);
void kube_vacancies_fill(struct kube_vacancies *vacancies, const struct kube_parts *parts);

#endif
