#!/usr/bin/env bash
# Usage: packaging/build.sh VERSION FOLDER OS/ARCH...
# Writes an archive for each system into FOLDER, a .deb for Linux, and SHA256SUMS.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 VERSION FOLDER OS/ARCH..." >&2; exit 2; }
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
cd "$(dirname "$0")/.."
root=$PWD
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for system; do
  os=${system%/*} arch=${system#*/}
  name=knotrust_${version}_${os}_$arch
  mkdir "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -tags urfave_cli_no_docs \
    -ldflags "-s -w -X main.version=$version" -o "$stage/$name/" ./cmd/knotrust
  cp -R README.md knotrust.toml.example docs cmd/knotrust/completion packaging/apparmor "$stage/$name/"
  tar -C "$stage" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
  if [[ $os == linux ]]; then
    GOBIN=$stage go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
    (cd "$stage/$name" && GOARCH=$arch VERSION=$version "$stage/nfpm" package -f "$root/packaging/nfpm.yaml" -p deb -t "$out/knotrust_${version}_$arch.deb")
  fi
done
cd "$out" && sha256sum knotrust_"$version"_* >SHA256SUMS
