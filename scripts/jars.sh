#!/usr/bin/env bash
# Usage: scripts/jars.sh NAME
# Fetches the jars that the pom scripts/jars/NAME.xml lists, through Maven, unless they
# are here already, and prints their directory. Installs Java and Maven if it needs them.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
pom=scripts/jars/${1-}.xml
if (($# != 1)) || [[ ! -f $pom ]]; then
  echo "Usage: scripts/jars.sh NAME, where NAME is one of: $(basename -s .xml scripts/jars/*.xml | xargs)" >&2
  exit 2
fi
libs=$PWD/.cache/jars/$1

# Tests call this in parallel, and neither apt nor Maven's repository can be shared.
mkdir -p .cache/jars
exec 9>.cache/jars/lock
flock 9

[[ -n ${JAVA_HOME-} ]] || command -v javac >/dev/null || scripts/apt-install.sh default-jdk-headless
# The copy of the pom comes last, so a fetch that was cut short is made again.
if ! cmp -s "$pom" "$libs/pom.xml"; then
  command -v mvn >/dev/null || scripts/apt-install.sh maven
  rm -rf "$libs"
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS-}" mvn --batch-mode --quiet --strict-checksums --file "$pom" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$libs" >&2
  cp "$pom" "$libs/pom.xml"
fi
echo "$libs"
