#!/usr/bin/env bash
# Runs Debian's ZooKeeper from the variables of the official image, with the same defaults.
set -euo pipefail

cat >/conf/zoo.cfg <<CONFIG
clientPort=2181
dataDir=/data
dataLogDir=/datalog
tickTime=${ZOO_TICK_TIME:-2000}
initLimit=${ZOO_INIT_LIMIT:-5}
syncLimit=${ZOO_SYNC_LIMIT:-2}
maxClientCnxns=${ZOO_MAX_CLIENT_CNXNS:-60}
autopurge.purgeInterval=${ZOO_AUTOPURGE_PURGEINTERVAL:-0}
autopurge.snapRetainCount=${ZOO_AUTOPURGE_SNAPRETAINCOUNT:-3}
admin.enableServer=${ZOO_ADMINSERVER_ENABLED:-true}
4lw.commands.whitelist=${ZOO_4LW_COMMANDS_WHITELIST:-srvr}
$(tr ' ' '\n' <<<"${ZOO_CFG_EXTRA:-}")
CONFIG

read -ra jvm_flags <<<"${JVMFLAGS:-}"
exec java "${jvm_flags[@]}" -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar \
  org.apache.zookeeper.server.quorum.QuorumPeerMain /conf/zoo.cfg
