# A chart that depends on this one sets these under `leasehold:`.

# If false, no sidecar is added: your template is rendered unchanged, and the app runs on every pod.
enabled: true

image:
  # No image is published: build one, push it, and name it here (docs/install.md).
  repository: leasehold
  tag: 0.2.0
  # sha256:..., to pin the image.
  digest: ""
  pullPolicy: IfNotPresent

# The Lease's name; by default <release>-<chart>. Pods under two names are two elections, so
# never put a version in it.
lease: ""
# Several jobs, each with a leader of its own: up to 64 Leases, such as [mail, report, gc]. `lease`
# then names only the pods' label and the added objects. Set preemptAfter too. See docs/several.md.
leases: []
# Keep this many pods active, up to 64. Each holds one of the Leases <lease>-0, <lease>-1 and so on.
slots: null

# The app's container, for `exec` and for the Service's default ports; by default the first.
container: ""

# Durations are written as in Go: 15s, 1m30s, 500ms.
timings:
  # How long the other pods wait before they replace a dead leader. Whole seconds.
  leaseDuration: 15s
  # How long a leader goes on without a renewal; by default 13/15 of the duration.
  renewDeadline: ""
  # The time between renewals; by default 2/15 of the duration.
  retryPeriod: ""
  # How long a handover waits for work in progress, which the app guards with PUT /holds
  # (docs/singleton.md). It is also the longest hold.
  drainTimeout: 20s

# Who should lead next: a number from 0 (never) to 1000, by default 100. Or rules, of which the
# first match wins: [db-0=200, "zone:eu-1a=150", "node:spot-*=0", 50].
priority: ""
# For the zone: rules. By default the pod's label topology.kubernetes.io/zone, which Kubernetes
# 1.35 and later copy from the node.
zone: ""
# Hand over to a pod whose priority has been higher for this long; by default never. With `leases`,
# also to a pod that has led at least two fewer jobs for this long.
preemptAfter: ""

# Keep leading through an outage of the API server of almost this long, such as 10m. If the leader
# and all other pods die, new ones wait this long. See docs/outages.md.
outageGrace: ""

# Lets the election's pods reach each other on ports.peers, for outageGrace and the proxy. Turn on
# only a direction that your own policies already restrict: in any other, it would cut off all else.
networkPolicy:
  ingress: false
  egress: false

ports:
  # The app's API, on localhost.
  api: 4040
  # Probes and metrics, on the pod's addresses.
  probes: 4041
  # For the other pods of the election. Open only with outageGrace or routing.mode proxy.
  peers: 4042

routing:
  # How a Service reaches the leader: none, service (recommended), proxy, label or readiness.
  # See docs/routing.md.
  mode: none
  service:
    # By default <lease>-leader. A Service of this name in your template becomes the leader's.
    name: ""
    type: ClusterIP
    # As in a Service; by default the ports of the app's container.
    ports: []
    annotations: {}
    # SingleStack, PreferDualStack or RequireDualStack; by default the cluster's.
    ipFamilyPolicy: ""
  proxy:
    # The sidecar listens on each port that the Service targets, plus this: 16379 for 6379.
    portOffset: 10000
    # How long a new connection waits for a leader; by default the lease duration plus 5s.
    wait: ""
    # For each pod; by default 10000.
    maxConnections: null
  label:
    # The pod label that is set to leader or follower.
    key: leasehold/role
    # Confines the service account's `patch pods` to that label. The policy is cluster-scoped,
    # and also binds an app that uses the same service account.
    admissionPolicy: true
  readiness:
    # holder: the last leader stays Ready through an API server outage, so two pods can be Ready
    # if it alone is cut off. leader: never two Ready pods, and none in a long outage.
    readyWhile: holder

# Hand over as soon as the pod is deleted, in a preStop hook. If false, the lead moves only after
# the app has exited.
stepDownOnStop: true

# Run the app's `command` only while its pod leads. A command that fails moves the lead, and a pod
# whose container is down cannot become the leader.
exec:
  enabled: false
  # From SIGTERM to SIGKILL. It must fit in the lease; 5s needs a lease of 9s.
  stopTimeout: 5s
  # A command, such as [my-worker, --check-config], that must pass in the app's image before a new
  # pod can lead or be Ready. Without it a rollout cannot see that the app is broken.
  preflight: []
  # To run several containers this way, in place of `container`: [{name: mailer, lease: mail}, {name: gc}].
  # With `leases`, each runs for its `lease`, by default its name. Each can have its own `preflight`.
  containers: []

# Run the app's `command` on every pod, and make it the primary on the leader. The hooks are shell
# commands, run in the app's container. See docs/databases.md.
supervise:
  enabled: false
  promote: ""
  demote: ""
  # Makes the server a replica of $LEASEHOLD_LEADER_ADDRESS.
  follow: ""
  # The pod may lead while this exits with 0. A number that it prints is the pod's priority.
  check: ""
  checkInterval: 1s
  hookTimeout: 30s
  # For demote, after which the server is killed. It must fit in the lease; 5s needs a lease of 9s.
  stopTimeout: 5s

# Lead only while the app passes this check. For a database, use supervise.
appHealth:
  # http://localhost:8080/healthz or tcp://localhost:8080
  url: ""
  interval: 1s
  timeout: 1s
  # Failures in a row before a leader gives up.
  threshold: 3

# Record changes of leader as Kubernetes Events.
events: false

log:
  # text or json
  format: text
  level: info

# Timings of the kubelet's probes on the sidecar. Startup and liveness never depend on the API
# server.
probes:
  startup: {periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 60}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
  # Passes on the leader and on followers, once the sidecar has found that it may write the Lease.
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
  # Takes its place when routing.mode is readiness.
  leaderReadiness: {periodSeconds: 1, timeoutSeconds: 2, failureThreshold: 1}

# No CPU limit: throttling delays renewals. A quota on limits.cpu needs one all the same.
resources:
  requests: {cpu: 5m, memory: 16Mi}
  limits: {memory: 64Mi}

# Meets the `restricted` Pod Security level. The image's user is 65532.
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

# More for the sidecar's container, such as --webhook, or --leader-file and its volume.
extraArgs: []
extraEnv: []
extraVolumeMounts: []

# true, false, or auto to ask the cluster. See docs/install.md.
openshift: auto

rbac:
  # A Role with what the chosen features need, bound to the pod's service account.
  create: true

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# Needs the Prometheus operator.
podMonitor:
  enabled: false
  interval: 15s
  # Labels that your Prometheus selects PodMonitors by.
  labels: {}

# A PrometheusRule. Needs the Prometheus operator.
alerts:
  enabled: false
  # Labels that your Prometheus selects rules by.
  labels: {}
  # Keep this above the lease duration. With `slots`, it also applies to a slot that no pod fills.
  noLeaderFor: 2m
  # Keep this above two scrape intervals: one handover between scrapes looks like two leaders.
  twoLeadersFor: 1m
  # More changes of leader than this within the window are flapping.
  flappingChanges: 6
  flappingWindow: 15m
  # For a leader that has not renewed for half of the renew deadline.
  claimAtRiskFor: 0s
  # For a leader that no other pod could replace. Keep this above the time that a pod takes to
  # start. "" leaves the alert out, as do a Job, `replicas: 1`, and no more replicas than slots.
  noSuccessorFor: 15m
  # This many failures of exec's command within the window, on all pods together. Keep the window
  # above 10m: the kubelet restarts a crashing container only every 5m.
  commandFailures: 2
  commandFailuresWindow: 15m
  # For a missing permission, routing that cannot be applied, and a peer that does not answer.
  troubleFor: 5m
  # For a pod that must wait until a silent leader's outageGrace has run out.
  waitingOutGraceFor: 1m

# A Grafana dashboard in a ConfigMap, for Grafana's sidecar to load.
dashboard:
  enabled: false
  # The label that Grafana's sidecar selects ConfigMaps by.
  label: grafana_dashboard
  labelValue: "1"
  # Such as {grafana_folder: Elections}.
  annotations: {}
  # One that Grafana's sidecar searches; by default the workload's.
  namespace: ""

# Puts the service account's Lease requests at a priority level that other workloads cannot
# exhaust. The FlowSchema is cluster-scoped.
flowSchema:
  enabled: false
  priorityLevel: leader-election
  # Below 9000, where the default schema for service accounts matches.
  matchingPrecedence: 1000
