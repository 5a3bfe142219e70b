# Raising it rebalances. Lowering it drains the last shards before their pods go.
shards: 1
# Nodes in each shard: 1, 3 or 5. It cannot be changed later.
replicas: 3

image:
  # Build deploy/Dockerfile, and push it to where the cluster can pull it.
  repository: railstock
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

secrets:
  # A Secret with the files that `railstock secrets` writes. Empty: one is generated.
  existing: ""
  # More DNS names for the routers' certificate, when it is generated.
  names: []

node:
  # These cannot be changed later. An empty class is the cluster's default.
  storage:
    size: 10Gi
    className: ""
  # `required` never puts two nodes of a shard on one machine, and so needs `replicas` machines.
  antiAffinity: preferred
  resources:
    requests:
      cpu: 500m
      memory: 2Gi
  # Any flag, as in RAILSTOCK_MEMORY_BUDGET: 1GiB.
  env: {}
  nodeSelector: {}
  tolerations: []

router:
  # With the autoscaler, the least that it keeps.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 8
    # Of resources.requests.cpu.
    cpuPercent: 70
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests:
      cpu: 500m
      memory: 256Mi
  # Any flag, as in RAILSTOCK_OTLP: http://collector:4317.
  env: {}
  nodeSelector: {}
  tolerations: []

# For the jobs that found and drain.
job:
  resources:
    requests:
      cpu: 50m
      memory: 64Mi

clusterDomain: cluster.local
