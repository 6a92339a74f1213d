{{- define "leasehold.podMonitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "leasehold.metadata" (list . .name .values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  podMetricsEndpoints:
    - {port: leasehold, path: /metrics, interval: {{ .values.podMonitor.interval }}}
{{- end }}

{{- define "leasehold.alerts" -}}
{{- $lease := printf "%s/%s" .namespace .lease -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "leasehold.metadata" (list . .name .values.alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: leasehold {{ $lease }}
      rules:
        {{- if or .values.leases .values.slots }}
        {{- include "leasehold.rulesForSeveral" . | nindent 8 }}
        {{- else }}
        {{- include "leasehold.rules" (set . "subject" $lease) | nindent 8 }}
        {{- end }}
{{- end }}

{{/* The rules for one Lease, which is .subject. */}}
{{- define "leasehold.rules" -}}
{{- $alerts := .values.alerts }}
{{- $lease := .subject }}
{{- /* Picks this election's sidecars, whatever labels the scrape configuration adds. */}}
{{- $ours := printf "and on (job, instance) leasehold_build_info{lease=%q}" $lease }}
{{- $leaders := printf "leader_election_master_status == 1 %s" $ours }}
{{- $followers := printf "leader_election_master_status == 0 %s" $ours }}
{{- $labels := printf "namespace: %q, lease: %q" .namespace $lease -}}
- alert: LeaseholdNoLeader
  expr: absent({{ $leaders }})
  for: {{ $alerts.noLeaderFor }}
  labels: {severity: critical, {{ $labels }}}
  annotations:
    summary: No pod leads {{ $lease }}, or none is scraped.
- alert: LeaseholdTwoLeaders
  expr: count(count by (instance) ({{ $leaders }})) > 1
  for: {{ $alerts.twoLeadersFor }}
  labels: {severity: critical, {{ $labels }}}
  annotations:
    summary: More than one pod says that it leads {{ $lease }}.
- alert: LeaseholdFlapping
  expr: max(increase(leasehold_leader_changes_total[{{ $alerts.flappingWindow }}]) {{ $ours }}) > {{ $alerts.flappingChanges }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: The leader of {{ $lease }} keeps changing.
{{- /* With a short renew deadline, half is gone before the peers first extend it. */}}
- alert: LeaseholdClaimAtRisk
  expr: >-
    count(leasehold_claim_remaining_seconds < leasehold_renew_deadline_seconds / 2 and on (job, instance) ({{ $leaders }})
    unless on (job, instance) leasehold_grace_remaining_seconds > leasehold_renew_deadline_seconds)
  for: {{ $alerts.claimAtRiskFor }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: The leader of {{ $lease }} has used up half its claim without a renewal.
{{- /* With defaults, as `helm upgrade --reuse-values` brings no new ones. */}}
{{- $noSuccessorFor := dig "noSuccessorFor" "15m" $alerts }}
{{- $replicas := .workload.spec.replicas }}
{{- $hasSpare := or (kindIs "invalid" $replicas) (gt (int $replicas) (int .values.slots | default 1)) }}
{{- if and $noSuccessorFor $hasSpare (not (has .workload.kind (list "Job" "CronJob"))) }}
{{- /*
The roster keeps a killed pod for minutes, and a pod that cannot write the Lease calls itself
eligible, so either view can fire. 0.1.0 is on no roster and has no such gauge: it counts.
*/}}
- alert: LeaseholdNoSuccessor
  expr: >-
    (count({{ $leaders }})
    unless count({{ $followers }} unless on (job, instance) leasehold_eligible == 0))
    or (count(leasehold_eligible_successors == 0 and on (job, instance) ({{ $leaders }}))
    unless count({{ $followers }} unless on (job, instance) leasehold_eligible))
  for: {{ $noSuccessorFor }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: No other pod could take over {{ $lease }}, or none is scraped.
{{- end }}
- alert: LeaseholdCommandFails
  expr: sum(max by (instance) (increase(leasehold_command_failures_total[{{ $alerts.commandFailuresWindow | default "15m" }}]) {{ $ours }})) >= {{ $alerts.commandFailures | default 2 }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: The command that the leader of {{ $lease }} runs keeps failing.
- alert: LeaseholdMissingPermission
  expr: count by (cause) (leasehold_trouble{cause=~"forbidden|unauthorized"} == 1 {{ $ours }})
  for: {{ $alerts.troubleFor }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: The API server refuses a candidate for {{ $lease }}. Its log names the fix.
- alert: LeaseholdRoutingFails
  expr: count(leasehold_trouble{cause="routing"} == 1 {{ $ours }})
  for: {{ $alerts.troubleFor }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: Traffic cannot be pointed at the leader of {{ $lease }}. Its log names the fix.
- alert: LeaseholdPeerUnreachable
  expr: max(leasehold_unreachable_peers {{ $ours }}) > 0
  for: {{ $alerts.troubleFor }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: The leader of {{ $lease }} cannot reach a peer, so it would not lead through an outage. Its log names the peer.
- alert: LeaseholdWaitingOutGrace
  expr: count(leasehold_trouble{cause="waiting_out_grace"} == 1 {{ $ours }})
  for: {{ $alerts.waitingOutGraceFor | default "1m" }}
  labels: {severity: warning, {{ $labels }}}
  annotations:
    summary: A pod waits out the outage grace of the silent holder of {{ $lease }}. Its log has the time left and the way out.
{{- end }}
