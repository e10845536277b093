# For a second kube-scheduler, beside berthd, that serves pods with `schedulerName: berth`.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/berth/scheduler.kubeconfig
leaderElection:
  leaderElect: true
  resourceNamespace: berth
  resourceName: scheduler
# By default only a sample of a large cluster is offered, and a pod that fits none of it waits.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: berth
    # These spread pods unasked, which strands GPUs. A pod's own preferences still count.
    plugins:
      score:
        disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List}
extenders:
  - urlPrefix: http://127.0.0.1:7421/kube
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    weight: 1
    nodeCacheCapable: true
    # Above berthd's lock_wait and three times its timeout.
    httpTimeout: 60s
    managedResources:
      # Nodes advertise these, and the kubelet turns away a pod that exceeds them.
      - {name: nvidia.com/gpu}
      - {name: volcano.sh/vgpu-number}
      # These are amounts of each card, which only Berth can judge.
      - {name: nvidia.com/gpumem, ignoredByScheduler: true}
      - {name: nvidia.com/gpumem-percentage, ignoredByScheduler: true}
      - {name: nvidia.com/gpucores, ignoredByScheduler: true}
      - {name: nvidia.com/priority, ignoredByScheduler: true}
      - {name: volcano.sh/vgpu-memory, ignoredByScheduler: true}
      - {name: volcano.sh/vgpu-memory-percentage, ignoredByScheduler: true}
      - {name: volcano.sh/vgpu-cores, ignoredByScheduler: true}
