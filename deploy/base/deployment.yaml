apiVersion: apps/v1
kind: Deployment
metadata:
  name: leasehold-example
spec:
  replicas: 3
  selector:
    matchLabels: {app: leasehold-example}
  template:
    metadata:
      labels: {app: leasehold-example}
    spec:
      serviceAccountName: leasehold-example
      initContainers:
        - name: leasehold
          image: leasehold:0.2.0
          restartPolicy: Always # a native sidecar: it starts before the app and stops after it
          args: [--lease=leasehold-example]
          env:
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
      containers:
        # Serves its pod's name on port 8080, and logs what the sidecar says.
        - name: app
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              trap exit TERM
              hostname >/tmp/index.html
              httpd -p 8080 -h /tmp
              while true; do
                echo "$(wget -qO- http://localhost:4040/leader)"
                sleep 2 & wait $!
              done
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop: # serve on while the traffic moves
              sleep: {seconds: 3}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
