# The app that the operator deploys is built from this module too, so a rehearsal runs it for real.
images:
- name: example.com/reverse-words
  main: ./cmd/app
  ldflags: -X main.version={version} -X main.commit={commit}
