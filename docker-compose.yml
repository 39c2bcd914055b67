# ZooKeeper, three brokers, Prometheus and Grafana. See docs/deployment.md.

x-broker: &broker
  build:
    context: .
    args:
      GO_IMAGE: ${GO_IMAGE:-golang:1.26.8-bookworm}
      BUSYBOX_IMAGE: ${BUSYBOX_IMAGE:-busybox:1.37.0}
  depends_on:
    zookeeper:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]

services:
  zookeeper:
    image: ${ZOOKEEPER_IMAGE:-zookeeper:3.9.3}
    container_name: echolog-zookeeper
    environment:
      # Sessions expire on a tick, so a short one shortens failover.
      ZOO_TICK_TIME: "500"
      # In ticks, and used only by an ensemble: 20 s to join the leader, and 2 s to answer it.
      ZOO_INIT_LIMIT: "40"
      ZOO_SYNC_LIMIT: "4"
      ZOO_CFG_EXTRA: maxSessionTimeout=60000
      # The image's default never purges the transaction log, which checkpoints fill.
      ZOO_AUTOPURGE_PURGEINTERVAL: "1"
      ZOO_ADMINSERVER_ENABLED: "false"
      JVMFLAGS: -Xmx256m
    healthcheck:
      test: [CMD-SHELL, "echo srvr | nc -w 2 127.0.0.1 2181 | grep -q Mode"]
      interval: 3s
      timeout: 5s
      start_period: 60s
    restart: unless-stopped
    networks:
      cluster:
        ipv4_address: ${CLUSTER_NET:-172.29.92}.10
    volumes:
      - zookeeper-data:/data
      - zookeeper-datalog:/datalog
      - zookeeper-logs:/logs

  broker-1:
    <<: *broker
    container_name: echolog-broker-1
    command: >-
      serve --broker-id 1 --zookeeper zookeeper:2181/echolog
      --listen 0.0.0.0:9092 --advertise broker-1:9092
      --listen 0.0.0.0:19092 --advertise 127.0.0.1:19092
      --peer-listen broker-1-peer:9093 --peer-advertise broker-1-peer:9093
    ports:
      - 127.0.0.1:19092:19092
      - 127.0.0.1:19404:9404
    networks:
      clients: {}
      cluster:
        aliases: [broker-1-peer]
        ipv4_address: ${CLUSTER_NET:-172.29.92}.11
    volumes:
      - broker-1:/data

  broker-2:
    <<: *broker
    container_name: echolog-broker-2
    command: >-
      serve --broker-id 2 --zookeeper zookeeper:2181/echolog
      --listen 0.0.0.0:9092 --advertise broker-2:9092
      --listen 0.0.0.0:29092 --advertise 127.0.0.1:29092
      --peer-listen broker-2-peer:9093 --peer-advertise broker-2-peer:9093
    ports:
      - 127.0.0.1:29092:29092
      - 127.0.0.1:29404:9404
    networks:
      clients: {}
      cluster:
        aliases: [broker-2-peer]
        ipv4_address: ${CLUSTER_NET:-172.29.92}.12
    volumes:
      - broker-2:/data

  broker-3:
    <<: *broker
    container_name: echolog-broker-3
    command: >-
      serve --broker-id 3 --zookeeper zookeeper:2181/echolog
      --listen 0.0.0.0:9092 --advertise broker-3:9092
      --listen 0.0.0.0:39092 --advertise 127.0.0.1:39092
      --peer-listen broker-3-peer:9093 --peer-advertise broker-3-peer:9093
    ports:
      - 127.0.0.1:39092:39092
      - 127.0.0.1:39404:9404
    networks:
      clients: {}
      cluster:
        aliases: [broker-3-peer]
        ipv4_address: ${CLUSTER_NET:-172.29.92}.13
    volumes:
      - broker-3:/data

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    container_name: echolog-prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      timeout: 3s
      start_period: 60s
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    networks: [clients]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    container_name: echolog-grafana
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/echolog.json
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      timeout: 3s
      start_period: 60s
    restart: unless-stopped
    ports:
      - 127.0.0.1:3000:3000
    networks: [clients]
    volumes:
      # One by one, since Grafana logs an error for each of its other provisioning folders that is hidden.
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

networks:
  # Applications join this one.
  clients:
    name: echolog-clients
  # ZooKeeper and the peer ports are on this one alone. Addresses are fixed, so that a
  # broker that is cut off and connected again has the one that it listens on.
  cluster:
    name: echolog-cluster
    internal: true
    ipam:
      config:
        - subnet: ${CLUSTER_NET:-172.29.92}.0/24

volumes:
  zookeeper-data:
  zookeeper-datalog:
  zookeeper-logs:
  broker-1:
  broker-2:
  broker-3:
  prometheus:
  grafana:
