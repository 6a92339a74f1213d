# An app that knows nothing of leasehold, and the line that adds it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [app.yaml]
components: [../../component]
