# Weir in front of one Kafka broker that nothing else can reach. docs/install.md has the steps.
name: weir

x-weir: &weir
  build: ..
  image: weir
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["weir:/data"]

services:
  init:
    <<: *weir
    profiles: [init]
    network_mode: none
    command: [init, ., --upstream, "kafka:9092", --listen, ":9192", --control, ":9190", --host, localhost]

  weir:
    <<: *weir
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      kafka: {condition: service_healthy}
    networks: [default, brokers]
    ports:
      - 127.0.0.1:9190:9190 # the console and the control API
      - 127.0.0.1:9192:9192 # bootstrap
      - 127.0.0.1:9201:9201 # broker 1

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    networks: [brokers]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 30s
      timeout: 20s
      start_period: 2m
      start_interval: 5s

networks:
  brokers: {internal: true}

volumes:
  weir:
  kafka:
