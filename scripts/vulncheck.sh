#!/usr/bin/env bash
# Runs govulncheck on the product, or on the given packages. It fails on a known vulnerability that
# the code can reach. If the database in VULNDB does not answer, it says that nothing was checked.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v1.11.0
database=${VULNDB:-https://vuln.go.dev}
tool=$PWD/.cache/govulncheck-$version/govulncheck
(($#)) || set -- ./cmd/echolog ./client ./server
command -v curl >/dev/null || { echo "$0 needs curl" >&2; exit 1; }

# The protocol has every file compressed over HTTP, and plain in a directory.
index=$database/index/db.json
[[ $database == file:* ]] || index+=.gz
if ! failure=$(curl --fail --silent --show-error --location --max-time 20 --output /dev/null "$index" 2>&1); then
  echo "govulncheck did NOT run, so nothing was checked for vulnerabilities."
  echo "Its database, $database, cannot be reached: $failure"
  exit 0
fi

[[ -x $tool ]] || GOBIN=$(dirname "$tool") go install "golang.org/x/vuln/cmd/govulncheck@$version"
exec "$tool" -db "$database" "$@"
