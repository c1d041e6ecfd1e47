name: knotrust
description: Lint, test and prove an agent's Cedar policies, and show what a pull request opens up.
branding:
  icon: shield
  color: green

inputs:
  workspace:
    description: The folder that holds knotrust.toml.
    default: "."
  strict:
    description: Also fail on lint warnings, and on policies that no test case exercises.
    default: "false"
  junit:
    description: A file for the test results as JUnit XML. Empty writes none.
    default: ""
  claims:
    description: The files to prove, from the workspace, with one name or glob a line. Empty proves nothing.
    default: "claims/*.cedar"
  base:
    description: The git revision to compare the policies with. Empty compares nothing.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on-wider:
    description: Fail if the policies allow something that the base did not.
    default: "false"
  binary:
    description: A knotrust to run. Empty builds the one that belongs to this action.
    default: ""

runs:
  using: composite
  steps:
    - name: Set up Go
      if: inputs.binary == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - name: Check the policies
      shell: bash
      env:
        INPUT_WORKSPACE: ${{ inputs.workspace }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_CLAIMS: ${{ inputs.claims }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FAIL_ON_WIDER: ${{ inputs.fail-on-wider }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
