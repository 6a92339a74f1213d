# On a tag such as v0.2.0: pushes the image, for amd64 and arm64, and both charts to the
# repository's own container registry, and puts the kubectl plugin and its krew manifest in a release.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read
  packages: write

env:
  REGISTRY: ghcr.io

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check the tag against the crate and the charts
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "version = \"$version\"" Cargo.toml ||
            ! grep -qxF "version: $version" charts/leasehold/Chart.yaml ||
            ! grep -qxF "version: $version" charts/leasehold-app/Chart.yaml; then
            echo "::error::Cargo.toml and both Chart.yaml files must have version $version"
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  image:
    needs: names
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      IMAGE: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
      TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - name: Build, and see that it runs
        run: |
          docker build --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm --read-only "$IMAGE" --version
      - name: Push
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
      TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - name: Join the architectures under one tag
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Push the charts, with that image as their default
        run: |
          sed -i -e '/# No image is published/d' -e "s|^  repository: leasehold$|  repository: $IMAGE|" \
            charts/leasehold/values.yaml
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for chart in leasehold leasehold-app; do
            helm package "charts/$chart"
            helm push "$chart-$VERSION.tgz" "oci://$IMAGE/charts"
          done

  plugin:
    needs: names
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm}
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          if [[ -z $TARGET ]]; then
            binary=$(scripts/build-static)
          else
            rustup target add "$TARGET"
            cargo build --release --locked --bin leasehold --target "$TARGET"
            binary=target/$TARGET/release/leasehold
          fi
          cp "$binary" leasehold
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: leasehold
          if-no-files-found: error

  publish-plugin:
    needs: [names, plugin, publish]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: binaries
      - name: Package it, and see that it runs
        run: |
          scripts/package-plugin "$VERSION" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" binaries dist
          tar -xzf "dist/kubectl-leasehold-$VERSION-linux-amd64.tar.gz" -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/kubectl-leasehold" --version
      - name: Attach the archives and the manifest to the release
        run: |
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber dist/*
