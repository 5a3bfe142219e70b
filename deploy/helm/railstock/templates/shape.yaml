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
  {{- if and $stored $.Release.IsInstall (or (lt $shards (int .shards)) (ne (int .replicas) (int $.Values.replicas))) }}
    {{- fail (printf "the volumes of an earlier install need shards=%s,replicas=%s. Install with those, and change them with an upgrade" .shards .replicas) }}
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
  firstShard: {{ include "railstock.addresses" (list . "s1") }}
