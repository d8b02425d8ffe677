#!/usr/bin/env bash
# Makes the upgrade tests' fixtures with a released binary, in test/testdata/upgrade/RELEASE.
# RELEASE is a git tag or commit, which is built unless BINARY is given. It needs PostgreSQL and pg_dump.
set -euo pipefail
if [ $# -lt 1 ] || [ $# -gt 2 ]; then
  echo "usage: $0 RELEASE [BINARY]" >&2
  exit 2
fi
release=$1
binary=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ -z "$binary" ]; then
  binary=$work/dungeonq
  mkdir "$work/source"
  git archive "$release" | tar -x -C "$work/source"
  (cd "$work/source" && CGO_ENABLED=0 go build -trimpath -o "$binary" ./cmd/dungeonq)
fi

# They are made elsewhere first, so that a failure leaves the present ones alone.
mkdir "$work/out"
PATH=$PWD/.tools/bin:$PATH ALLOWED_SKIP=none scripts/with-postgres.sh go run ./scripts/upgradefixtures "$binary" "$work/out"
out=test/testdata/upgrade/$release
mkdir -p "$out"
install -m 644 "$work"/out/* "$out"
du -h "$out"
