# Raising it rebalances. Lowering it drains the last shards before their pods go.
shards: 1
# Nodes in each shard: 1, 3 or 5.
replicas: 3

# For tools that are built on `helm template`, such as Argo CD. It needs secrets.existing.
gitops: false
# Listen on IPv6 as well as IPv4. A cluster that has only IPv6 needs it.
ipv6: false
# The pods' user and group, and the volumes' group. `none` leaves them to the platform, as OpenShift needs.
userId: 65532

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
  # `required` leaves a pod pending rather than spread a shard unevenly over the zones.
  zoneSpread: preferred
  # With `OnDelete` an upgrade restarts no node, and you delete the pods in an order of your own.
  updateStrategy: RollingUpdate
  # It holds a restart back while another node of the shard is down. Making it needs a cluster administrator.
  admissionPolicy: true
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
  env:
    # Callers then connect again, and so reach routers that have been added. 0s is never.
    RAILSTOCK_CONNECTION_AGE: 5m
  nodeSelector: {}
  tolerations: []

backup:
  # s3://BUCKET/PREFIX. Empty: no backups are taken.
  url: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""
  every: 1h
  keep: 48
  # Variables that are no secret, as in AWS_REGION: eu-west-1.
  env: {}

# For the jobs that found and resize, and for backups.
job:
  resources:
    requests:
      cpu: 50m
      memory: 64Mi

clusterDomain: cluster.local
