# RBAC cannot narrow `patch pods`, which would also let a pod change its siblings' images.
# For your own app, change the names, the service account, `lease` and `key`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: leasehold-example
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: from-the-sidecar
      expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':leasehold-example'
  variables:
    - name: lease
      expression: "'leasehold-example'"
    - name: key
      expression: "'leasehold/role'"
    - name: caller
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([])
    - name: own
      expression: object.metadata.uid in variables.caller
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - message: this service account may change nothing of a pod but its labels
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    - message: this service account may change only the election's labels
      expression: >-
        [variables.before, variables.after].all(labels, labels.all(key,
        key in [variables.key, 'leasehold/lease', 'leasehold/fence'] ||
        variables.before[?key] == variables.after[?key]))
    - message: this service account may label only the pods of its own election
      expression: >-
        variables.after[?'leasehold/lease'].orValue('') == variables.lease &&
        (variables.own || variables.before[?'leasehold/lease'].orValue('') == variables.lease)
    - message: a pod may name only itself the leader, and others only followers
      expression: >-
        variables.after[?variables.key].orValue('follower') in
        (variables.own ? ['leader', 'follower'] : ['follower'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: leasehold-example
spec:
  policyName: leasehold-example
  validationActions: [Deny]
