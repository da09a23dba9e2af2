version: "2"
run:
  relative-path-mode: cfg
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    errcheck:
      # Nothing can be done about a failure to print, or to close what was only read.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [licence]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
    # A name that says it all needs no comment.
    - {linters: [revive], text: '^(exported: exported (method|const) |unused-parameter)'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-dev/slipway]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
