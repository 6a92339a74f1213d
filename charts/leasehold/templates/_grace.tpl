{{/* Prints the peer port, or nothing if no feature needs it. Takes the values. */}}
{{- define "leasehold.peerPort" -}}
{{- if or (eq .routing.mode "proxy") (not (has .outageGrace (list "" nil))) }}{{ .ports.peers | default 4042 }}{{ end }}
{{- end }}

{{- define "leasehold.networkPolicy" -}}
{{- $policy := .values.networkPolicy }}
{{- $pods := dict "matchLabels" .selector | toJson }}
{{- $port := include "leasehold.peerPort" .values -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "leasehold.metadata" (list . .name dict) | nindent 2 }}
spec:
  podSelector: {{ $pods }}
  {{- /* Left out, it would always include Ingress. */}}
  policyTypes: {{ list (and $policy.ingress "Ingress") (and $policy.egress "Egress") | compact | toJson }}
  {{- range $direction, $side := dict "ingress" "from" "egress" "to" }}
  {{- if get $policy $direction }}
  {{ $direction }}:
    - {{ $side }}: [{podSelector: {{ $pods }}}]
      ports: [{protocol: TCP, port: {{ $port }}}]
  {{- end }}
  {{- end }}
{{- end }}

{{/* Takes (list OUTAGE_GRACE DURATION DEADLINE RETRY_PERIOD), the last three in milliseconds. */}}
{{- define "leasehold.refuseGrace" -}}
{{- $grace := include "leasehold.milliseconds" (first .) | int }}
{{- if or (le $grace (index . 1)) (gt $grace 86400000) (mod $grace 1000) }}
  {{- fail (printf "leasehold: outageGrace is %v, but must be whole seconds, above timings.leaseDuration and up to 24h; \"\" turns it off" (first .)) }}
{{- end }}
{{- $longest := div (mul (index . 2) 2) 5 }}
{{- if gt (last .) $longest }}
  {{- fail (printf "leasehold: these timings leave outageGrace no time to ask the peers: set timings.retryPeriod to %dms or less" $longest) }}
{{- end }}
{{- end }}
