# Only the leader is Ready. `kubectl rollout status` never succeeds: see docs/routing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, service.yaml]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/initContainers/0/readinessProbe
        value:
          httpGet: {path: /readyz/holder, port: 4041}
          periodSeconds: 1
          timeoutSeconds: 2
          failureThreshold: 1
      # Followers never count as available, so any smaller number would hang a rollout.
      - op: add
        path: /spec/strategy
        value:
          rollingUpdate: {maxUnavailable: 100%}
