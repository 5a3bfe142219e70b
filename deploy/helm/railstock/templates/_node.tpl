{{/* (list ROOT SHARD): a node's pod. It depends on neither `shards` nor `replicas`, so they restart none. */}}
{{- define "railstock.node" -}}
{{- $root := first . -}}
{{- $shard := last . -}}
{{- $name := printf "%s-%s" (include "railstock.name" $root) $shard -}}
{{- $own := list $root "node" $shard -}}
metadata:
  labels: {{- include "railstock.labels" $own | nindent 4 }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9090"
spec:
  {{- include "railstock.pod" (list $root $root.Values.node) | nindent 2 }}
  {{- include "railstock.zones" (list (eq ($root.Values.node.zoneSpread | default "preferred") "required") $own) | nindent 2 }}
  affinity:
    podAntiAffinity:
      {{- if eq $root.Values.node.antiAffinity "required" }}
      requiredDuringSchedulingIgnoredDuringExecution:
        - {{- include "railstock.apart" $own | nindent 10 }}
      {{- else }}
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm: {{- include "railstock.apart" $own | nindent 12 }}
      {{- end }}
  containers:
    - name: node
      {{- include "railstock.container" (list $root $root.Values.node) | nindent 6 }}
      args:
        - node
        - --shard={{ $shard }}
        - --data=/var/lib/railstock/data/node
        - --listen={{ include "railstock.anywhere" $root }}:7000
        - --http={{ include "railstock.anywhere" $root }}:9090
        - --advertise=$(POD_NAME).{{ $name }}.{{ include "railstock.domain" $root }}:7000
        - --join=$(FIRST_SHARD)
        {{- include "railstock.peerFlags" . | nindent 8 }}
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- include "railstock.firstShard" $root | nindent 8 }}
        {{- include "railstock.env" $root.Values.node | trim | nindent 8 }}
      ports:
        - {name: peer, containerPort: 7000}
        - {name: http, containerPort: 9090}
      {{- include "railstock.probes" "HTTP" | nindent 6 }}
      volumeMounts:
        - {name: data, mountPath: /var/lib/railstock/data}
        {{- include "railstock.secretMount" . | nindent 8 }}
  volumes:
    {{- include "railstock.secretVolume" (list $root "peer-ca.crt" "peer.crt" "peer.key") | nindent 4 }}
{{- end -}}

{{/*
(list ROOT STATEFULSET): fails if restarting that shard would take a second node down. The admission
policy comes too late for the upgrade that makes it, and may be turned off. A shard with no ready
node has nothing to lose, and an upgrade may be what mends it.
*/}}
{{- define "railstock.checkRestart" -}}
{{- $root := first . -}}
{{- $set := last . -}}
{{- if dig "status" "readyReplicas" 0 $set -}}
  {{- range until (sub (min $set.spec.replicas $root.Values.replicas) 1 | int) -}}
    {{- $name := printf "%s-%d" $set.metadata.name . -}}
    {{- $pod := lookup "v1" "Pod" $root.Release.Namespace $name -}}
    {{- $ready := false -}}
    {{- range dig "status" "conditions" list $pod -}}
      {{- if eq .type "Ready" }}{{ $ready = eq .status "True" }}{{ end -}}
    {{- end -}}
    {{- if or (not $ready) (dig "metadata" "deletionTimestamp" "" $pod) -}}
      {{- fail (printf "%s is not ready, and this upgrade would restart another node of its shard. Wait for it. If the upgrade is what mends it, add --set node.updateStrategy=OnDelete, and delete that pod" $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
