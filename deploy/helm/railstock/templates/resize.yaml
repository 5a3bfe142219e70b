{{- /*
`shrink` takes slots and votes from the pods that this revision lacks, before they go. An upgrade
that is seen to remove none skips it, or a cluster that is down could not be mended by one. A
rollback cannot look. `grow` gives votes to new pods once they are there. It always runs, so that
repeating an upgrade that timed out finishes it.

`gitops` has no hooks, because Argo CD runs a pre-upgrade hook before the first sync too.
*/}}
{{- if not .Values.gitops }}
{{- $name := include "railstock.name" . }}
{{- $first := lookup "apps/v1" "StatefulSet" .Release.Namespace (print $name "-s1") }}
{{- $next := lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-s%d" $name (add1 .Values.shards)) }}
{{- $shrinks := or $next (not $first) (gt (int (dig "spec" "replicas" 0 $first)) (int .Values.replicas)) }}
{{- $hooks := dict "shrink" "pre-rollback" "grow" "post-rollback,post-upgrade" }}
{{- if $shrinks }}{{ $_ := set $hooks "shrink" "pre-rollback,pre-upgrade" }}{{ end }}
{{- range $job, $when := $hooks }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ $job }}
  labels: {{- include "railstock.labels" (list $ $job) | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $when }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "railstock.labels" (list $ $job) | nindent 8 }}
    spec:
      {{- include "railstock.pod" (list $ $.Values.router) | nindent 6 }}
      restartPolicy: Never
      {{- $setReplicas := list $ "set-replicas" $.Values.replicas }}
      {{- if eq $job "shrink" }}
      {{- $setReplicas = append $setReplicas "--only-lower" }}
      initContainers:
        {{- include "railstock.clusterCommand" (list $ "drain" (print "--all-but=" (include "railstock.shards" $))) | nindent 8 }}
      {{- end }}
      containers:
        {{- include "railstock.clusterCommand" $setReplicas | nindent 8 }}
      volumes:
        {{- include "railstock.secretVolume" (list $ "ca.crt" "operate.token") | nindent 8 }}
{{- end }}
{{- end }}
