{{- define "leasehold.sidecar" -}}
{{- $values := .values }}
{{- $peerPort := include "leasehold.peerPort" $values }}
{{- $mode := $values.routing.mode -}}
name: leasehold
restartPolicy: Always
{{ include "leasehold.container" . }}
args:
  {{- if $values.leases }}
  - --leases={{ join "," .leases }}
  {{- else }}
  - --lease={{ .lease }}
  {{- end }}
  {{- range $flag, $value := dict
    "slots" $values.slots
    "lease-duration" $values.timings.leaseDuration
    "renew-deadline" $values.timings.renewDeadline
    "retry-period" $values.timings.retryPeriod
    "drain-timeout" $values.timings.drainTimeout
    "priority" (include "leasehold.priority" $values)
    "zone" $values.zone
    "preempt-after" $values.preemptAfter
    "outage-grace" $values.outageGrace
    "peer-listen" (and $peerPort (print ":" $peerPort))
    "listen" (printf "localhost:%v" $values.ports.api)
    "probe-listen" (printf ":%v" $values.ports.probes)
    "service" (ternary .service "" (eq $mode "service"))
    "label" (ternary $values.routing.label.key "" (eq $mode "label"))
    "proxy-wait" (and .proxied ($values.routing.proxy).wait | default "")
    "proxy-max-connections" (and .proxied ($values.routing.proxy).maxConnections | int | default "")
    "app-health" $values.appHealth.url
    "app-health-interval" (and $values.appHealth.url $values.appHealth.interval)
    "app-health-timeout" (and $values.appHealth.url $values.appHealth.timeout)
    "app-health-threshold" (and $values.appHealth.url $values.appHealth.threshold)
    "log-format" $values.log.format
    "log-level" $values.log.level
  }}
  {{- if not (has $value (list "" nil)) }}
  - {{ printf "--%s=%v" $flag $value | quote }}
  {{- end }}
  {{- end }}
  {{- /* The image of 0.1.0, which `helm upgrade --reuse-values` keeps, would refuse it. */}}
  {{- if and (or $values.exec.enabled ($values.supervise).enabled) (ne (toString $values.image.tag) "0.1.0") }}
    {{- $wrapper := ternary "attached" "supervised" (not ($values.supervise).enabled) }}
    {{- $checks := $wrapper }}
    {{- /* The flag would hide a URL in the variable. */}}
    {{- range $values.extraEnv }}
      {{- if and (eq .name "LEASEHOLD_APP_HEALTH") (not $values.appHealth.url) }}
        {{- $checks = print $wrapper ",$(LEASEHOLD_APP_HEALTH)" }}
      {{- end }}
    {{- end }}
  - --app-health={{ $checks }}
  {{- end }}
  {{- range .proxied }}
  - --proxy=:{{ .listen }}=localhost:{{ .target }}
  {{- end }}
  {{- if $values.events }}
  - --events
  {{- end }}
  {{- range $values.extraArgs }}
  - {{ quote . }}
  {{- end }}
env:
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - {name: POD_IPS, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  {{- $hasOwnZone := false }}
  {{- range $values.extraEnv }}
    {{- if eq .name "POD_ZONE" }}{{ $hasOwnZone = true }}{{ end }}
  {{- end }}
  {{- /* Server-side apply refuses a name that comes twice. */}}
  {{- if not $hasOwnZone }}
  - {name: POD_ZONE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}}
  {{- end }}
  {{- range $values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
ports:
  - {name: leasehold, containerPort: {{ $values.ports.probes }}}
  {{- with $peerPort }}
  - {name: leasehold-peers, containerPort: {{ . }}}
  {{- end }}
  {{- range $name, $port := .proxied }}
  - {name: {{ $name }}, containerPort: {{ $port.listen }}}
  {{- end }}
volumeMounts:
  - {name: leasehold-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  {{- range $values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
startupProbe: {{ include "leasehold.probe" (list $values "startup" "/healthz") }}
livenessProbe: {{ include "leasehold.probe" (list $values "liveness" "/healthz") }}
{{- if eq $mode "readiness" }}
readinessProbe: {{ include "leasehold.probe" (list $values "leaderReadiness" (print "/readyz/" $values.routing.readiness.readyWhile)) }}
{{- else }}
readinessProbe: {{ include "leasehold.probe" (list $values "readiness" "/readyz") }}
{{- end }}
{{- if $values.stepDownOnStop }}
lifecycle:
  preStop:
    exec:
      command: [/leasehold, step-down, --for=forever, "--sidecar=localhost:{{ $values.ports.api }}"]
{{- end }}
{{- end }}

{{/* Copies the binary to where the app's container can run `leasehold exec` or `supervise`. */}}
{{- define "leasehold.installer" -}}
name: leasehold-install
{{ include "leasehold.container" . }}
args: [install, /leasehold-bin]
volumeMounts:
  - {name: leasehold-bin, mountPath: /leasehold-bin}
{{- end }}

{{- define "leasehold.container" -}}
{{- with .values.image -}}
image: "{{ .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
resources: {{ toJson .values.resources }}
{{- /* A pod that runs as root would override the image's user, and runAsNonRoot would refuse it. */}}
{{- $user := ternary (dict "runAsUser" 65532) dict (eq (toString (.pod.spec.securityContext).runAsUser) "0") }}
securityContext: {{ mergeOverwrite $user (.values.securityContext | default dict) | toJson }}
{{- end }}

{{/* Takes (list VALUES PROBE PATH). */}}
{{- define "leasehold.probe" -}}
{{- $values := first . }}
{{- $request := dict "httpGet" (dict "path" (last .) "port" $values.ports.probes) }}
{{- merge $request (get $values.probes (index . 1) | default dict) | toJson }}
{{- end }}

{{/* The sidecar's own credentials, so that the app can do without any. */}}
{{- define "leasehold.tokenVolume" -}}
name: leasehold-token
projected:
  sources:
    {{- /* The API server extends only a token of just this life, which then outlasts an outage. */}}
    - serviceAccountToken: {path: token, expirationSeconds: 3607}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end }}
