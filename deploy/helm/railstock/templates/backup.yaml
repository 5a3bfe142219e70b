{{- $backup := .Values.backup | default dict }}
{{- if $backup.url }}
{{- $own := list . "backup" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "railstock.name" . }}-backup
  labels: {{- include "railstock.labels" $own | nindent 4 }}
spec:
  replicas: 1
  # Two at once would each take a backup, and each delete old ones.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "railstock.selector" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "railstock.labels" $own | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      {{- include "railstock.pod" (list . .Values.router) | nindent 6 }}
      containers:
        - name: backup
          {{- include "railstock.container" (list . .Values.job) | nindent 10 }}
          args:
            - backup
            - {{ quote $backup.url }}
            - --every={{ $backup.every | default "1h" }}
            - --keep={{ $backup.keep | default 48 | int64 }}
            - --http={{ include "railstock.anywhere" . }}:9090
            - --insecure
            {{- include "railstock.operatorFlags" . | nindent 12 }}
          envFrom:
            - secretRef:
                name: {{ required "backup.url needs backup.secret, a Secret with the store's credentials" $backup.secret | quote }}
          env: {{- include "railstock.env" $backup | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 9090}
          {{- include "railstock.probes" "HTTP" | nindent 10 }}
          volumeMounts: {{- include "railstock.secretMount" . | nindent 12 }}
      volumes:
        {{- include "railstock.secretVolume" (list . "ca.crt" "operate.token") | nindent 8 }}
{{- end }}
