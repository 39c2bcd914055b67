# The keys are the flags of "echolog serve --help". As it stands, this is a single broker on loopback.
# Check a change with: echolog serve --config /etc/echolog/echolog.yaml --check

data-dir: /var/lib/echolog
listen: 127.0.0.1:9092
metrics-listen: 127.0.0.1:9404
log-level: info

# For one of a cluster, set these before the first start, and listen on this machine's own address.
# See /usr/share/doc/echolog/docs/three-machines.md.
#broker-id: 1
#zookeeper: 10.0.0.1:2181,10.0.0.2:2181,10.0.0.3:2181/echolog
#peer-listen: 10.0.0.1:9093

# For topics that are created without counts or settings of their own.
#default-partitions: 6
#topic-defaults:
#  retention-time: 30d
