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
    plugins:
      # Berth allocates the pods' ResourceClaims.
      multiPoint:
        disabled:
          - name: DynamicResources
      # These spread pods unasked, which strands GPUs. A pod's own preferences still count.
      score:
        disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List}
      - name: NodeResourcesFit
        args:
          ignoredResources:
            # Berth counts these, and has to be asked on full nodes too to give a pod its turn.
            - nvidia.com/gpu
            - nvidia.com/gpu.shared
            - volcano.sh/vgpu-number
            # These are amounts of each card, which no node advertises and only Berth can judge.
            - nvidia.com/gpumem
            - nvidia.com/gpumem-percentage
            - nvidia.com/gpucores
            - nvidia.com/priority
            - volcano.sh/vgpu-memory
            - volcano.sh/vgpu-memory-percentage
            - volcano.sh/vgpu-cores
# Without managedResources Berth is asked about every pod of this scheduler. Such a list has no
# wildcards, so a pod with a MIG profile, a site's own resource or a claim would pass it unseen.
extenders:
  - urlPrefix: http://127.0.0.1:7421/kube
    # Take ?choose=true off if you enable another score plugin, or add an extender after this one.
    filterVerb: filter?choose=true
    prioritizeVerb: prioritize?sparse=true
    bindVerb: bind
    preemptVerb: preempt
    weight: 1
    nodeCacheCapable: true
    # Above berthd's lock_wait and three times its timeout.
    httpTimeout: 60s
