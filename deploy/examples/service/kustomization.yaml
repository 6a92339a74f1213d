# The leader points the Service at itself. The recommended way: see docs/routing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, service.yaml]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/initContainers/0/args/-, value: --service=leasehold-example}
      # --service ignores readiness, so lead only while the app answers.
      - {op: add, path: /spec/template/spec/initContainers/0/args/-, value: "--app-health=http://localhost:8080/"}
  - target: {kind: Role}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [services]
          resourceNames: [leasehold-example]
          verbs: [get, watch]
      - op: add
        path: /rules/-
        value:
          apiGroups: [discovery.k8s.io]
          resources: [endpointslices]
          resourceNames: [leasehold-example-leasehold-ipv4, leasehold-example-leasehold-ipv6]
          verbs: [get, watch, create, update, patch]
