version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - gosec
    - lll
    - misspell # With no locale set, it accepts British and American spelling.
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gosec:
      excludes:
        - G104 # Unchecked errors: errcheck reports them.
        - G115 # Integer conversions: it cannot see the limits checked on input.
        - G204 # Subprocesses: programs are run by argument list, never through a shell.
        - G304 # Paths from variables: the operator names the files to read.
        - G702 # G204 again, by taint analysis.
        - G703 # G304 again, by taint analysis.
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Fprint and Remove.
    rules:
      # Tests hold made-up credentials, seeded generators and deliberately loose file modes.
      - path: _test\.go$
        linters: [gosec]
        text: "^G(101|301|302|306|404):"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/dungeonq]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
