{{- $values := dict "lease" (.Values.leasehold.lease | default .Release.Name) }}
{{- include "leasehold.inject" (dict "root" . "workload" "leasehold-app.workload" "values" $values) }}
