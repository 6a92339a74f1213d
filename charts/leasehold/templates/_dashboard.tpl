{{/* dashboard.json, opened at this election. Grafana needs a file name, uid and title of each copy's own. */}}
{{- define "leasehold.dashboard" -}}
{{- $settings := .values.dashboard }}
{{- $lease := printf "%s/%s" .namespace .lease }}
{{- $name := printf "leasehold.%s.%s" .namespace .lease }}
{{- $dashboard := .root.Subcharts.leasehold.Files.Get "dashboard.json" | mustFromJson }}
{{- $_ := set $dashboard "uid" (print "leasehold-" (sha256sum $lease | trunc 16)) }}
{{- $_ = set $dashboard "title" (print "leasehold: " $lease) }}
{{- $first := printf "%s/%s" .namespace (first .leases) }}
{{- $_ = set (last $dashboard.templating.list) "current" (dict "text" $first "value" $first) }}
{{- $label := dict ($settings.label | default "grafana_dashboard") (dig "labelValue" "1" $settings | toString) }}
{{- $where := dict "namespace" ($settings.namespace | default .namespace) "labels" .labels -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "leasehold.metadata" (list $where $name $label) | nindent 2 }}
  {{- with $settings.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ $name }}.json: | {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
