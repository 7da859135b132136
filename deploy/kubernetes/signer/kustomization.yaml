# A producer with "weir sign" in its pod. docs/install.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [producer.yaml]
images:
  - {name: weir, newName: registry.example/weir, newTag: v1.0.0}
