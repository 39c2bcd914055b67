#!/usr/bin/env bash
# Prints the checkout's version, or with "ldflags" what has the linker put it and the commit into a binary.
# The version is the commit's tag, or else has the form of Go's pseudo-versions. VERSION and COMMIT
# replace both, for a copy of the sources with no history.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=${COMMIT:-$(git rev-parse HEAD 2>/dev/null || echo unknown)}
if [[ -n ${VERSION:-} ]]; then
  version=$VERSION
elif [[ $commit == unknown ]]; then
  version=v0.0.0
else
  version=$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null) || {
    last=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null || echo v0.0.0)
    version=$last-$(TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S)-${commit:0:12}
  }
  git diff --quiet HEAD || version+=+dirty
fi

if [[ ${1:-} == ldflags ]]; then
  package=github.com/echolog/echolog/internal/build
  echo "-X $package.version=$version -X $package.commit=$commit"
else
  echo "$version"
fi
