/* PodDisruptionBudgets. */
#ifndef BERTH_PLATFORMS_KUBERNETES_FORMATS_BUDGET_H
#define BERTH_PLATFORMS_KUBERNETES_FORMATS_BUDGET_H

#include "wire/json.h"

/* Whether it covers a pod of its namespace that has these labels. */
bool kube_budget_covers(struct json budget, const struct labels *labels);

#endif
