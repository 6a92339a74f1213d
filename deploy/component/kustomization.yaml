# Adds the sidecar and its Role to the one Deployment of a kustomization, which must have a
# serviceAccountName. The Lease is named after the Deployment.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml]
configurations: [names.yaml]
patches:
  - path: sidecar.yaml
    target: {kind: Deployment}
replacements:
  - source: {kind: Deployment, fieldPath: spec.template.spec.serviceAccountName}
    targets:
      - select: {kind: RoleBinding, name: deployment-leasehold}
        fieldPaths: [subjects.0.name]
  - source: {kind: Deployment, fieldPath: metadata.name}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.metadata.labels.leasehold/lease]
      - select: {kind: Role, name: deployment-leasehold}
        fieldPaths: [rules.0.resourceNames.0]
      - select: {kind: RoleBinding, name: deployment-leasehold}
        fieldPaths: [roleRef.name]
        options: {delimiter: "-", index: 0}
      - select: {group: rbac.authorization.k8s.io, name: deployment-leasehold}
        fieldPaths: [metadata.name]
        options: {delimiter: "-", index: 0}
