gateway:
  listen: ":9192"
  routing: beside
  broker_id: 0 # --broker-id gives each pod its own
  advertise: kafka-{id}.kafka.kafka.svc
  tls: {cert: /secrets/server.pem, key: /secrets/server.key}
control: {listen: ":9190"}
metrics: {listen: ":9191"}
upstream:
  brokers: ["localhost:9092"]
keys: {keystore: /secrets/keystore.pem}
first_admin: /secrets/admin.credentials.json
policy: {dir: /policy}
state_dir: /data/state
log: {format: json}
