{{/* Prints the flags of `leasehold supervise` as a JSON list. Takes the values under `supervise`. */}}
{{- define "leasehold.superviseFlags" -}}
{{- $flags := list }}
{{- range $name := list "promote" "demote" "follow" "check" "checkInterval" "hookTimeout" "stopTimeout" }}
  {{- with get $ $name }}
    {{- /* The kubelet would expand $(NAME) and shorten $$, which are the shell's here. */}}
    {{- $flags = append $flags (printf "--%s=%s" (kebabcase $name) (toString . | replace "$" "$$")) }}
  {{- end }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{- define "leasehold.refuseSupervise" -}}
{{- $supervise := .values.supervise | default dict }}
{{- if not $supervise.enabled }}
  {{- if or $supervise.promote $supervise.demote $supervise.follow $supervise.check }}
    {{- fail "leasehold: the hooks under supervise would never run: set supervise.enabled, or remove them" }}
  {{- end }}
{{- else if .values.exec.enabled }}
  {{- fail "leasehold: exec runs the command only on the leader, and supervise on every pod: enable one of them" }}
{{- else if not (and (trim (default "" $supervise.promote)) (trim (default "" $supervise.demote))) }}
  {{- fail "leasehold: supervise needs both supervise.promote and supervise.demote" }}
{{- else if not .app.command }}
  {{- fail (printf "leasehold: supervise cannot see an image's entrypoint: give the container %s a command" .app.name) }}
{{- else if eq (toString .values.image.tag) "0.1.0" }}
  {{- fail "leasehold: supervise needs an image of 0.2.0 or later: set leasehold.image.tag" }}
{{- end }}
{{- end }}
