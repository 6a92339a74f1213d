{{/* Fails, with the reason, on whatever would hang or crash after it is installed. */}}
{{- define "leasehold.refuse" -}}
{{- include "leasehold.refuseClashes" . }}
{{- include "leasehold.refuseSupervise" . }}
{{- include "leasehold.refuseTimings" .values }}
{{- include "leasehold.refusePriority" .values }}
{{- include "leasehold.refuseOldImage" .values }}
{{- if ne .values.routing.mode "none" }}{{ include "leasehold.refuseService" . }}{{ end }}
{{- if and (ne .values.routing.mode "none") (eq (toString .workload.spec.serviceName) .service) }}
  {{- fail (printf "leasehold: the Service %s gives every pod of the StatefulSet its name in DNS, so it cannot be the leader's alone: choose another leasehold.routing.service.name" .service) }}
{{- end }}
{{- if .ownService }}{{ include "leasehold.refuseOwnService" . }}{{ end }}
{{- if eq .values.routing.mode "readiness" }}{{ include "leasehold.refuseStuckRollout" . }}{{ end }}
{{- if eq .values.routing.mode "proxy" }}{{ include "leasehold.refuseProxy" . }}{{ end }}
{{- if .values.podDisruptionBudget.enabled }}{{ include "leasehold.refuseStuckDrain" . }}{{ end }}
{{- if .values.exec.enabled }}{{ include "leasehold.refuseExec" . }}{{ end }}
{{- if and (or (.values.networkPolicy).ingress (.values.networkPolicy).egress) (not (include "leasehold.peerPort" .values)) }}
  {{- fail "leasehold: networkPolicy would isolate the pods for a port that is not open: set outageGrace or routing.mode proxy, or turn it off" }}
{{- end }}
{{- if and .values.exec.preflight (not .values.exec.enabled) }}
  {{- fail "leasehold: exec.preflight would never run: set exec.enabled, or remove it" }}
{{- else if and .values.exec.containers (not .values.exec.enabled) }}
  {{- fail "leasehold: exec.containers would run on every pod: set exec.enabled, or remove it" }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseClashes" -}}
{{- if gt (len .lease) 63 }}
  {{- fail (printf "leasehold: the Lease's name %s must fit in a label, 63 characters: set a shorter leasehold.lease" .lease) }}
{{- end }}
{{- $ports := list (int .values.ports.api) (int .values.ports.probes) }}
{{- with include "leasehold.peerPort" .values }}{{ $ports = append $ports (int .) }}{{ end }}
{{- if ne (len (uniq $ports)) (len $ports) }}
  {{- fail (printf "leasehold: the ports under leasehold.ports must differ, but are %v" $ports) }}
{{- end }}
{{- range $container := concat .pod.spec.containers (.pod.spec.initContainers | default list) }}
  {{- range .ports }}
    {{- if and (has (int .containerPort) $ports) (eq (.protocol | default "TCP") "TCP") }}
      {{- fail (printf "leasehold: the container %s already uses port %v: move the sidecar with leasehold.ports" $container.name .containerPort) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $labels := (.pod.metadata).labels | default dict }}
{{- if ne (get $labels "leasehold/lease" | default .lease) .lease }}
  {{- fail (printf "leasehold: the pod's label leasehold/lease must be left out, or be %s" .lease) }}
{{- end }}
{{- $key := .values.routing.label.key }}
{{- if and (eq .values.routing.mode "label") (or (hasKey $labels $key) (hasKey .selector $key)) }}
  {{- fail (printf "leasehold: the pod already has the label %s, which the sidecar would overwrite: choose another leasehold.routing.label.key" $key) }}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` keeps the old tag, whose sidecar would exit on a new flag. */}}
{{- define "leasehold.refuseOldImage" -}}
{{- range $name, $value := pick . "priority" "zone" "preemptAfter" "outageGrace" "leases" "slots" }}
  {{- if and (eq (toString $.image.tag) "0.1.0") (not (has $value (list "" nil list))) }}
    {{- fail (printf "leasehold: %s needs an image of 0.2.0 or later: set leasehold.image.tag" $name) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $election TEXT), with objects that are about to be added. */}}
{{- define "leasehold.refuseDuplicates" -}}
{{- $election := first . }}
{{- $root := $election.root }}
{{- $workload := printf "%s/%v" $election.workload.kind $election.workload.metadata.name }}
{{- $added := dict "text" (last .) "source" "of leasehold" "found" list }}
{{- include "leasehold.split" $added }}
{{- /* The chart's context is all that two calls share. */}}
{{- $owners := $root.leaseholdOwners | default dict }}
{{- $_ := set $root "leaseholdOwners" $owners }}
{{- range $new := $added.found }}
  {{- range $election.documents }}
    {{- $namespace := (.object.metadata).namespace | default $root.Release.Namespace }}
    {{- if and (eq .id $new.id) (eq (toString .object.apiVersion) $new.object.apiVersion) (eq $namespace $election.namespace) }}
      {{- fail (printf "leasehold: the template already has %s, which leasehold adds too: rename yours, or turn that feature off" .id) }}
    {{- end }}
  {{- end }}
  {{- $key := print $election.namespace "/" $new.id }}
  {{- $owner := get $owners $key | default $workload }}
  {{- if ne $owner $workload }}
    {{- fail (printf "leasehold: %s and %s would both get %s: give each call a lease and a Service of its own, as in \"values\" (dict \"lease\" NAME)" $owner $workload $new.id) }}
  {{- end }}
  {{- $_ = set $owners $key $workload }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseTimings" -}}
{{- $wrapperName := ternary "exec" "supervise" (not (.supervise).enabled) }}
{{- $wrapper := get . $wrapperName }}
{{- $grace := .outageGrace }}
{{- with .timings }}
{{- $duration := include "leasehold.milliseconds" (.leaseDuration | toString | default "15s") | int }}
{{- if or (lt $duration 1000) (mod $duration 1000) }}
  {{- fail (printf "leasehold: timings.leaseDuration is %v, but a Lease holds whole seconds, 1 or more" .leaseDuration) }}
{{- end }}
{{- $deadline := div (mul $duration 13) 15 }}
{{- with .renewDeadline }}{{ $deadline = include "leasehold.milliseconds" . | int }}{{ end }}
{{- if ge $deadline $duration }}
  {{- fail (printf "leasehold: timings.renewDeadline is %v, but must be below timings.leaseDuration" .renewDeadline) }}
{{- end }}
{{- $retry := div (mul $duration 2) 15 }}
{{- with .retryPeriod }}{{ $retry = include "leasehold.milliseconds" . | int }}{{ end }}
{{- if gt (mul $retry 2) $deadline }}
  {{- fail (printf "leasehold: timings.retryPeriod is %dms, but must be at most half the renew deadline of %dms" $retry $deadline) }}
{{- end }}
{{- if not (has $grace (list "" nil)) }}
  {{- include "leasehold.refuseGrace" (list $grace $duration $deadline $retry) }}
{{- end }}
{{- if $wrapper.enabled }}
  {{- /* The budget that the wrapper works out when it starts. */}}
  {{- $hold := min (sub $deadline $retry) (include "leasehold.milliseconds" (.drainTimeout | toString | default "20s")) }}
  {{- $longest := sub $hold (add (min $retry 2000 (div $hold 2)) (min 250 (div $hold 8))) }}
  {{- if gt (include "leasehold.milliseconds" ($wrapper.stopTimeout | toString | default "5s") | int) $longest }}
    {{- fail (printf "leasehold: these timings cover %s.stopTimeout of at most %dms: shorten it, or lengthen timings.leaseDuration and timings.drainTimeout" $wrapperName $longest) }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Templates can parse a duration only by adding it to a time. */}}
{{- define "leasehold.milliseconds" -}}
{{- $start := toDate "2006" "2000" }}
{{- $end := mustDateModify (regexReplaceAll "^([0-9]+)$" (toString .) "${1}s") $start }}
{{- sub $end.UnixMilli $start.UnixMilli }}
{{- end }}

{{- define "leasehold.refuseService" -}}
{{- if not (or .servicePorts .app.ports) }}
  {{- fail (printf "leasehold: the Service has no port: give the container %s ports, or set leasehold.routing.service.ports" .app.name) }}
{{- end }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$" .service) }}
  {{- fail (printf "leasehold: %s cannot name a Service (63 of a-z, 0-9 and -, starting with a letter): set leasehold.routing.service.name" .service) }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseOwnService" -}}
{{- $mode := .values.routing.mode }}
{{- $otherName := "choose another leasehold.routing.service.name" }}
{{- if and (eq $mode "readiness") (.ownService.object.spec).publishNotReadyAddresses }}
  {{- fail (printf "leasehold: the Service %s has publishNotReadyAddresses, so it would reach followers: remove that, or %s" .service $otherName) }}
{{- end }}
{{- if and (eq $mode "service") ((lookup "v1" "Service" .namespace .service).spec).selector }}
  {{- fail (printf "leasehold: the Service %s in the cluster has a selector, and would keep the endpoints that it found: delete the Service first, or %s" .service $otherName) }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseStuckRollout" -}}
{{- $spec := .workload.spec }}
{{- $strategy := $spec.strategy | default $spec.updateStrategy | default dict }}
{{- $why := "leasehold: with routing.mode readiness followers are never Ready, so" }}
{{- $enough := include "leasehold.sparesAndOne" . | int }}
{{- if eq .workload.kind "StatefulSet" }}
  {{- $byHand := and (eq (toString $spec.podManagementPolicy) "Parallel") (eq (toString $strategy.type) "OnDelete") }}
  {{- if and (gt (int $spec.replicas) (int .values.slots | default 1)) (not $byHand) }}
    {{- fail (printf "%s a StatefulSet never finishes creating or updating its pods: use %s, or podManagementPolicy Parallel with the update strategy OnDelete" $why (ternary "routing.mode service" "a Deployment" (not .values.slots))) }}
  {{- end }}
{{- else if and $strategy (not (has $strategy.type (list "Recreate" "OnDelete"))) }}
  {{- $unavailable := toString ($strategy.rollingUpdate).maxUnavailable }}
  {{- if and .values.slots (ne $unavailable "100%") }}
    {{- if or (not $enough) (lt (int $unavailable) $enough) }}
      {{- fail (printf "%s this rolling update could hang: leave the strategy out, or set maxUnavailable to %v" $why ($enough | default "100%")) }}
    {{- end }}
  {{- else if ne $unavailable "100%" }}
    {{- fail (print $why " this rolling update would hang: use routing.mode service, or leave the strategy out, or set maxUnavailable to 100%") }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseStuckDrain" -}}
{{- $unavailable := toString .values.podDisruptionBudget.maxUnavailable }}
{{- if has $unavailable (list "0" "0%") }}
  {{- fail "leasehold: a disruption budget with maxUnavailable 0 would hang every node drain: allow 1 or more" }}
{{- end }}
{{- if and (eq .values.routing.mode "readiness") (ne $unavailable "100%") }}
  {{- $enough := include "leasehold.sparesAndOne" . | int }}
  {{- if not .values.slots }}
    {{- fail "leasehold: with routing.mode readiness followers are never Ready, so the disruption budget would never let the leader be evicted: turn it off, or use routing.mode service" }}
  {{- else if or (not $enough) (lt (int $unavailable) $enough) }}
    {{- fail (printf "leasehold: with routing.mode readiness spares are never Ready, so the disruption budget might never let an active pod be evicted: turn it off, or set its maxUnavailable to %v" ($enough | default "100%")) }}
  {{- end }}
{{- end }}
{{- if not (has .workload.kind (list "Deployment" "StatefulSet")) }}
  {{- fail (printf "leasehold: Kubernetes cannot work out a disruption budget for a %s, and would refuse every eviction: turn it off" .workload.kind) }}
{{- end }}
{{- end }}
