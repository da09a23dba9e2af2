name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with: {go-version: '1.26', cache-dependency-path: '**/go.sum'}
    - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: .ci/run
