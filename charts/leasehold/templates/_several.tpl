{{/* Prints the names of all the Leases as a JSON list. Takes (list LEASE VALUES). */}}
{{- define "leasehold.leaseNames" -}}
{{- $slots := list }}
{{- range until (int (last .).slots) }}{{ $slots = append $slots (printf "%s-%d" (first $) .) }}{{ end }}
{{- (last .).leases | default $slots | default (list (first .)) | toJson }}
{{- end }}

{{/*
With readiness routing spares count as unavailable. Prints the maxUnavailable that lets one active
pod go at a time, or nothing without slots or a number of replicas.
*/}}
{{- define "leasehold.sparesAndOne" -}}
{{- if and .values.slots (not (kindIs "invalid" .workload.spec.replicas)) }}
  {{- sub .workload.spec.replicas .values.slots | add1 | max 1 }}
{{- end }}
{{- end }}

{{- define "leasehold.refuseSeveral" -}}
{{- $values := .values }}
{{- $mode := $values.routing.mode }}
{{- if and $values.leases $values.slots }}
  {{- fail "leasehold: slots numbers one Lease, so it does not go with leases: set one of them" }}
{{- else if $values.slots }}
  {{- if not (has $mode (list "none" "readiness")) }}
    {{- fail (printf "leasehold: routing.mode %s is made for one leader, so it does not go with slots: to reach the active pods, use routing.mode readiness" $mode) }}
  {{- else if ($values.supervise).enabled }}
    {{- fail "leasehold: supervise is made for one leader, so it does not go with slots: use exec, or remove slots" }}
  {{- end }}
{{- else if $values.leases }}
  {{- $single := list }}
  {{- if ne $mode "none" }}{{ $single = append $single (print "routing.mode " $mode) }}{{ end }}
  {{- if ($values.supervise).enabled }}{{ $single = append $single "supervise" }}{{ end }}
  {{- range $values.extraArgs }}
    {{- if regexMatch "^--leader-file(=|$)" . }}{{ $single = append $single "--leader-file" }}{{ end }}
  {{- end }}
  {{- range $values.extraEnv }}
    {{- if eq .name "LEASEHOLD_LEADER_FILE" }}{{ $single = append $single .name }}{{ end }}
  {{- end }}
  {{- with $single }}
    {{- fail (printf "leasehold: %s can only mean one election, so it does not go with leases: give that Lease a workload of its own, with leasehold.lease" (first .)) }}
  {{- end }}
{{- end }}

{{- /* A second call that overrides only `lease` still has the first one's `leases`. */}}
{{- $workload := printf "%s/%v" .workload.kind .workload.metadata.name }}
{{- $owners := .root.leaseholdOwners | default dict }}
{{- $_ := set .root "leaseholdOwners" $owners }}
{{- range $values.leases }}
  {{- $key := print $.namespace "/Lease/" . }}
  {{- $owner := get $owners $key | default $workload }}
  {{- if ne $owner $workload }}
    {{- fail (printf "leasehold: %s and %s would both stand for the Lease %s: give each call leases of its own, as in \"values\" (dict \"leases\" (list NAME))" $owner $workload .) }}
  {{- end }}
  {{- $_ = set $owners $key $workload }}
{{- end }}
{{- end }}

{{/* Under exec, a pod stands for a Lease only while a wrapper for that one is attached. */}}
{{- define "leasehold.refuseUnmatchedLeases" -}}
{{- $leases := .values.leases | default list }}
{{- if and (gt (len $leases) 1) (not .values.exec.containers) }}
  {{- fail "leasehold: with leases, exec must know which container runs for which: set exec.containers, as in [{name: CONTAINER, lease: LEASE}]" }}
{{- end }}
{{- $unmatched := $leases }}
{{- range .wrappers }}
  {{- if and .lease (not $leases) }}
    {{- fail (printf "leasehold: exec.containers gives %s the lease %s, but there are no leases to choose from: remove that, or set leasehold.leases" .container.name .lease) }}
  {{- else if and .lease (not (has .lease $leases)) }}
    {{- fail (printf "leasehold: the container %s would run for the Lease %s, which is not among leases: give it a lease in exec.containers, one of %s" .container.name .lease (join ", " $leases)) }}
  {{- end }}
  {{- $unmatched = without $unmatched .lease }}
{{- end }}
{{- with $unmatched }}
  {{- fail (printf "leasehold: no container runs for %s, so no pod would ever lead there: add one to exec.containers, or remove that from leases" (join ", " .)) }}
{{- end }}
{{- end }}
