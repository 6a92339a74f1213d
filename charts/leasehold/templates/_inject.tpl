{{/*
The one template for other charts to call. It renders a template, adds the sidecar to the workload
in it, and prints it all with the objects that the chosen features need.

  root      the chart's context, `$`
  workload  the name of a template that holds a Deployment, StatefulSet, DaemonSet, Job or CronJob,
            and any other objects
  context   optional: what that template gets as `.`; by default root
  select    optional: `Kind` or `Kind/name`, if it holds several workloads
  values    optional: overrides of .Values.leasehold, for a chart with several elections
*/}}
{{- define "leasehold.inject" -}}
{{- if not (and (kindIs "map" .root) (.root).Release) }}
  {{- fail "leasehold: \"root\" must be the chart's context: inside range or with, that is $" }}
{{- end }}
{{- $values := mergeOverwrite (deepCopy .root.Values.leasehold) (.values | default dict) }}
{{- $text := include .workload (ternary .context .root (hasKey . "context")) }}
{{- /* Unset is on: `helm upgrade --reuse-values` brings no new defaults. */}}
{{- if eq (toString $values.enabled) "false" }}
---
{{ $text }}
{{- else }}
  {{- $wrapped := dict "text" $text "source" .workload "select" (.select | default "") "found" list }}
  {{- include "leasehold.split" $wrapped }}
  {{- if $wrapped.found }}
    {{- include "leasehold.chooseWorkload" $wrapped }}
    {{- include "leasehold.elect" (dict "root" .root "values" $values "wrapped" $wrapped) }}
  {{- end }}
{{- end }}
{{- /* What the caller prints next starts a document of its own. */}}
---
{{ end }}

{{/* Builds the dictionary $election, which the templates for each object take, and prints them. */}}
{{- define "leasehold.elect" -}}
{{- $values := .values }}
{{- $workload := .wrapped.chosen.object }}
{{- $pod := (($workload.spec).jobTemplate | default $workload | dig "spec" "template" dict) }}

{{- $app := dict }}
{{- range ($pod.spec).containers }}
  {{- if and (not $app) (has $values.container (list "" .name)) }}{{ $app = . }}{{ end }}
{{- end }}
{{- if not $app }}
  {{- fail (printf "leasehold: the pod has no container %q: correct leasehold.container" $values.container) }}
{{- end }}

{{- $lease := $values.lease | default (printf "%s-%s" .root.Release.Name .root.Chart.Name) }}
{{- $name := printf "%s-leasehold" $lease }}
{{- $ownServiceAccount := $pod.spec.serviceAccountName }}
{{- $election := dict
  "root" .root
  "values" $values
  "documents" .wrapped.found
  "workload" $workload
  "pod" $pod
  "app" $app
  "lease" $lease
  "leases" (include "leasehold.leaseNames" (list $lease $values) | fromJsonArray)
  "name" $name
  "namespace" ($workload.metadata.namespace | default .root.Release.Namespace)
  "serviceAccount" ($ownServiceAccount | default $name)
  "service" ($values.routing.service.name | default (printf "%s-leader" $lease))
  "servicePorts" $values.routing.service.ports
  "selector" (dict "leasehold/lease" $lease)
  "labels" (dict "app.kubernetes.io/instance" .root.Release.Name "app.kubernetes.io/managed-by" .root.Release.Service)
}}
{{- $mode := $values.routing.mode }}
{{- include "leasehold.refuseSeveral" $election }}
{{- if ne $mode "none" }}{{ include "leasehold.findOwnService" $election }}{{ end }}
{{- if eq $mode "proxy" }}{{ include "leasehold.planProxy" $election }}{{ end }}
{{- include "leasehold.planWrappers" $election }}
{{- include "leasehold.refuse" $election }}
{{- include "leasehold.changeWorkload" $election }}
{{- $_ := set .wrapped.chosen "text" (toYaml $workload) }}
{{- if $election.ownService }}{{ include "leasehold.changeOwnService" $election }}{{ end }}
{{- range .wrapped.found }}
---
{{ .text }}
{{- end }}
{{- range $template, $wanted := dict
  "serviceAccount" (not $ownServiceAccount)
  "role" $values.rbac.create
  "service" (and (ne $mode "none") (not $election.ownService))
  "labelPolicy" (and (eq $mode "label") $values.routing.label.admissionPolicy)
  "disruptionBudget" $values.podDisruptionBudget.enabled
  "networkPolicy" (or ($values.networkPolicy).ingress ($values.networkPolicy).egress)
  "podMonitor" $values.podMonitor.enabled
  "alerts" $values.alerts.enabled
  "dashboard" ($values.dashboard).enabled
  "flowSchema" $values.flowSchema.enabled
}}
{{- if $wanted }}
{{- $text := include (print "leasehold." $template) $election }}
{{- include "leasehold.refuseDuplicates" (list $election $text) }}
---
{{ $text }}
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

{{- range .wrappers }}
  {{- if .preflight }}
    {{- $initContainers = append $initContainers (include "leasehold.preflight" . | fromYaml) }}
  {{- end }}
  {{- include "leasehold.wrap" (list $.values .) }}
{{- end }}
{{- if .wrappers }}
  {{- $initContainers = append $initContainers (include "leasehold.installer" . | fromYaml) }}
  {{- $volumes = append $volumes (dict "name" "leasehold-bin" "emptyDir" dict) }}
{{- end }}

{{- /* Last, so that a pod does not stand while its own init containers still run. */}}
{{- $_ = set $spec "initContainers" (append $initContainers (include "leasehold.sidecar" . | fromYaml)) }}
{{- $_ = set $spec "volumes" $volumes }}

{{- /* Followers never count as available, so the default strategy would wait for good. */}}
{{- $field := get (dict "Deployment" "strategy" "DaemonSet" "updateStrategy") .workload.kind }}
{{- if and (eq .values.routing.mode "readiness") $field (not (get .workload.spec $field)) }}
  {{- $unavailable := include "leasehold.sparesAndOne" . | int | default "100%" }}
  {{- $_ = set .workload.spec $field (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxUnavailable" $unavailable)) }}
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

{{/* Prints `true` on OpenShift, and else nothing. Takes (list ROOT VALUES). */}}
{{- define "leasehold.onOpenShift" -}}
{{- $setting := toString (last .).openshift }}
{{- $detected := (first .).Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if or (eq $setting "true") (and $detected (ne $setting "false")) }}true{{ end }}
{{- end }}
