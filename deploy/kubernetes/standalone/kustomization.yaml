# Two replicas, in the namespace of the brokers. docs/install.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kafka
resources: [gateway.yaml, network-policy.yaml]
images:
  - {name: weir, newName: registry.example/weir, newTag: v1.0.0}
configMapGenerator:
  - name: weir
    files: [weir.yaml]
