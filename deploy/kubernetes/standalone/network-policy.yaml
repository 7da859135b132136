# Closes the way round: only Weir and the brokers themselves reach a broker.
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
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      ports: [{port: 9092}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: weir}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9190}, {port: 9192}, {port: 9200, endPort: 9209}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9191}]
