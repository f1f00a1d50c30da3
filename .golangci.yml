version: "2"

run:
  timeout: 10m

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    errcheck:
      check-type-assertions: true
    nolintlint:
      require-explanation: true
      require-specific: true
    gocritic:
      disabled-checks:
        - appendAssign # argument lists are built from a shared start
        - ifElseChain
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and printing
    rules:
      # A conversion that is idle on amd64 may be needed on arm64.
      - linters: [unconvert]
        source: "(?i)stat|unix\\."

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [lazaret]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
