{{- /*
The files that `railstock secrets` writes, made once. As a hook it is no part of the release, so no
upgrade, rollback or uninstall touches it, and none can bring back a revoked token.
*/}}
{{- $name := include "railstock.name" . }}
{{- if and .Values.gitops (not .Values.secrets.existing) }}
{{- fail "gitops needs secrets.existing, or every sync would replace the certificates and tokens. Make the files with `railstock secrets`" }}
{{- end }}
{{- if not (or .Values.secrets.existing (lookup "v1" "Secret" .Release.Namespace $name)) }}
{{- $days := 3650 }}
{{- $hosts := list "localhost" }}
{{- range $service := list $name (print $name "-routers") }}
{{- $local := printf "%s.%s" $service $.Release.Namespace }}
{{- $hosts = concat $hosts (list $service $local (print $local ".svc") (print $service "." (include "railstock.domain" $))) }}
{{- end }}
{{- $ca := genCA "Railstock CA" $days }}
{{- $tls := genSignedCert $name (list "127.0.0.1" "::1") (concat $hosts .Values.secrets.names) $days $ca }}
{{- $peerCa := genCA "Railstock peer CA" $days }}
{{- $peer := genSignedCert "railstock-peer" nil (list "railstock-peer") $days $peerCa }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "railstock.labels" (list . "secrets") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
data:
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $tls.Cert }}
  tls.key: {{ b64enc $tls.Key }}
  peer-ca.crt: {{ b64enc $peerCa.Cert }}
  peer.crt: {{ b64enc $peer.Cert }}
  peer.key: {{ b64enc $peer.Key }}
  {{- $tokens := "" }}
  {{- range $role := list "read" "trade" "operate" }}
  {{- $token := randAlphaNum 43 }}
  {{- $tokens = printf "%s%s %s\n" $tokens $role $token }}
  {{ $role }}.token: {{ b64enc $token }}
  {{- end }}
  tokens: {{ b64enc $tokens }}
{{- end }}
