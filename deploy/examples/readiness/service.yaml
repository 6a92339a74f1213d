apiVersion: v1
kind: Service
metadata:
  name: leasehold-example
spec:
  selector: {app: leasehold-example}
  ports:
    - {name: http, port: 80, targetPort: 8080}
