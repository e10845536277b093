# Two service accounts: one for berthd, and one for the kube-scheduler that calls it.
apiVersion: v1
kind: Namespace
metadata: {name: berth}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: berthd, namespace: berth}
---
# All that berthd needs with observe_only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berthd-observe}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berthd-observe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berthd-observe}
subjects:
  - {kind: ServiceAccount, name: berthd, namespace: berth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berthd-bind}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, patch, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  # For preemption, and not needed with preemption = no.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For HAMi's node lock, and not needed with node_lock = no.
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berthd-bind}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berthd-bind}
subjects:
  - {kind: ServiceAccount, name: berthd, namespace: berth}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: scheduler, namespace: berth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: scheduler, namespace: berth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-volume-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: scheduler, namespace: berth}
---
# The built-in role may create any lease but renew only the default scheduler's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scheduler-lease, namespace: berth}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scheduler-lease, namespace: berth}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scheduler-lease}
subjects:
  - {kind: ServiceAccount, name: scheduler, namespace: berth}
