#!/usr/bin/env bash
# The body of action.yml. Every check runs, and any that fails fails the step.
set -euo pipefail

stop() {
  echo "::error::$1"
  exit 2
}

for name in INPUT_STRICT INPUT_FAIL_ON_WIDER; do
  [[ ${!name} == true || ${!name} == false ]] || stop 'The inputs strict and fail-on-wider take true or false.'
done

binary=$INPUT_BINARY
if [[ -z $binary ]]; then
  binary=$RUNNER_TEMP/knotrust
  CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$binary" ./cmd/knotrust
fi
export KNOTRUST_CONFIG=${INPUT_WORKSPACE:-.}/knotrust.toml
[[ -f $KNOTRUST_CONFIG ]] || stop 'The folder that the input workspace names has no knotrust.toml. Is the repository checked out?'

need_solver() {
  command -v cvc5 >/dev/null && return
  command -v apt-get >/dev/null || stop 'prove and diff need cvc5. Install it in an earlier step, or set claims and base to "".'
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends cvc5
}

failed=()
lint=(lint --format github)
test=(test)
if [[ $INPUT_STRICT == true ]]; then
  lint+=(--strict)
  test+=(--strict)
fi
[[ -z $INPUT_JUNIT ]] || test+=("--junit=$INPUT_JUNIT")
"$binary" "${lint[@]}" || failed+=(lint)
"$binary" "${test[@]}" || failed+=(test)

claims=()
while read -r pattern; do
  pattern=${pattern%$'\r'}
  [[ -n $pattern ]] || continue
  before=${#claims[@]}
  while IFS= read -r file; do
    claims+=("${INPUT_WORKSPACE:-.}/$file")
  done < <(cd -- "${INPUT_WORKSPACE:-.}" >/dev/null && compgen -G "$pattern" | sort)
  if ((${#claims[@]} > before)); then
    continue
  elif [[ $pattern == 'claims/*.cedar' ]]; then
    echo '::notice::There are no claims to prove.'
  else
    echo '::error::A line of the input claims matches no file.'
    failed+=(claims)
  fi
done <<<"$INPUT_CLAIMS"
if ((${#claims[@]})); then
  need_solver
  "$binary" prove --format markdown -- "${claims[@]}" | tee -a "$GITHUB_STEP_SUMMARY" || failed+=(prove)
fi

if [[ -n $INPUT_BASE ]]; then
  need_solver
  base=$INPUT_BASE
  git=(git -C "${INPUT_WORKSPACE:-.}")
  if ! "${git[@]}" rev-parse --quiet --verify --end-of-options "$base^{commit}" >/dev/null; then
    depth=--no-tags # a full clone must stay full
    [[ $("${git[@]}" rev-parse --is-shallow-repository) == false ]] || depth=--depth=1
    "${git[@]}" fetch --quiet "$depth" --end-of-options origin "${base#origin/}" && base=$("${git[@]}" rev-parse FETCH_HEAD)
  fi
  status=0
  echo >>"$GITHUB_STEP_SUMMARY"
  "$binary" diff --format markdown -- "$base~0" | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
  if ((status == 1)) && [[ $INPUT_FAIL_ON_WIDER == false ]]; then
    echo '::warning::The policies allow more than before. See the summary of this job.'
  elif ((status != 0)); then
    failed+=(diff)
  fi
fi

if ((${#failed[@]})); then
  echo "::error::knotrust failed in: ${failed[*]}"
  exit 1
fi
