{{- define "leasehold.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "leasehold.metadata" (list . .name dict) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}

{{- define "leasehold.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "leasehold.metadata" (list . .name dict) | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: {{ toJson .leases }}
    verbs: [get, watch, create, update]
  {{- if eq .values.routing.mode "service" }}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ quote .service }}]
    verbs: [get, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [{{ .service }}-leasehold-ipv4, {{ .service }}-leasehold-ipv6]
    verbs: [get, watch, create, update, patch]
  {{- if include "leasehold.onOpenShift" (list .root .values) }}
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    resourceNames: [{{ .service }}-leasehold-ipv4, {{ .service }}-leasehold-ipv6]
    verbs: [create]
  {{- end }}
  {{- $namedTargetPort := false }}
  {{- range .servicePorts }}
    {{- if kindIs "string" .targetPort }}{{ $namedTargetPort = true }}{{ end }}
  {{- end }}
  {{- if $namedTargetPort }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- else if eq .values.routing.mode "label" }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  {{- end }}
  {{- if .values.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "leasehold.metadata" (list . .name dict) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .serviceAccount }}, namespace: {{ quote .namespace }}}
{{- end }}
