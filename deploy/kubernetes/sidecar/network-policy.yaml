# Closes the way round: of a broker's pod, others reach only Weir's ports.
# Policies add up, so remove any other that lets clients in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: brokers-behind-weir
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kafka}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kafka}
    - ports: [{port: 9190}, {port: 9192}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9191}]
