name: Long tests
on:
  push: {branches: [main]}
  schedule: [{cron: '17 3 * * 1'}]
  workflow_dispatch:
permissions: {contents: read}
jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix: {shard: [1, 2, 3, 4, 5, 6]}
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v5
      with: {go-version: '1.26', cache-dependency-path: '**/go.sum'}
    - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: .ci/long ${{ matrix.shard }}/6
