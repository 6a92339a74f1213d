# The service example, with the two changes that OpenShift needs: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../service]
patches:
  # OpenShift chooses the user. Elsewhere busybox needs one, as its image runs as root.
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/securityContext/runAsUser}
  # Only for --service: lets the slices hold a pod's address.
  - target: {kind: Role}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [discovery.k8s.io]
          resources: [endpointslices/restricted]
          resourceNames: [leasehold-example-leasehold-ipv4, leasehold-example-leasehold-ipv6]
          verbs: [create]
