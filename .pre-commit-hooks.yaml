- id: knotrust-lint
  name: knotrust lint
  description: Find mistakes in the Cedar policies and knotrust.toml.
  entry: knotrust lint
  language: golang
  files: '(?i)\.(cedar|toml)$|(^|/)knotrust\.lock$'
  pass_filenames: false
- id: knotrust-test
  name: knotrust test
  description: Run the policies' test cases.
  entry: knotrust test
  language: golang
  files: '(?i)\.(cedar|toml)$|(^|/)knotrust\.lock$'
  pass_filenames: false
