# Three pods that elect a leader: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
images:
  # No image is published: name the one that you built (docs/install.md).
  - {name: leasehold, newName: leasehold, newTag: 0.2.0}
