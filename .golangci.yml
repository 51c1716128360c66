version: "2"

run:
  timeout: 30m
  build-tags: [interop, keep, soak]

linters:
  default: standard
  disable:
    - govet # which "make lint" runs by itself
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocritic:
      disabled-checks:
        - mapKey # tests of padded input have padded keys
    gocyclo:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: redefines-builtin-id
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist:
        - github.com/belfry-mq/belfry/wsn/soaptest
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [revive]
        text: comment on exported type
        source: ^// These # one comment for a group of types

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
