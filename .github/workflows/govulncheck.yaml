name: govulncheck
on:
  push: {branches: [main]}
  pull_request:
  schedule: [{cron: '17 4 * * 1'}] # a vulnerability is found without a commit
permissions: {contents: read}
jobs:
  govulncheck:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        module: [., kube, examples/custom-operator, examples/guestbook, examples/node-observability, examples/reverse-words]
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with: {go-version: '1.26', check-latest: true, cache-dependency-path: '**/go.sum'}
    - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
      working-directory: ${{ matrix.module }}
