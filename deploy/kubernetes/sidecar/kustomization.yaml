# One Weir in each broker's pod. Put your own brokers in the place of kafka.yaml. docs/install.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kafka
resources: [kafka.yaml, network-policy.yaml]
patches:
  - path: weir-container.yaml
images:
  - {name: weir, newName: registry.example/weir, newTag: v1.0.0}
configMapGenerator:
  - name: weir
    files: [weir.yaml]
