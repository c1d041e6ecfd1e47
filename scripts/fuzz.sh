#!/usr/bin/env bash
# Runs every fuzz target for the time in $1. Go saves a finding under testdata/,
# where it stays as a regression test. Minimising is cut short, because it would
# take nearly all the time of a slow target.
set -euo pipefail
cd "$(dirname "$0")/.."
git grep -Eo '^func Fuzz[A-Za-z0-9_]+' -- '*_test.go' | while IFS=: read -r file target; do
  go test "./$(dirname "$file")" -run '^$' -fuzz "^${target#func }\$" -fuzztime "${1:-2m}" -fuzzminimizetime 1x </dev/null
done
