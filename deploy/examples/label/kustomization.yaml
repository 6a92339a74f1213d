# Each pod labels itself, and the Service selects the leader: see docs/routing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, service.yaml, policy.yaml]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/initContainers/0/args/-, value: --label=leasehold/role}
  - target: {kind: Role}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods]
          verbs: [get, list, patch]
