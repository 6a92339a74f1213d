# The sidecar, routing and monitoring. `helm show values charts/leasehold` lists every value.
# Here the Lease is named after the release by default.
leasehold: {}

# Deployment, StatefulSet or Job.
kind: Deployment
# For a Job, its parallelism.
replicas: 2
# A Deployment's strategy or a StatefulSet's updateStrategy; by default one that suits
# leasehold.routing.mode, so that a rollout does not hang. From four replicas on, a Deployment's
# rollout can change the leader more than once, unless it has {rollingUpdate: {maxUnavailable: 0}}.
strategy: {}
minReadySeconds: 0

# The app's image, with its tag. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# As in a container. leasehold.exec and leasehold.supervise need `command`.
command: []
args: []
env: []
envFrom: []
# Such as [{name: http, containerPort: 8080}]. The leader's Service gets the same ports.
ports: []
resources: {}
startupProbe: {}
livenessProbe: {}
readinessProbe: {}
volumeMounts: []

# Containers beside `app`, such as [{name: mail, command: [send-mail]}]. Unless one sets its own, it
# has the app's image, imagePullPolicy, env, envFrom, resources, volumeMounts and securityContext.
extraContainers: []

# When a Service routes to the app, it gets SIGTERM this long after its pod is deleted, and
# keeps serving while the traffic moves.
stopDelaySeconds: 3
# Should cover that delay, the app's shutdown and leasehold.timings.drainTimeout.
terminationGracePeriodSeconds: 30

# An existing service account; by default the chart makes one.
serviceAccountName: ""
# Whether the app gets the account's token. The sidecar always has its own.
automountServiceAccountToken: false

# These two meet the `restricted` Pod Security level. On OpenShift, ids of 65532 are left out.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

# As in a pod.
podLabels: {}
podAnnotations: {}
volumes: []
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# As in a StatefulSet.
volumeClaimTemplates: []
