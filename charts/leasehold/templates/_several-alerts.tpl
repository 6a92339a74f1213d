{{/*
The rules for `leases` and `slots`: those for one Lease, with other expressions. What befalls all
the Leases at once is one alert, with the label scope: all.
*/}}
{{- define "leasehold.rulesForSeveral" -}}
{{- $alerts := .values.alerts }}
{{- $slots := int .values.slots }}
{{- $sidecars := printf "%s/(%s)" .namespace (join "|" .leases) | replace "." "[.]" | printf "leasehold_build_info{lease=~%q}" }}
{{- $and := "and on (job, instance, lease)" }}
{{- $unless := "unless on (job, instance, lease)" }}
{{- $status := "leader_election_master_status" }}

{{- /*
A format that keeps our series of an expression, each with its `lease`. A sidecar with one Lease, as
before the rollout that adds a second, has that label on leasehold_build_info alone.
*/}}
{{- $ours := print "((%[1]s) " $and " " $sidecars " or (%[1]s) * on (job, instance) group_left (lease) topk by (job, instance) (1, " $sidecars " " $unless " " $status "))" }}
{{- $leasesWith := print "count by (lease) " $ours }}

{{- $leads := print $status " == 1" }}
{{- $led := printf $leasesWith $leads }}
{{- $failures := printf "increase(leasehold_command_failures_total[%s])" ($alerts.commandFailuresWindow | default "15m") | printf $ours | print "max by (lease, instance) " }}
{{- $tooMany := $alerts.commandFailures | default 2 }}
{{- /* True until the alert for all fires, so that a handover elsewhere does not restart a wait. */}}
{{- $someLed := printf "max_over_time(%s[%s]) == 1" $status $alerts.noLeaderFor | printf $ours | print "count" }}

{{- $ofAll := dict
  "NoLeader" (printf "absent(%s)" $led)
  "MissingPermission" (printf $ours `leasehold_trouble{cause=~"forbidden|unauthorized"} == 1` | print "count by (cause) ")
  "PeerUnreachable" (printf $ours "leasehold_unreachable_peers > 0" | print "max")
}}
{{- $ofEach := dict
  "TwoLeaders" (printf $ours $leads | printf "count by (lease) (count by (lease, instance) %s) > 1")
  "Flapping" (printf "increase(leasehold_leader_changes_total[%s]) > %v" $alerts.flappingWindow $alerts.flappingChanges | printf $ours | print "max by (lease) ")
  "ClaimAtRisk" (printf "leasehold_claim_remaining_seconds < leasehold_renew_deadline_seconds / 2 %s %s %s leasehold_grace_remaining_seconds > leasehold_renew_deadline_seconds" $and $leads $unless | printf $leasesWith)
  "WaitingOutGrace" (printf $leasesWith `leasehold_trouble{cause="waiting_out_grace"} == 1`)
}}

{{- if $slots }}
  {{- /* An active pod is eligible for its own slot, but is no spare. */}}
  {{- $spare := printf "leasehold_eligible == 1 unless on (job, instance) %s" $leads | printf $ours }}
  {{- $listed := printf "leasehold_eligible_successors > 0 %s %s" $and $leads | printf $ours }}
  {{- $_ := set $ofAll "NoSuccessor" (printf "count(%s) == %d unless (count%s and count%s)" $led $slots $spare $listed) }}
  {{- $_ = set $ofAll "CommandFails" (printf "sum(%s) >= %v" $failures $tooMany) }}
{{- else }}
  {{- /* A Lease that no pod knows has no series to be missed by. */}}
  {{- $expected := list }}
  {{- range .leases }}
    {{- $expected = printf `label_replace(vector(1), "lease", "%s/%s", "", "")` $.namespace . | append $expected }}
  {{- end }}
  {{- $_ := set $ofEach "NoLeader" (printf "(%s) unless %s and on () %s" (join " or " $expected) $led $someLed) }}
  {{- $_ = set $ofEach "CommandFails" (printf "sum by (lease) (%s) >= %v" $failures $tooMany) }}

  {{- $standing := printf "%s %s leasehold_eligible == 0" $status $unless | printf $ours | printf "count(count by (instance) %s)" }}
  {{- $willing := printf "%s == 0 %s leasehold_eligible == 0" $status $unless | printf $leasesWith }}
  {{- $noneListed := printf "leasehold_eligible_successors == 0 %s %s" $and $leads | printf $leasesWith }}
  {{- $tooOldToList := printf "%s == 0 %s leasehold_eligible" $status $unless | printf $leasesWith }}
  {{- $_ = set $ofAll "NoSuccessor" (printf "%s == 1 and count(%s)" $standing $led) }}
  {{- $_ = set $ofEach "NoSuccessor" (printf "(%s unless %s or %s unless %s) and on () %s > 1" $led $willing $noneListed $tooOldToList $standing) }}
{{- end }}

{{- $rules := list }}
{{- $name := printf "%s/%s" .namespace .lease }}
{{- $labels := dict "namespace" .namespace "lease" $name "scope" "all" }}
{{- $any := printf "any %s of %s" (ternary "Lease" "slot" (not $slots)) $name }}
{{- range $rule := include "leasehold.rules" (set . "subject" $any) | fromYamlArray }}
  {{- with get $ofAll (trimPrefix "Leasehold" .alert) }}
    {{- $rules = append $rules (mergeOverwrite $rule (dict "expr" . "labels" $labels)) }}
  {{- end }}
{{- end }}
{{- range $rule := include "leasehold.rules" (set . "subject" "{{ $labels.lease }}") | fromYamlArray }}
  {{- with get $ofEach (trimPrefix "Leasehold" .alert) }}
    {{- $_ := unset $rule.labels "lease" }}
    {{- $rules = append $rules (set $rule "expr" .) }}
  {{- end }}
{{- end }}
{{- if $slots }}
  {{- $rules = append $rules (dict
    "alert" "LeaseholdSlotsUnfilled"
    "expr" (printf "(count(%s) or vector(0)) < %d and %s" $led $slots $someLed)
    "for" $alerts.noLeaderFor
    "labels" (merge (dict "severity" "warning") $labels)
    "annotations" (dict "summary" (printf "Only {{ $value }} of the %d slots of %s are filled, or scraped." $slots $name))
  ) }}
{{- end }}
{{- toYaml $rules }}
{{- end }}
