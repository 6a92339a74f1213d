{{/* Sets .wrappers: for each container under exec or supervise, {container, lease, preflight}. */}}
{{- define "leasehold.planWrappers" -}}
{{- $exec := .values.exec }}
{{- $wrappers := list }}
{{- if or $exec.enabled (.values.supervise).enabled }}
  {{- range $wanted := $exec.containers | default (list (dict "name" .app.name "preflight" $exec.preflight)) }}
    {{- $wrapper := dict "preflight" .preflight "lease" .lease }}
    {{- $_ := set $wrapper "preflightName" (ternary "" (print "-" (len $wrappers) "-" .name) (not $exec.containers) | print "leasehold-preflight" | trunc 63 | trimSuffix "-") }}
    {{- range $.pod.spec.containers }}
      {{- if eq .name $wanted.name }}{{ $_ = set $wrapper "container" . }}{{ end }}
    {{- end }}
    {{- if not $wrapper.container }}
      {{- fail (printf "leasehold: the pod has no container %q: correct leasehold.exec.containers" .name) }}
    {{- end }}
    {{- if and $.values.leases (not .lease) }}
      {{- $_ = set $wrapper "lease" (ternary (first $.leases) .name (eq (len $.leases) 1)) }}
    {{- end }}
    {{- $wrappers = append $wrappers $wrapper }}
  {{- end }}
{{- end }}
{{- $_ := set . "wrappers" $wrappers }}
{{- end }}

{{/* Edits the container in place, and prints nothing. Takes (list VALUES WRAPPER). */}}
{{- define "leasehold.wrap" -}}
{{- $values := first . }}
{{- $container := (last .).container }}
{{- $mount := dict "name" "leasehold-bin" "mountPath" "/leasehold-bin" "readOnly" true }}
{{- $_ := set $container "volumeMounts" (append ($container.volumeMounts | default list) $mount) }}
{{- $command := list "/leasehold-bin/leasehold" (ternary "exec" "supervise" (not ($values.supervise).enabled)) (printf "--sidecar=localhost:%v" $values.ports.api) }}
{{- with (last .).lease }}{{ $command = append $command (print "--lease=" .) }}{{ end }}
{{- if ($values.supervise).enabled }}
  {{- $command = concat $command (include "leasehold.superviseFlags" $values.supervise | fromJsonArray) }}
{{- else if $values.exec.stopTimeout }}
  {{- $command = append $command (printf "--stop-timeout=%v" $values.exec.stopTimeout) }}
{{- end }}
{{- $_ = set $container "command" (concat $command (list "--") $container.command) }}
{{- end }}

{{/* Runs a wrapper's preflight in a container like its own. */}}
{{- define "leasehold.preflight" -}}
{{ pick .container "image" "imagePullPolicy" "workingDir" "env" "envFrom" "resources" "securityContext" "volumeMounts" "volumeDevices" | merge (dict "name" .preflightName) | toYaml }}
command: {{ toJson .preflight }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "leasehold.refuseExec" -}}
{{- if and .values.exec.containers .values.exec.preflight }}
  {{- fail "leasehold: exec.preflight is for one container: give each of exec.containers its own preflight" }}
{{- else if and .values.exec.containers (eq (toString .values.image.tag) "0.1.0") }}
  {{- fail "leasehold: exec.containers needs an image of 0.2.0 or later: set leasehold.image.tag" }}
{{- end }}
{{- include "leasehold.refuseUnmatchedLeases" . }}
{{- $why := "leasehold: exec starts the program only on the leader, so" }}
{{- $wrapped := list }}
{{- range .wrappers }}
  {{- $container := .container }}
  {{- if has $container.name $wrapped }}
    {{- fail (printf "leasehold: exec.containers has %s twice, and a command can stand for only one Lease" $container.name) }}
  {{- end }}
  {{- $wrapped = append $wrapped $container.name }}
  {{- if not $container.command }}
    {{- fail (printf "leasehold: exec cannot see an image's entrypoint: give the container %s a command" $container.name) }}
  {{- end }}
  {{- range $probe := list "startupProbe" "livenessProbe" }}
    {{- if get $container $probe }}
      {{- fail (printf "%s its %s would restart every follower: remove the probe of the container %s" $why $probe $container.name) }}
    {{- end }}
  {{- end }}
  {{- if and $container.readinessProbe (ne $.values.routing.mode "readiness") }}
    {{- fail (printf "%s its readinessProbe would fail on every follower and hang rollouts: remove the probe of the container %s" $why $container.name) }}
  {{- end }}
{{- end }}

{{- with .values.appHealth.url }}
  {{- $address := regexReplaceAll "^[a-z]+://([^/?]*).*" . "${1}" }}
  {{- $host := regexReplaceAll ":[0-9]+$" $address "" | lower }}
  {{- $port := regexFind ":[0-9]+$" $address | trimPrefix ":" | default "80" }}
  {{- $heldBack := regexMatch `^(|localhost|127\..*|0\.0\.0\.0|\[::1?\]|\[?\$\(pod_(ip|name)\)\]?)$` $host }}
  {{- range $container := concat $.pod.spec.containers ($.pod.spec.initContainers | default list) }}
    {{- range .ports }}
      {{- if and (eq (toString .containerPort) $port) (not (has $container.name $wrapped)) }}{{ $heldBack = false }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if or $heldBack (eq (splitList "." $host | first) $.service) }}
    {{- fail (printf "%s a health gate on it (%s) would keep every pod from leading: remove appHealth.url, or point it at a port that another container declares" $why .) }}
  {{- end }}
{{- end }}
{{- end }}
