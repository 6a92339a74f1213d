{{/*
For routing.mode proxy: points .servicePorts at the sidecar, and sets .proxied to the sidecar's
ports, each with the app's port as its target. A hop names its port, so that must not depend on the
order of the list.
*/}}
{{- define "leasehold.planProxy" -}}
{{- $ports := .servicePorts | default (include "leasehold.service" . | fromYaml).spec.ports | default list | deepCopy }}
{{- $offset := (.values.routing.proxy).portOffset | default 10000 }}
{{- $proxied := dict }}
{{- range $port := $ports }}
  {{- if ne ($port.protocol | default "TCP") "TCP" }}
    {{- fail (printf "leasehold: routing.mode proxy carries only TCP, and port %v is %s: list the others in leasehold.routing.service.ports" $port.port $port.protocol) }}
  {{- end }}
  {{- $target := $port.targetPort | default $port.port }}
  {{- range concat $.pod.spec.containers ($.pod.spec.initContainers | default list) }}
    {{- range .ports }}{{ if eq (toString .name) (toString $target) }}{{ $target = .containerPort }}{{ end }}{{ end }}
  {{- end }}
  {{- if not (int $target) }}
    {{- fail (printf "leasehold: no container has a port named %v, which the Service targets" $target) }}
  {{- end }}
  {{- $listen := add $target $offset }}
  {{- if or (lt $listen 1024) (gt $listen 65535) }}
    {{- fail (printf "leasehold: the proxy for port %v would listen on %d, outside 1024 to 65535: change leasehold.routing.proxy.portOffset" $target $listen) }}
  {{- end }}
  {{- /* By name, so that the Service leaves out pods from before the proxy. */}}
  {{- $name := printf "leasehold-%d" (int $target) }}
  {{- $_ := set $port "targetPort" $name }}
  {{- $_ = set $proxied $name (dict "listen" $listen "target" (int $target)) }}
{{- end }}
{{- $_ := set . "servicePorts" $ports }}
{{- $_ = set . "proxied" $proxied }}
{{- end }}

{{- define "leasehold.refuseProxy" -}}
{{- $own := list (int .values.ports.api) (int .values.ports.probes) (include "leasehold.peerPort" .values | int) }}
{{- $taken := $own }}
{{- range .proxied }}{{ $taken = append $taken .target }}{{ end }}
{{- range concat .pod.spec.containers (.pod.spec.initContainers | default list) }}
  {{- range .ports }}{{ $taken = append $taken (int .containerPort) }}{{ end }}
{{- end }}
{{- range .proxied }}
  {{- if has (int .listen) $taken }}
    {{- fail (printf "leasehold: the proxy for port %d would listen on %d, which is in use: change leasehold.routing.proxy.portOffset" .target .listen) }}
  {{- else if has .target (list (first $own) (last $own)) }}
    {{- fail (printf "leasehold: the Service targets port %d, which is the sidecar's own and not for clients" .target) }}
  {{- end }}
{{- end }}
{{- if gt (len .proxied) 16 }}
  {{- fail "leasehold: the proxy takes 16 ports at most: list those in leasehold.routing.service.ports" }}
{{- else if gt (int .workload.spec.replicas) 32 }}
  {{- fail "leasehold: only 32 pods can reach the leader through the proxy: run fewer, or use routing.mode service" }}
{{- else if eq (toString (((.ownService).object).spec).clusterIP) "None" }}
  {{- fail (printf "leasehold: the Service %s is headless, so its clients would bypass the proxy: choose another leasehold.routing.service.name" .service) }}
{{- else if eq (toString .values.image.tag) "0.1.0" }}
  {{- fail "leasehold: routing.mode proxy needs an image of 0.2.0 or later: set leasehold.image.tag" }}
{{- end }}
{{- end }}
