#!/usr/bin/env bash
# Builds EchoLog, its ceiling and nats-server, fetches Kafka and the other peers, and
# runs the benchmark. See --help, and docs/performance.md. Relative paths in flags
# start at the top of the checkout.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
bin=$PWD/.cache/bench/bin

scripts/zookeeper.sh install
scripts/jars.sh kafka >/dev/null
scripts/apt-install.sh redis-server rabbitmq-server
go build -o "$bin/" ./cmd/echolog
go -C bench build -o "$bin/" . ./cmd/ceiling github.com/nats-io/nats-server/v2

HARNESS_BINARY=$bin/echolog exec "$bin/bench" "$@"
