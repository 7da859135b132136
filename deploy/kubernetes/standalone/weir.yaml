gateway:
  listen: ":9192"
  advertise: weir.kafka.svc
  broker_port_base: 9200
  tls: {cert: /secrets/server.pem, key: /secrets/server.key}
control: {listen: ":9190"}
metrics: {listen: ":9191"}
upstream:
  brokers: ["kafka.kafka.svc:9092"]
keys: {keystore: /secrets/keystore.pem}
first_admin: /secrets/admin.credentials.json
policy: {dir: /policy}
state_dir: /data/state
log: {format: json}
