# docs/contributing/releasing.md explains this workflow.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      image: ${{ steps.names.outputs.image }}
      charts: ${{ steps.names.outputs.charts }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - id: names
        env:
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
        run: |
          : "${REGISTRY:?set the repository variable IMAGE_REGISTRY: see docs/contributing/releasing.md}"
          # A registry takes only lower case.
          {
            echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}"
            echo "charts=oci://$REGISTRY/${GITHUB_REPOSITORY,,}/charts"
            echo "version=${GITHUB_REF_NAME#v}"
          } >>"$GITHUB_OUTPUT"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make dist # refuses a tag that is not the version's
        env:
          RELEASE_TAG: ${{ github.ref_name }}
          IMAGE_REPOSITORY: ${{ steps.names.outputs.image }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  test:
    needs: dist
    permissions:
      contents: read
    uses: ./.github/workflows/test.yml

  # The image goes first, so that no published chart names an image that isn't there.
  registry:
    needs: [dist, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3 # Helm reads Docker's login too
        with:
          registry: ${{ vars.IMAGE_REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ needs.dist.outputs.image }}:${{ needs.dist.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: helm push dist/*.tgz "$CHARTS" # the runner comes with Helm
        env:
          CHARTS: ${{ needs.dist.outputs.charts }}

  files:
    needs: registry
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
