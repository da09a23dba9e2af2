name: Release
on:
  push: {tags: ['v*']}
permissions: {contents: write}
jobs:
  archives:
    runs-on: ubuntu-24.04
    timeout-minutes: 120 # Kubernetes is compiled four times
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v5
      with: {go-version: '1.26', check-latest: true, cache: false}
    - uses: goreleaser/goreleaser-action@v6
      with: {version: v2.11.2, args: release --clean --timeout 110m}
      env: {GITHUB_TOKEN: '${{ secrets.GITHUB_TOKEN }}'}
