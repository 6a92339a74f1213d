{{- if eq .Values.kind "StatefulSet" }}
# Gives each pod of the StatefulSet its name in DNS, Ready or not.
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "leasehold-app.selector" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "leasehold-app.selector" . | nindent 4 }}
{{- end }}
