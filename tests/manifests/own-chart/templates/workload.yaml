{{- define "own.workload" }}
{{ toYaml .Values.workload }}
{{- end }}
{{- include "leasehold.inject" (dict "root" . "workload" "own.workload" "values" .Values.overrides) }}
