#!/usr/bin/env bash
# Breaks a three-broker cluster and checks that nothing acknowledged is lost. See --help.
set -euo pipefail
cd "$(dirname "$0")/.."

go build -o bin/fault-drill ./test/drill/cmd
exec bin/fault-drill "$@"
