apiVersion: apps/v1
kind: Deployment
metadata: {name: orchestrator}
spec:
  replicas: 2
  selector: {matchLabels: {app: orchestrator}}
  template:
    metadata: {labels: {app: orchestrator}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: orchestrator
          image: greenloop
          args: [greenloop, orchestrator]
          envFrom: [{configMapRef: {name: greenloop}}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenloop, key: REDIS_PASSWORD}}}
            - {name: GREENLOOP_REDIS_URL, value: "redis://default:$(REDIS_PASSWORD)@redis:6379/0"}
          readinessProbe: {exec: {command: [greenloop, health, orchestrator]}, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe:
            {exec: {command: [greenloop, health, orchestrator, --live]}, initialDelaySeconds: 30, periodSeconds: 30,
             timeoutSeconds: 25, failureThreshold: 4}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
