{{/* A StatefulSet's name may have 52 characters, and the longest ending is "-s256". */}}
{{- define "railstock.name" -}}
{{- $name := contains "railstock" .Release.Name | ternary .Release.Name (print .Release.Name "-railstock") -}}
{{- if gt (len $name) 47 -}}
{{- fail (printf "%s is over 47 characters; choose a shorter release name" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "railstock.secret" -}}
{{- .Values.secrets.existing | default (include "railstock.name" .) -}}
{{- end -}}

{{- define "railstock.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "railstock.routerHost" -}}
{{ include "railstock.name" . }}.{{ include "railstock.domain" . }}
{{- end -}}

{{/* s1 sorts first however many there are, so it is the first shard, and is never drained. */}}
{{- define "railstock.shards" -}}
{{- range $index := until (int .Values.shards) }}{{ if $index }},{{ end }}s{{ add1 $index }}{{ end -}}
{{- end -}}

{{/* (list ROOT SHARDS): the addresses of their nodes. Both lists have commas. */}}
{{- define "railstock.addresses" -}}
{{- $root := first . -}}
{{- $addresses := list -}}
{{- range $shard := splitList "," (last .) -}}
{{- $set := printf "%s-%s" (include "railstock.name" $root) $shard -}}
{{- range until (int $root.Values.replicas) -}}
{{- $addresses = append $addresses (printf "%s-%d.%s.%s:7000" $set . $set (include "railstock.domain" $root)) -}}
{{- end -}}
{{- end -}}
{{- join "," $addresses -}}
{{- end -}}

{{/* (list ROOT COMPONENT [SHARD]) */}}
{{- define "railstock.selector" -}}
app.kubernetes.io/name: railstock
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- range slice . 2 }}
railstock/shard: {{ . }}
{{- end }}
{{- end -}}

{{/* (list ROOT COMPONENT [SHARD]) */}}
{{- define "railstock.labels" -}}
{{ include "railstock.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}
