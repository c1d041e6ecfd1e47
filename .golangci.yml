version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      # Output to a terminal, and clean-up whose failure changes nothing.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, os.Remove, os.RemoveAll]
  exclusions:
    rules:
      # A Close that can lose data is checked where it is called.
      - linters: [errcheck]
        source: 'defer .*\.Close\(\)'
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-serial-runners: true
