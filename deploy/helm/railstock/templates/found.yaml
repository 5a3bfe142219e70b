{{- /*
Not a hook: `--wait` would wait for the nodes before it ran, and they wait for this. It is there
until the first shard is seen ready, so that an upgrade can mend a failed install. It lists every
node, so it founds nothing while any of them remembers a cluster.

With `gitops` it runs at every change of the values, and does the work of the hook in resize.yaml
that raises the number of voters.
*/}}
{{- $name := include "railstock.name" . }}
{{- $first := lookup "apps/v1" "StatefulSet" .Release.Namespace (print $name "-s1") }}
{{- if or .Values.gitops (not (dig "status" "readyReplicas" 0 $first)) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, only replaced. */}}
  name: {{ $name }}-found-{{ list .Release.Revision .Chart.Version .Values | toJson | sha256sum | trunc 6 }}
  labels: {{- include "railstock.labels" (list . "found") | nindent 4 }}
spec:
  template:
    metadata:
      labels: {{- include "railstock.labels" (list . "found") | nindent 8 }}
    spec:
      {{- include "railstock.pod" (list . .Values.router) | nindent 6 }}
      restartPolicy: {{ if .Values.gitops }}OnFailure{{ else }}Never{{ end }}
      {{ if .Values.gitops }}initContainers{{ else }}containers{{ end }}:
        - name: found
          {{- include "railstock.container" (list . .Values.job) | nindent 10 }}
          args:
            - cluster
            - init
            - --patience=10m
            - --join={{ include "railstock.addresses" (list . (include "railstock.shards" .)) }}
            {{- include "railstock.peerFlags" . | nindent 12 }}
          volumeMounts: {{- include "railstock.secretMount" . | nindent 12 }}
      {{- $files := list "peer-ca.crt" "peer.crt" "peer.key" }}
      {{- if .Values.gitops }}
      {{- $files = concat $files (list "ca.crt" "operate.token") }}
      containers:
        {{- include "railstock.clusterCommand" (list . "set-replicas" .Values.replicas) | nindent 8 }}
      {{- end }}
      volumes:
        {{- include "railstock.secretVolume" (prepend $files .) | nindent 8 }}
{{- end }}
