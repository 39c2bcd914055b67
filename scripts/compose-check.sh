#!/usr/bin/env bash
# Checks docker-compose.yml with docker-compose config, which needs no Docker engine.
set -euo pipefail
cd "$(dirname "$0")/.."

check() { docker-compose --project-directory . --file - config --quiet; }

check <docker-compose.yml

# A check that passes everything would prove nothing, so each of these mistakes must fail it.
for mistake in \
  's/stop_grace_period:/stop_grace:/' \
  's/depends_on: \[prometheus\]/depends_on: [missing]/' \
  's/- broker-1:\/data/- missing:\/data/'; do
  if sed "$mistake" docker-compose.yml | check 2>/dev/null; then
    echo "docker-compose config accepts the file even after sed '$mistake'." >&2
    exit 1
  fi
done
echo "docker-compose.yml is valid, and three broken copies of it were refused."
