#!/usr/bin/env bash
# Fetches the jars of Apache Kafka through Maven, unless they are here already, and
# prints their directory. scripts/kafka/pom.xml names the version.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
pom=scripts/kafka/pom.xml
libs=$PWD/.cache/kafka/libs

command -v java >/dev/null || scripts/apt-install.sh default-jre-headless
# The copy of the pom comes last, so a fetch that was cut short is made again.
if ! cmp -s "$pom" "$libs/pom.xml"; then
  command -v mvn >/dev/null || scripts/apt-install.sh maven
  rm -rf "$libs"
  mvn --batch-mode --quiet --strict-checksums --file "$pom" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$libs" >&2
  cp "$pom" "$libs/pom.xml"
fi
echo "$libs"
