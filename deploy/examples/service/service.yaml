apiVersion: v1
kind: Service
metadata:
  name: leasehold-example
spec:
  # No selector: the leader writes the EndpointSlice.
  ports:
    - {name: http, port: 80, targetPort: 8080}
