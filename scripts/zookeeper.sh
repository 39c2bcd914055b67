#!/usr/bin/env bash
# Provides the ZooKeeper that tests, drills and benchmarks run.
#
#   zookeeper.sh install     Debian's package where apt can be used as root, else a pinned download
#   zookeeper.sh classpath   prints its Java class path; ZOOKEEPER_CLASSPATH overrides it
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

release=apache-zookeeper-3.9.3-bin
url=https://archive.apache.org/dist/zookeeper/zookeeper-3.9.3/$release.tar.gz
sha512=d44d870c1691662efbf1a8baf1859c901b820dc5ff163b36e81beb27b6fbf3cd31b5f1f075697edaaf6d3e7a4cb0cc92f924dcff64b294ef13d535589bdaf143
unpacked=$root/.cache/$release

fail() {
  echo "$*" >&2
  exit 1
}

classpath() {
  if [[ -n ${ZOOKEEPER_CLASSPATH:-} ]]; then
    echo "$ZOOKEEPER_CLASSPATH"
  elif [[ -f /usr/share/java/zookeeper.jar ]]; then
    # Debian's jar does not name the codec, which TLS needs.
    echo /usr/share/java/{zookeeper,slf4j-simple,netty-codec}.jar | tr ' ' :
  elif [[ -d $unpacked ]]; then
    echo "$unpacked/lib/*:$unpacked/conf"
  else
    return 1
  fi
}

download() {
  mkdir -p "$root/.cache"
  staging=$(mktemp -d "$root/.cache/download.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  echo "Downloading $url" >&2
  curl --fail --location --silent --show-error --output "$staging/archive" "$url"
  [[ $(openssl dgst -sha512 -r "$staging/archive") == "$sha512 "* ]] ||
    fail "$url does not have the pinned checksum, so it was not unpacked."
  tar -xzf "$staging/archive" -C "$staging"
  mv "$staging/$release" "$unpacked"
}

case ${1:-} in
classpath)
  classpath || fail "ZooKeeper is not installed: run scripts/zookeeper.sh install."
  ;;
install)
  if ! classpath >/dev/null; then
    if ((EUID == 0)) && command -v apt-get >/dev/null; then
      "$root/scripts/apt-install.sh" zookeeper
    else
      download
    fi
  fi
  if ! command -v java >/dev/null; then
    command -v apt-get >/dev/null || fail "ZooKeeper needs Java: install a runtime, version 11 or later."
    "$root/scripts/apt-install.sh" default-jre-headless
  fi
  ;;
*)
  echo "usage: $0 install | classpath" >&2
  exit 2
  ;;
esac
