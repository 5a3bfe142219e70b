{{/* (list ROOT VALUES): what every pod has. VALUES is .Values.node or .Values.router. */}}
{{- define "railstock.pod" -}}
automountServiceAccountToken: false
{{- /* Their RAILSTOCK_* variables could be taken for flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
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
image: "{{ $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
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
{{- range $name, $value := merge (deepCopy .env) (dict "RAILSTOCK_LOG_FORMAT" "json") }}
- name: {{ $name }}
  value: {{ quote $value }}
{{- end }}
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
