#!/usr/bin/env bash
# Builds a release for this machine's platform in dist/: the command line, beside the project that
# `hooklatch init` copies for users who have no compiler. That has the functions for both architectures.
#
#   infra/release.sh [CLI]    CLI is a `hooklatch` that is built already, in place of an optimised one
set -euo pipefail
cli=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

if [[ -z $cli ]]; then
    cargo build --locked --release --bin hooklatch
    cli=target/release/hooklatch
fi

name=$("$cli" --version | tr ' ' -)-$(uname -sm | tr 'A-Z ' 'a-z-')
release=dist/$name
rm -rf dist
mkdir -p "$release/project/infra"
cp "$cli" "$release/hooklatch"
cp -R README.md CHANGELOG.md SECURITY.md LICENSE-* docs "$release"
# What the manual links to, such as the examples and the tests behind each promise.
grep -oh '](\.\./[^)#]*' docs/*.md | cut -d/ -f2- | xargs git ls-files crates/verify/README.md |
    tar -cf - -T - | tar -xf - -C "$release"
cp template.yaml samconfig.toml Makefile "$release/project"
cp -R infra/*.yaml infra/terraform infra/hooklatch_cdk.py "$release/project/infra"
make binaries ARCHITECTURE=x86_64 OUT="$release/project/functions"
make binaries ARCHITECTURE=arm64 OUT="$release/project/functions/arm64"

(cd "$release" && shasum -a 256 hooklatch project/functions/{,arm64/}*/bootstrap >SHA256SUMS)
(cd dist && tar -czf "$name.tar.gz" "$name" && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$release.tar.gz"
