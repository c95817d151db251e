# A tag such as v0.1.0 publishes the image and the chart under the repository's own name.
name: publish
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
  packages: write
jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Name the release
        run: |
          version="${GITHUB_REF_NAME#v}"
          grep -qxF "appVersion: $version" manifests/chart/Chart.yaml \
            || { echo "::error::$GITHUB_REF_NAME is not the appVersion of manifests/chart/Chart.yaml"; exit 1; }
          printf 'VERSION=%s\nIMAGE=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
        with: {version: v4.2.0}
      - name: Log in
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          file: manifests/Dockerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          push: true
      - name: Publish the chart, pinned to that image
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          sed -i "s|^  repository: .*|  repository: $IMAGE|; s|^  digest: .*|  digest: $DIGEST|" manifests/chart/values.yaml
          helm package manifests/chart --destination dist
          helm push dist/*.tgz "oci://$IMAGE/charts"
