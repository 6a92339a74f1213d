# The plugin's krew manifest. scripts/package-plugin fills in each word between two at signs.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: leasehold
spec:
  version: "v@VERSION@"
  homepage: "@REPOSITORY@"
  shortDescription: See who leads an election, and move the lead
  description: |
    Lists the leader elections that leasehold sidecars hold through Leases,
    shows their candidates and why the leader changed, and hands the lead
    to another pod. It needs rights on Leases only.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: "@REPOSITORY@/releases/download/v@VERSION@/kubectl-leasehold-@VERSION@-linux-amd64.tar.gz"
      sha256: "@SHA256:linux-amd64@"
      bin: kubectl-leasehold
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: "@REPOSITORY@/releases/download/v@VERSION@/kubectl-leasehold-@VERSION@-linux-arm64.tar.gz"
      sha256: "@SHA256:linux-arm64@"
      bin: kubectl-leasehold
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: "@REPOSITORY@/releases/download/v@VERSION@/kubectl-leasehold-@VERSION@-darwin-amd64.tar.gz"
      sha256: "@SHA256:darwin-amd64@"
      bin: kubectl-leasehold
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: "@REPOSITORY@/releases/download/v@VERSION@/kubectl-leasehold-@VERSION@-darwin-arm64.tar.gz"
      sha256: "@SHA256:darwin-arm64@"
      bin: kubectl-leasehold
