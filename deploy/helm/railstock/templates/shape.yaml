{{- /*
Records the shape that the volumes hold, outlives an uninstall as they do, and refuses values that
do not fit them.
*/}}
{{- $name := include "railstock.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $shards := int .Values.shards }}
{{- with (lookup "v1" "ConfigMap" $namespace (print $name "-shape")).data }}
  {{- $stored := dict }}
  {{- range (lookup "v1" "PersistentVolumeClaim" $namespace "").items }}
    {{- $labels := .metadata.labels | default dict }}
    {{- if eq (get $labels "app.kubernetes.io/instance") $.Release.Name }}
      {{- with get $labels "railstock/shard" }}{{ $_ := set $stored . true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if and $stored (ne (int .replicas) (int $.Values.replicas)) }}
    {{- fail (printf "replicas must stay %s: a shard keeps its number of voters. To change it, back up, and restore into a new release" .replicas) }}
  {{- end }}
  {{- if and $stored $.Release.IsInstall (lt $shards (int .shards)) }}
    {{- fail (printf "the volumes of an earlier install hold %s shards. Install with shards=%[1]s, and lower it with an upgrade, which drains" .shards) }}
  {{- end }}
  {{- range $number := untilStep (add1 .shards | int) (add1 $shards | int) 1 }}
    {{- if hasKey $stored (printf "s%d" $number) }}
      {{- fail (printf "shard s%d has volumes from before, and a drained node never rejoins. If `railstock cluster status` shows it as drained or not at all, run `kubectl delete pvc -n %s -l app.kubernetes.io/instance=%s,railstock/shard=s%[1]d` and try again. Otherwise they hold bookings: `helm rollback` to a revision that has it" $number $namespace $.Release.Name) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-shape
  labels: {{- include "railstock.labels" (list . "shape") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  shards: {{ quote $shards }}
  replicas: {{ quote .Values.replicas }}
