{{/*
The one template for other charts to call. It renders a workload, adds the sidecar, and prints it
with the objects that the chosen features need.

  root      the chart's context, `.`
  workload  the name of a template that holds one Deployment, StatefulSet, DaemonSet, Job or CronJob
  values    optional: overrides of .Values.leasehold, for a chart with several elections

Every other template here takes the dictionary $election, built below.
*/}}
{{- define "leasehold.inject" -}}
{{- $values := mergeOverwrite (deepCopy .root.Values.leasehold) (.values | default dict) }}
{{- $workload := include .workload .root | fromYaml }}
{{- if $workload.Error }}
  {{- fail (printf "leasehold: the template %s is not valid YAML: %s" .workload $workload.Error) }}
{{- end }}
{{- if not (has $workload.kind (list "Deployment" "StatefulSet" "DaemonSet" "Job" "CronJob")) }}
  {{- fail (printf "leasehold: the template %s must hold one Deployment, StatefulSet, DaemonSet, Job or CronJob, not %v" .workload $workload.kind) }}
{{- end }}
{{- $pod := ($workload.spec.jobTemplate | default $workload).spec.template }}

{{- $app := dict }}
{{- range $pod.spec.containers }}
  {{- if and (not $app) (has $values.container (list "" .name)) }}{{ $app = . }}{{ end }}
{{- end }}
{{- if not $app }}
  {{- fail (printf "leasehold: the pod has no container %q: correct leasehold.container" $values.container) }}
{{- end }}

{{- $lease := $values.lease | default (printf "%s-%s" .root.Release.Name .root.Chart.Name) }}
{{- $name := printf "%s-leasehold" $lease }}
{{- $ownServiceAccount := $pod.spec.serviceAccountName }}
{{- $election := dict
  "values" $values
  "workload" $workload
  "pod" $pod
  "app" $app
  "lease" $lease
  "name" $name
  "namespace" ($workload.metadata.namespace | default .root.Release.Namespace)
  "serviceAccount" ($ownServiceAccount | default $name)
  "service" ($values.routing.service.name | default (printf "%s-leader" $lease))
  "selector" (dict "leasehold/lease" $lease)
  "labels" (dict "app.kubernetes.io/instance" .root.Release.Name "app.kubernetes.io/managed-by" .root.Release.Service)
}}
{{- include "leasehold.refuse" $election }}
{{- include "leasehold.changeWorkload" $election }}
---
{{ toYaml $workload }}
{{- $mode := $values.routing.mode }}
{{- range $template, $wanted := dict
  "serviceAccount" (not $ownServiceAccount)
  "role" $values.rbac.create
  "service" (ne $mode "none")
  "labelPolicy" (and (eq $mode "label") $values.routing.label.admissionPolicy)
  "disruptionBudget" $values.podDisruptionBudget.enabled
  "podMonitor" $values.podMonitor.enabled
  "alerts" $values.alerts.enabled
  "flowSchema" $values.flowSchema.enabled
}}
{{- if $wanted }}
---
{{ include (print "leasehold." $template) $election }}
{{- end }}
{{- end }}
{{- end }}

{{/* Edits the parsed workload in place, and prints nothing. */}}
{{- define "leasehold.changeWorkload" -}}
{{- $spec := .pod.spec }}
{{- $_ := merge .pod (dict "metadata" (dict "labels" .selector)) }}
{{- $_ = set $spec "serviceAccountName" .serviceAccount }}
{{- $initContainers := $spec.initContainers | default list }}
{{- $volumes := append ($spec.volumes | default list) (include "leasehold.tokenVolume" . | fromYaml) }}

{{- if .values.exec.enabled }}
  {{- $initContainers = append $initContainers (include "leasehold.installer" . | fromYaml) }}
  {{- $volumes = append $volumes (dict "name" "leasehold-bin" "emptyDir" dict) }}
  {{- $mount := dict "name" "leasehold-bin" "mountPath" "/leasehold-bin" "readOnly" true }}
  {{- $_ = set .app "volumeMounts" (append (.app.volumeMounts | default list) $mount) }}
  {{- $exec := list "/leasehold-bin/leasehold" "exec" (printf "--sidecar=localhost:%v" .values.ports.api) }}
  {{- with .values.exec.stopTimeout }}{{ $exec = append $exec (printf "--stop-timeout=%v" .) }}{{ end }}
  {{- $_ = set .app "command" (concat $exec (list "--") .app.command) }}
{{- end }}

{{- /* Last, so that a pod does not stand while its own init containers still run. */}}
{{- $_ = set $spec "initContainers" (append $initContainers (include "leasehold.sidecar" . | fromYaml)) }}
{{- $_ = set $spec "volumes" $volumes }}

{{- /* Followers never count as available, so the default strategy would wait for good. */}}
{{- $field := get (dict "Deployment" "strategy" "DaemonSet" "updateStrategy") .workload.kind }}
{{- if and (eq .values.routing.mode "readiness") $field (not (get .workload.spec $field)) }}
  {{- $_ = set .workload.spec $field (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxUnavailable" "100%")) }}
{{- end }}
{{- end }}

{{/* Takes (list $election NAME EXTRA_LABELS). */}}
{{- define "leasehold.metadata" -}}
{{- $election := first . -}}
name: {{ index . 1 | quote }}
namespace: {{ $election.namespace | quote }}
labels: {{- merge dict (index . 2) $election.labels | toYaml | nindent 2 }}
{{- end }}

{{- define "leasehold.clusterMetadata" -}}
name: leasehold.{{ .namespace }}.{{ .lease }}
labels: {{- toYaml .labels | nindent 2 }}
{{- end }}
