#!/usr/bin/env bash
# Builds into dist/ an archive and a .deb for each of the given Linux architectures, and SHA256SUMS.
# It needs Linux with dpkg-deb. The same commit and toolchain give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
(($#)) || { echo "usage: $0 amd64|arm64..." >&2; exit 2; }
command -v dpkg-deb >/dev/null || { echo "$0 needs dpkg-deb; install your system's dpkg package" >&2; exit 1; }

umask 022
export CGO_ENABLED=0 LC_ALL=C SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
version=$(scripts/stamp.sh)
version=${version#v}
# To dpkg, ~ sorts before the release and + after it. A commit's time marks a build that follows its tag.
deb_version=$(sed -E 's/-([0-9]{14})-/+\1./; s/-/~/g' <<<"$version")
ldflags="-s -w $(scripts/stamp.sh ldflags)"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

build() { GOOS=linux GOARCH=$1 go build -trimpath -buildvcs=false -ldflags "$ldflags" -o "$2" ./cmd/echolog; }

# What is the same for every architecture.
common=$stage/common
mkdir -p "$common"/{completions,docs,deploy}
build "$(go env GOHOSTARCH)" "$stage/echolog"
for shell in bash zsh fish; do
  "$stage/echolog" completion $shell >"$common/completions/echolog.$shell"
done
cp README.md LICENSE deploy/package/echolog.{service,yaml} "$common"
cp -r docs/. "$common/docs"
cp -r deploy/{prometheus,grafana} "$common/deploy"
{
  echo "Go's standard library, under the licence that the golang.org/x modules have below, and:"
  GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/echolog | sort -u |
    while read -r module dir; do
      printf '\n=== %s\n\n' "$module"
      find "$dir" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'notice*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
    done
} >"$common/THIRD-PARTY-LICENSES"

archive() {
  tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" -cf - "$1" | gzip -n >"dist/$1.tar.gz"
}

deb() {
  local from=$1 architecture=$2 root=$stage/deb-$2
  put() { install -D -m "${3:-644}" "$from/$1" "$root/$2"; }
  put echolog usr/bin/echolog 755
  put echolog.service usr/lib/systemd/system/echolog.service
  put echolog.yaml etc/echolog/echolog.yaml
  put completions/echolog.bash usr/share/bash-completion/completions/echolog
  put completions/echolog.zsh usr/share/zsh/vendor-completions/_echolog
  put completions/echolog.fish usr/share/fish/vendor_completions.d/echolog.fish
  put LICENSE usr/share/doc/echolog/copyright
  cp -r "$from"/{README.md,THIRD-PARTY-LICENSES,docs,deploy} "$root/usr/share/doc/echolog"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$stage/md5sums"
  local size_kib
  size_kib=$(find "$root" -type f -printf '%s\n' | awk '{kib += int(($1 + 1023) / 1024)} END {print kib}')
  cp -r deploy/package/debian "$root/DEBIAN"
  mv "$stage/md5sums" "$root/DEBIAN"
  sed -i "s/@VERSION@/$deb_version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE_KIB@/$size_kib/" "$root/DEBIAN/control"
  chmod -R u=rwX,go=rX,g-s "$root"
  find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "dist/echolog_${deb_version}_$architecture.deb" >/dev/null
}

for architecture in "$@"; do
  name=echolog-$version-linux-$architecture
  cp -r "$common" "$stage/$name"
  if [[ $architecture == "$(go env GOHOSTARCH)" ]]; then
    cp "$stage/echolog" "$stage/$name"
  else
    build "$architecture" "$stage/$name/echolog"
  fi
  archive "$name"
  deb "$stage/$name" "$architecture"
done
(cd dist && sha256sum -- *.deb *.tar.gz | tee SHA256SUMS)
