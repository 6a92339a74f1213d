apiVersion: builtin
kind: PatchTransformer
metadata:
  name: add-the-sidecar
target: {annotationSelector: leasehold/chosen}
patch: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: any
  spec:
    template:
      metadata:
        labels:
          leasehold/lease: the-workloads-name
      spec:
        initContainers:
          - name: leasehold
            image: leasehold:0.2.0
            restartPolicy: Always # a native sidecar: it starts before the app and stops after it
            args: [--lease=$(LEASE)]
            env:
              - {name: LEASE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['leasehold/lease']"}}}
              - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
              - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              - {name: POD_IPS, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}
              - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
              - {name: POD_ZONE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}}
            ports:
              - {name: leasehold, containerPort: 4041}
            startupProbe:
              httpGet: {path: /healthz, port: 4041}
              periodSeconds: 1
              timeoutSeconds: 5
              failureThreshold: 60
            livenessProbe:
              httpGet: {path: /healthz, port: 4041}
              periodSeconds: 10
              timeoutSeconds: 5
              failureThreshold: 3
            readinessProbe:
              httpGet: {path: /readyz, port: 4041} # passes on followers too
              periodSeconds: 5
              timeoutSeconds: 5
              failureThreshold: 3
            lifecycle:
              preStop: # hand over when the pod is deleted, not when the app has exited
                exec:
                  command: [/leasehold, step-down, --for=forever]
            resources: # no CPU limit: throttling delays renewals
              requests: {cpu: 5m, memory: 16Mi}
              limits: {memory: 64Mi}
            securityContext:
              runAsNonRoot: true
              readOnlyRootFilesystem: true
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
