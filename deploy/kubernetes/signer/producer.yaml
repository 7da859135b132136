apiVersion: apps/v1
kind: Deployment
metadata:
  name: exchange
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: exchange}
  template:
    metadata:
      labels: {app.kubernetes.io/name: exchange}
    spec:
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: signer
          image: weir
          restartPolicy: Always # it starts before the producer, and stops after it
          args: [sign, --profile, /source/exchange.yaml]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: source, mountPath: /source, readOnly: true}
      containers:
        - name: producer
          image: registry.example/your-producer
          env:
            - {name: KAFKA_BOOTSTRAP_SERVERS, value: "127.0.0.1:9292"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: source, secret: {secretName: exchange, defaultMode: 0440}}
