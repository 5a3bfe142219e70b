{{- /*
Empties the shards that this revision lacks, before their pods go. An upgrade that is seen to remove
none skips it, or a cluster that is down could not be mended by one. A rollback cannot look.
*/}}
{{- $name := include "railstock.name" . }}
{{- $first := lookup "apps/v1" "StatefulSet" .Release.Namespace (print $name "-s1") }}
{{- $next := lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-s%d" $name (add1 .Values.shards)) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-drain
  labels: {{- include "railstock.labels" (list . "drain") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-rollback{{ if or $next (not $first) }},pre-upgrade{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "railstock.labels" (list . "drain") | nindent 8 }}
    spec:
      {{- include "railstock.pod" (list . .Values.router) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: drain
          {{- include "railstock.container" (list . .Values.job) | nindent 10 }}
          args:
            - cluster
            - drain
            - --all-but={{ include "railstock.shards" . }}
            - --addr={{ include "railstock.routerHost" . }}:12306
            - --tls-ca=/secrets/ca.crt
            - --token-file=/secrets/operate.token
          volumeMounts: {{- include "railstock.secretMount" . | nindent 12 }}
      volumes:
        {{- include "railstock.secretVolume" (list . "ca.crt" "operate.token") | nindent 8 }}
