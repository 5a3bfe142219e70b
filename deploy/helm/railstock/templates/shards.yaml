{{- range $shard := splitList "," (include "railstock.shards" .) }}
{{- $name := printf "%s-%s" (include "railstock.name" $) $shard }}
{{- $own := list $ "node" $shard }}
{{- $pod := include "railstock.node" (list $ $shard) }}
{{- $strategy := $.Values.node.updateStrategy | default "RollingUpdate" }}
{{- $checksum := print $strategy $pod | sha256sum }}
{{- $running := lookup "apps/v1" "StatefulSet" $.Release.Namespace $name }}
{{- if and (eq $strategy "RollingUpdate") (ne $checksum (dig "metadata" "annotations" "railstock/pod-checksum" "" $running)) }}
{{- include "railstock.checkRestart" (list $ $running) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  clusterIP: None
  # Nodes must find each other in order to get ready.
  publishNotReadyAddresses: true
  selector: {{- include "railstock.selector" $own | nindent 4 }}
  ports:
    - {name: peer, port: 7000, targetPort: peer}
    - {name: http, port: 9090, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $own | nindent 4 }}
  annotations:
    railstock/pod-checksum: {{ quote $checksum }}
spec:
  serviceName: {{ $name }}
  replicas: {{ $.Values.replicas }}
  # No node is ready until most of its shard runs.
  podManagementPolicy: Parallel
  updateStrategy:
    type: {{ $strategy }}
    {{- if eq $strategy "RollingUpdate" }}
    # With this, a pod that is deleted during an upgrade comes back upgraded.
    rollingUpdate: {partition: 0}
    {{- else }}
    # Kubernetes has filled this in where an older chart left it out, and refuses it beside OnDelete.
    rollingUpdate: null
    {{- end }}
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
  template: {{- $pod | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.node.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote $.Values.node.storage.size }}
{{- end }}
