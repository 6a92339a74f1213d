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
    {{- with .servicePorts }}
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

{{/* If the wrapped template has a Service of the leader's name, sets .ownService to its document. */}}
{{- define "leasehold.findOwnService" -}}
{{- range .documents }}
  {{- $namespace := (.object.metadata).namespace | default $.root.Release.Namespace }}
  {{- if and (eq .id (print "Service/" $.service)) (eq (toString .object.apiVersion) "v1") (eq $namespace $.namespace) }}
    {{- $_ := set $ "ownService" . }}
    {{- $_ = set $ "servicePorts" ($.servicePorts | default (.object.spec).ports) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Makes that Service the leader's. It keeps all that routing.service leaves at the default. */}}
{{- define "leasehold.changeOwnService" -}}
{{- $service := .ownService.object }}
{{- $ours := include "leasehold.service" . | fromYaml }}
{{- $spec := omit $ours.spec "ports" (ternary "type" "" (eq $ours.spec.type "ClusterIP")) }}
{{- $_ := set $spec "ports" (.servicePorts | default $ours.spec.ports) }}
{{- $_ = mergeOverwrite $service (dict "metadata" (pick $ours.metadata "annotations") "spec" $spec) }}
{{- if eq .values.routing.mode "service" }}{{ $_ = unset $service.spec "selector" }}{{ end }}
{{- $_ = set .ownService "text" (toYaml $service) }}
{{- end }}
