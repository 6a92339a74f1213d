apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployment-leasehold
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [the-deployments-name]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployment-leasehold
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployment-leasehold}
subjects:
  - {kind: ServiceAccount, name: the-deployments-service-account}
