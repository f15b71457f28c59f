# A tag vX.Y.Z publishes binaries with a Krew manifest, the image and the chart.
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
      contents: write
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
      - uses: docker/setup-buildx-action@v3
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "$REGISTRY" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "$REGISTRY" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          owner=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}
          docker buildx build --platform linux/amd64,linux/arm64 --push --tag "$owner/autofission:$version" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$version" .
          sed -i "s|^  repository: autofission\$|  repository: $owner/autofission|" "$CHART/values.yaml"
          helm template "$CHART" | grep -F "image: \"$owner/autofission:$version\""
          helm package "$CHART" --destination dist
          helm push "dist/autofission-$version.tgz" "oci://$owner/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          .ci/krew-manifest "${GITHUB_REF_NAME#v}" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" dist >dist/autofission.yaml
          (cd dist && sha256sum -- autofission-* >SHA256SUMS)
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
