version: 2
project_name: slipway

env: [CGO_ENABLED=0, GOFLAGS=-trimpath -buildvcs=false]

before:
  hooks: [.ci/archive-extras]

builds:
- id: slipway
  main: ./cmd/slipway
  targets: &targets [linux_amd64_v1, linux_arm64, darwin_amd64_v1, darwin_arm64]
  ldflags: -s -w -X github.com/slipway-dev/slipway/internal/cli.stampedVersion=v{{ .Version }}
  mod_timestamp: '{{ .CommitTimestamp }}'
- id: slipway-kube
  binary: slipway-kube
  dir: kube
  targets: *targets
  # A test in internal/sandbox/kubebin holds these to the flags that slipway itself builds with.
  gcflags:
  - k8s.io/kubernetes/...=-l -dwarf=false
  - k8s.io/kubectl/...=-l -dwarf=false
  - k8s.io/client-go/.../fake=-l -dwarf=false
  - k8s.io/cloud-provider/...=-l -dwarf=false
  - github.com/google/cadvisor/...=-l -dwarf=false
  ldflags: >-
    -s -w
    -X k8s.io/component-base/version.gitVersion=v1.37.2 -X k8s.io/component-base/version.gitMajor=1
    -X k8s.io/component-base/version.gitMinor=37 -X k8s.io/component-base/version.gitCommit=
    -X k8s.io/client-go/pkg/version.gitVersion=v1.37.2 -X k8s.io/client-go/pkg/version.gitMajor=1
    -X k8s.io/client-go/pkg/version.gitMinor=37 -X k8s.io/client-go/pkg/version.gitCommit=
  mod_timestamp: '{{ .CommitTimestamp }}'

archives:
- formats: [tar.gz]
  name_template: slipway_{{ .Version }}_{{ .Os }}_{{ .Arch }}
  wrap_in_directory: true
  files:
  - LICENSE
  - README.md
  - CHANGELOG.md
  - CONTRIBUTING.md
  - docs
  - {src: bin/extras/slipway-runtime-*, strip_parent: true}
  - {src: bin/extras/third-party, dst: third-party}

checksum:
  name_template: checksums.txt

release:
  github: {owner: slipway-dev, name: slipway}
  draft: true
