{{- range $shard := splitList "," (include "railstock.shards" .) }}
{{- $name := printf "%s-%s" (include "railstock.name" $) $shard }}
{{- $own := list $ "node" $shard }}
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
spec:
  serviceName: {{ $name }}
  replicas: {{ $.Values.replicas }}
  # No node is ready until most of its shard runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "railstock.labels" $own | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      {{- include "railstock.pod" (list $ $.Values.node) | nindent 6 }}
      affinity:
        podAntiAffinity:
          {{- if eq $.Values.node.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - {{- include "railstock.apart" $own | nindent 14 }}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {{- include "railstock.apart" $own | nindent 16 }}
          {{- end }}
      containers:
        - name: node
          {{- include "railstock.container" (list $ $.Values.node) | nindent 10 }}
          args:
            - node
            - --shard={{ $shard }}
            - --data=/var/lib/railstock/data/node
            - --listen=0.0.0.0:7000
            - --http=0.0.0.0:9090
            - --advertise=$(POD_NAME).{{ $name }}.{{ include "railstock.domain" $ }}:7000
            {{- /* Nothing here depends on `shards`, so changing it restarts no pod. */}}
            - --join={{ include "railstock.addresses" (list $ "s1") }}
            {{- include "railstock.peerFlags" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- include "railstock.env" $.Values.node | trim | nindent 12 }}
          ports:
            - {name: peer, containerPort: 7000}
            - {name: http, containerPort: 9090}
          {{- include "railstock.probes" "HTTP" | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/railstock/data}
            {{- include "railstock.secretMount" . | nindent 12 }}
      volumes:
        {{- include "railstock.secretVolume" (list $ "peer-ca.crt" "peer.crt" "peer.key") | nindent 8 }}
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
