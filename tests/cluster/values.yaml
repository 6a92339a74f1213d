# The test app in charts/leasehold-app. Tests add the values that they are about.
image: test-app:1
ports: [{name: http, containerPort: 8080}]
volumes: [{name: state, emptyDir: {}}]
volumeMounts: [{name: state, mountPath: /state}]
