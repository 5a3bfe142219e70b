{{- $name := include "railstock.name" . }}
{{- $own := list . "router" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" $own | nindent 4 }}
  {{- with .Values.router.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.router.service.type }}
  selector: {{- include "railstock.selector" $own | nindent 4 }}
  ports:
    - {name: grpc, port: 12306, targetPort: grpc}
    - {name: https, port: 8443, targetPort: http}
---
# Every ready router's address, for clients that spread their calls themselves.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-routers
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "railstock.selector" $own | nindent 4 }}
  ports:
    - {name: grpc, port: 12306, targetPort: grpc}
---
# Any ready node, from which a router can start while the first shard is down.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-nodes
  labels: {{- include "railstock.labels" (list . "node") | nindent 4 }}
spec:
  selector: {{- include "railstock.selector" (list . "node") | nindent 4 }}
  ports:
    - {name: peer, port: 7000, targetPort: peer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-router
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-router
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  {{- if not .Values.router.autoscaling.enabled }}
  replicas: {{ .Values.router.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "railstock.labels" $own | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8443"
        prometheus.io/scheme: https
    spec:
      {{- include "railstock.pod" (list . .Values.router) | nindent 6 }}
      {{- include "railstock.zones" (list false $own) | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {{- include "railstock.apart" $own | nindent 16 }}
      containers:
        - name: router
          {{- include "railstock.container" (list . .Values.router) | nindent 10 }}
          args:
            - router
            - --listen={{ include "railstock.anywhere" . }}:12306
            - --http={{ include "railstock.anywhere" . }}:8443
            - --join=$(FIRST_SHARD),{{ $name }}-nodes.{{ include "railstock.domain" . }}:7000
            - --tls-cert=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            - --tokens=/secrets/tokens
            {{- include "railstock.peerFlags" . | nindent 12 }}
          env:
            {{- include "railstock.firstShard" . | nindent 12 }}
            {{- include "railstock.env" .Values.router | trim | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 12306}
            - {name: http, containerPort: 8443}
          {{- include "railstock.probes" "HTTPS" | nindent 10 }}
          {{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
          # New connections go on arriving until every machine has heard that the pod is going.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          volumeMounts: {{- include "railstock.secretMount" . | nindent 12 }}
      volumes:
        {{- include "railstock.secretVolume" (list . "peer-ca.crt" "peer.crt" "peer.key" "tls.crt" "tls.key" "tokens") | nindent 8 }}
{{- if .Values.router.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}-router
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-router}
  minReplicas: {{ .Values.router.replicas }}
  maxReplicas: {{ max .Values.router.replicas .Values.router.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.router.autoscaling.cpuPercent }}}
{{- end }}
