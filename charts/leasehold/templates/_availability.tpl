{{- define "leasehold.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "leasehold.metadata" (list . .name dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  maxUnavailable: {{ .values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}

{{- define "leasehold.flowSchema" -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "leasehold.clusterMetadata" . | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: {{ quote .values.flowSchema.priorityLevel }}}
  matchingPrecedence: {{ .values.flowSchema.matchingPrecedence }}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ quote .serviceAccount }}, namespace: {{ quote .namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ quote .namespace }}]
          verbs: [get, watch, create, update]
{{- end }}
