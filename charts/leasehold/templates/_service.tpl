{{- define "leasehold.service" -}}
{{- $routing := .values.routing -}}
apiVersion: v1
kind: Service
metadata: {{- include "leasehold.metadata" (list . .service dict) | nindent 2 }}
  {{- with $routing.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $routing.service.type }}
  {{- with $routing.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- if ne $routing.mode "service" }}
  selector: {{- toYaml .selector | nindent 4 }}
    {{- if eq $routing.mode "label" }}
    {{ quote $routing.label.key }}: leader
    {{- end }}
  {{- end }}
  ports:
    {{- with $routing.service.ports }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    {{- range .app.ports }}
    {{- $protocol := .protocol | default "TCP" }}
    - name: {{ .name | default (printf "%s-%v" (lower $protocol) .containerPort) | quote }}
      protocol: {{ $protocol }}
      port: {{ .containerPort }}
    {{- end }}
    {{- end }}
{{- end }}
