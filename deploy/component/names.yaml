# The Lease follows the Deployment's name through namePrefix and nameSuffix, so that two overlays
# in one namespace are two elections.
nameReference:
  - kind: Deployment
    fieldSpecs:
      - {kind: Role, path: rules/resourceNames}
      - {kind: Deployment, path: spec/template/metadata/labels/leasehold\/lease}
