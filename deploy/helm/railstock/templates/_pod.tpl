{{/*
`helm upgrade --reuse-values` keeps the old chart's defaults, so a value that the first chart lacked
may be absent. Its default is repeated wherever it is used.
*/}}

{{/* (list ROOT VALUES): what every pod has. VALUES is .Values.node or .Values.router. */}}
{{- define "railstock.pod" -}}
automountServiceAccountToken: false
{{- /* Their RAILSTOCK_* variables could be taken for flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- $user := (first .).Values.userId | default 65532 }}
  {{- if not (kindIs "string" $user) }}
  runAsUser: {{ int64 $user }}
  runAsGroup: {{ int64 $user }}
  fsGroup: {{ int64 $user }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with (last .).nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with (last .).tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* (list ROOT VALUES): what every container has. */}}
{{- define "railstock.container" -}}
{{- $root := first . -}}
{{- $tag := $root.Values.image.tag -}}
{{- /* A tag of digits may arrive as a float, which would print with an exponent. */ -}}
{{- $tag = kindIs "string" $tag | ternary $tag (int64 $tag | toString) -}}
image: "{{ $root.Values.image.repository }}:{{ $tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
resources: {{- toYaml (last .).resources | nindent 2 }}
{{- end -}}

{{/* VALUES: a server's variables. */}}
{{- define "railstock.env" -}}
{{- range $name, $value := merge (deepCopy (.env | default dict)) (dict "RAILSTOCK_LOG_FORMAT" "json") }}
- name: {{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end -}}

{{/* The address on which a server listens, with no port. */}}
{{- define "railstock.anywhere" -}}
{{ if .Values.ipv6 }}[::]{{ else }}0.0.0.0{{ end }}
{{- end -}}

{{/* A variable that is read when the container starts, so that a change of `replicas` restarts no pod. */}}
{{- define "railstock.firstShard" -}}
- name: FIRST_SHARD
  valueFrom:
    configMapKeyRef: {name: {{ include "railstock.name" . }}-shape, key: firstShard}
{{- end -}}

{{- define "railstock.operatorFlags" -}}
- --addr={{ include "railstock.routerHost" . }}:12306
- --tls-ca=/secrets/ca.crt
- --token-file=/secrets/operate.token
{{- end -}}

{{/* (list ROOT COMMAND ARGUMENT...): a job's container that runs `railstock cluster COMMAND` on a router. */}}
{{- define "railstock.clusterCommand" -}}
{{- $root := first . -}}
- name: {{ index . 1 }}
  {{- include "railstock.container" (list $root $root.Values.job) | nindent 2 }}
  args:
    - cluster
    {{- range rest . }}
    - {{ quote . }}
    {{- end }}
    {{- include "railstock.operatorFlags" $root | nindent 4 }}
  volumeMounts: {{- include "railstock.secretMount" . | nindent 4 }}
{{- end -}}

{{- define "railstock.peerFlags" -}}
- --peer-ca=/secrets/peer-ca.crt
- --peer-cert=/secrets/peer.crt
- --peer-key=/secrets/peer.key
{{- end -}}

{{/* (list ROOT FILE...): a volume with only those files of the Secret. */}}
{{- define "railstock.secretVolume" -}}
- name: secrets
  secret:
    secretName: {{ include "railstock.secret" (first .) }}
    defaultMode: 0440
    items:
      {{- range rest . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end -}}

{{/* With a subPath, changes to the Secret would never arrive. */}}
{{- define "railstock.secretMount" -}}
- {name: secrets, mountPath: /secrets, readOnly: true}
{{- end -}}

{{/* SCHEME: /livez never depends on a quorum, so losing one restarts nothing. */}}
{{- define "railstock.probes" -}}
startupProbe:
  httpGet: {path: /livez, port: http, scheme: {{ . }}}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /livez, port: http, scheme: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ . }}}
  periodSeconds: 2
  timeoutSeconds: 2
{{- end -}}

{{/* (list ROOT COMPONENT [SHARD]): pods with those labels keep to different machines. */}}
{{- define "railstock.apart" -}}
topologyKey: kubernetes.io/hostname
labelSelector:
  matchLabels: {{- include "railstock.selector" . | nindent 4 }}
{{- end -}}

{{/* (list REQUIRED (list ROOT COMPONENT [SHARD])): pods with those labels spread over the zones. */}}
{{- define "railstock.zones" -}}
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: {{ first . | ternary "DoNotSchedule" "ScheduleAnyway" }}
    labelSelector:
      matchLabels: {{- include "railstock.selector" (last .) | nindent 8 }}
{{- end -}}
