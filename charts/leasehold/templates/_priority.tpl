{{/* Prints the value of --priority, or nothing. Takes the values. */}}
{{- define "leasehold.priority" -}}
{{- if kindIs "slice" .priority }}{{ join "," .priority }}
{{- else if not (kindIs "invalid" .priority) }}{{ .priority }}
{{- end }}
{{- end }}

{{/* Fails on rules that the sidecar would refuse. Takes the values. */}}
{{- define "leasehold.refusePriority" -}}
{{- with include "leasehold.priority" . }}
  {{- $rules := regexSplit `\s*[,\n]\s*` (trim .) -1 | compact }}
  {{- if or (not $rules) (gt (len $rules) 256) }}
    {{- fail "leasehold: priority must be a number, or up to 256 rules" }}
  {{- end }}
  {{- range $rules }}
    {{- $isRule := regexMatch `^(((zone|node)\s*:\s*)?[^\s:=;"'$]+\s*=\s*)?0*(1000|[0-9]{1,3})$` . }}
    {{- /* What a variable holds is not known until the pod starts. */}}
    {{- if not (or $isRule (contains "$(" .)) }}
      {{- fail (printf "leasehold: priority has the rule %q: write N, POD=N, zone:ZONE=N or node:NODE=N, with N from 0 to 1000 and commas between rules" .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
