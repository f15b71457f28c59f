# A tag vX.Y.Z publishes binaries with a Krew manifest, the image, the chart and an SBOM, and attests them.
# The repository variable REGISTRY names the OCI registry's host. The secrets REGISTRY_USERNAME and
# REGISTRY_PASSWORD are needed unless it is GitHub's own.
name: Release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read

env:
  CHART: deploy/helm/autofission
  REGISTRY: ${{ vars.REGISTRY }}
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  versions:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag and the settings
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() { grep -qxF "$1" "$2" || { echo "::error::$2 lacks the line: $1"; exit 1; }; }
          expect "version = \"$version\"" Cargo.toml
          expect "version: $version" "$CHART/Chart.yaml"
          expect "appVersion: $version" "$CHART/Chart.yaml"
          [ -n "$REGISTRY" ] || { echo "::error::Set the repository variable REGISTRY."; exit 1; }

  ci:
    needs: versions
    uses: ./.github/workflows/ci.yml

  binary:
    needs: versions
    strategy:
      matrix:
        include:
          - {platform: linux/amd64, runner: ubuntu-24.04}
          - {platform: linux/arm64, runner: ubuntu-24.04}
          - {platform: darwin/arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: docker buildx build --platform "$PLATFORM" --target binary --output out .
      - if: runner.os == 'macOS'
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo build --release --locked --package autofission
          mkdir out
          cp target/release/autofission out/
      - run: |
          cp LICENSE out/
          tar -czf "autofission-${GITHUB_REF_NAME#v}-${PLATFORM/\//-}.tar.gz" -C out autofission LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ strategy.job-index }}
          path: autofission-*.tar.gz
          if-no-files-found: error

  publish:
    needs: [ci, binary]
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: binary-*
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - uses: anchore/sbom-action/download-syft@v0
      - uses: docker/setup-buildx-action@v3
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "$REGISTRY" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "$REGISTRY" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push the image and the chart
        id: push
        # This shell has pipefail.
        shell: bash
        run: |
          version=${GITHUB_REF_NAME#v}
          owner=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}
          .ci/release-files "$version" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$owner/autofission" dist
          docker buildx build --platform linux/amd64,linux/arm64 --push --tag "$owner/autofission:$version" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$version" --metadata-file "$RUNNER_TEMP/image.json" .
          helm push "dist/autofission-$version.tgz" "oci://$owner/charts" 2>&1 | tee "$RUNNER_TEMP/chart.log"
          {
            echo "owner=$owner"
            echo "sbom=dist/autofission-$version.spdx.json"
            echo "image=$(jq -r '."containerimage.digest"' "$RUNNER_TEMP/image.json")"
            echo "chart=$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/chart.log")"
          } >>"$GITHUB_OUTPUT"
      - name: Attest the image
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.push.outputs.owner }}/autofission
          subject-digest: ${{ steps.push.outputs.image }}
          push-to-registry: true
      - name: Attest the image's SBOM
        uses: actions/attest-sbom@v3
        with:
          subject-name: ${{ steps.push.outputs.owner }}/autofission
          subject-digest: ${{ steps.push.outputs.image }}
          sbom-path: ${{ steps.push.outputs.sbom }}
          push-to-registry: true
      - name: Attest the chart
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.push.outputs.owner }}/charts/autofission
          subject-digest: ${{ steps.push.outputs.chart }}
          push-to-registry: true
      - name: Attest the archives and the other files
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
