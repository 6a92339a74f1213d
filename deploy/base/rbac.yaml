apiVersion: v1
kind: ServiceAccount
metadata:
  name: leasehold-example
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leasehold-example
rules:
  # leasehold creates the Lease with a PUT, so `create` works by name too.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [leasehold-example]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leasehold-example
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leasehold-example}
subjects:
  - {kind: ServiceAccount, name: leasehold-example}
