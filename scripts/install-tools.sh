#!/usr/bin/env bash
# Installs the real programs that the tests run against: system packages through
# apt, and the pinned rest into .tools/. A second run changes nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

conda_packages=(golangci-lint=2.12.2 nodejs=24.16.0 actionlint=1.7.12)

# The program that the tests look for, and the Debian package that has it.
declare -A debian=(
  [apparmor_parser]=apparmor [cargo]=cargo [chromium]=chromium [curl]=curl [cvc5]=cvc5 [fish]=fish [gcc]=gcc [git]=git
  [git-lfs]=git-lfs [ip]=iproute2 [jq]=jq [node]=nodejs [npm]=npm [pg_ctlcluster]=postgresql [pgbouncer]=pgbouncer [pkill]=procps
  [python3]=python3 [rg]=ripgrep [ssh-agent]=openssh-client [strace]=strace [zsh]=zsh
)

missing=()
for program in "${!debian[@]}"; do
  PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || missing+=("${debian[$program]}")
done
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || missing+=(postgresql)
/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
if ((${#missing[@]})); then
  if ! command -v apt-get >/dev/null; then
    echo "The tests need these programs; install them and run this again: ${missing[*]}" >&2
    exit 1
  fi
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends fonts-dejavu-core "${missing[@]}"
fi

if ! cmp -s tests/tools/package-lock.json .tools/node/installed; then
  mkdir -p .tools/node
  cp tests/tools/package.json tests/tools/package-lock.json .tools/node/
  (cd .tools/node && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
  # Claude Code's own script links its native binary into place.
  (cd .tools/node/node_modules/@anthropic-ai/claude-code && node install.cjs)
  cp tests/tools/package-lock.json .tools/node/installed
fi

if [[ $(cat .tools/conda/installed 2>/dev/null) != "${conda_packages[*]}" ]]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "The tests need micromamba, mamba or conda, to install from conda-forge: ${conda_packages[*]}" >&2
    exit 1
  }
  rm -rf .tools/conda
  "$conda" create -y -q -p "$PWD/.tools/conda" --override-channels -c conda-forge "${conda_packages[@]}"
  echo "${conda_packages[*]}" >.tools/conda/installed
fi
