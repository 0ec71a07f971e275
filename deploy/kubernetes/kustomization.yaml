apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: greenloop
resources: [redis.yaml, orchestrator.yaml, workers.yaml, flower.yaml, serve.yaml, scaling.yaml]
images:
  - {name: greenloop, newName: example.invalid/greenloop, newTag: "0.1.0"}
configMapGenerator:
  - name: greenloop
    literals:
      - GREENLOOP_ALLOWED_REPOS=https://example.invalid/your-team/*
      - GREENLOOP_MAX_USD=20
      # - GREENLOOP_DAILY_USD=100
