{{- define "leasehold-app.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Prints those of a dictionary's fields that are not empty. */}}
{{- define "leasehold-app.fields" -}}
{{- range $field, $value := . }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* OpenShift gives each namespace its own ids, and refuses a pod with our default. */}}
{{- define "leasehold-app.podSecurityContext" -}}
{{- $context := .Values.podSecurityContext }}
{{- if and $context (include "leasehold.onOpenShift" (list . .Values.leasehold)) }}
  {{- range list "runAsUser" "runAsGroup" "fsGroup" }}
    {{- if eq (int (get $context .)) 65532 }}{{ $context = omit $context . }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $context }}
{{- end }}

{{- define "leasehold-app.workload" -}}
{{- $values := .Values }}
{{- $job := eq $values.kind "Job" }}
{{- if and $values.volumeClaimTemplates (ne $values.kind "StatefulSet") }}
  {{- fail "volumeClaimTemplates needs kind: StatefulSet" }}
{{- end -}}
apiVersion: {{ ternary "batch/v1" "apps/v1" $job }}
kind: {{ $values.kind }}
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "leasehold-app.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
spec:
  {{- if $job }}
  parallelism: {{ $values.replicas }}
  {{- else }}
  replicas: {{ $values.replicas }}
  minReadySeconds: {{ $values.minReadySeconds }}
  selector:
    matchLabels: {{- include "leasehold-app.selector" . | nindent 6 }}
  {{- end }}
  {{- if eq $values.kind "Deployment" }}
  {{- include "leasehold-app.fields" (pick $values "strategy") | nindent 2 }}
  {{- else if eq $values.kind "StatefulSet" }}
  serviceName: {{ quote .Release.Name }}
  podManagementPolicy: Parallel
  {{- include "leasehold-app.fields" (dict "updateStrategy" $values.strategy "volumeClaimTemplates" $values.volumeClaimTemplates) | nindent 2 }}
  {{- end }}
  template:
    metadata:
      labels: {{ merge (include "leasehold-app.selector" . | fromYaml) $values.podLabels | toJson }}
      {{- include "leasehold-app.fields" (dict "annotations" $values.podAnnotations) | nindent 6 }}
    spec:
      restartPolicy: {{ ternary "Never" "Always" $job }}
      automountServiceAccountToken: {{ $values.automountServiceAccountToken }}
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
      securityContext: {{ include "leasehold-app.podSecurityContext" . }}
      {{- include "leasehold-app.fields" (pick $values "serviceAccountName" "imagePullSecrets" "volumes" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName") | nindent 6 }}
      containers:
        - name: app
          image: {{ required "set image to the app's image, such as --set image=example.com/web:1.0" $values.image | quote }}
          {{- include "leasehold-app.fields" (pick $values "imagePullPolicy" "command" "args" "env" "envFrom" "ports" "resources" "startupProbe" "livenessProbe" "readinessProbe" "volumeMounts" "securityContext") | nindent 10 }}
          {{- if and $values.stopDelaySeconds (ne $values.leasehold.routing.mode "none") }}
          {{- if ge (int $values.stopDelaySeconds) (int $values.terminationGracePeriodSeconds) }}
            {{- fail "stopDelaySeconds must be below terminationGracePeriodSeconds, or the app gets no time to stop" }}
          {{- end }}
          lifecycle: {preStop: {sleep: {seconds: {{ $values.stopDelaySeconds }}}}}
          {{- end }}
        {{- range $values.extraContainers }}
          {{- $container := pick $values "image" "imagePullPolicy" "env" "envFrom" "resources" "volumeMounts" "securityContext" }}
          {{- range $field, $value := . }}{{ $_ := set $container $field $value }}{{ end }}
        - name: {{ quote .name }}
          {{- include "leasehold-app.fields" (omit $container "name") | nindent 10 }}
        {{- end }}
{{- end }}
